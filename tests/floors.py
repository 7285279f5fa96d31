"""Print pip constraints that pin each dependency to the lowest version that pyproject.toml allows.

python -m tests.floors
"""

import tomllib
from pathlib import Path


def floors():
    project = tomllib.loads((Path(__file__).resolve().parents[1] / "pyproject.toml").read_text())["project"]
    return [each.replace(">=", "==") for each in (*project["dependencies"], *project["optional-dependencies"]["dask"])]


if __name__ == "__main__":
    print(*floors(), sep="\n")
