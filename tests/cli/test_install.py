"""The package as users get it: from a wheel or a git URL, far from the checkout."""

import os
import shutil
import site
import subprocess
import sys
from pathlib import Path

import pytest

from tests.pictures import collins

ROOT = Path(__file__).resolve().parents[2]


def call(*command, **options):
    done = subprocess.run([str(part) for part in command], capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_package_runs_the_main_job(job, webui, source):
    copy = job.root / "repository"
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "__pycache__", "demo", "*put", "*.work"))
    pip = [sys.executable, "-m", "pip", "-q"]
    offline = ["--no-deps", "--no-build-isolation", "--no-index"]
    if source == "wheel":
        call(*pip, "wheel", *offline, copy, "-w", job.root / "dist")
        (package,) = (job.root / "dist").iterdir()
    else:
        for command in ("init -q", "add -A", "-c user.name=test -c user.email=test@example.org commit -qm test"):
            call("git", *command.split(), cwd=copy)
        package = f"git+{copy.as_uri()}"
    call(*pip, "install", *offline, "--target", job.root / "site", package)
    shutil.rmtree(copy)

    # -S leaves out the checkout's editable install, while the libraries beside it stay in reach.
    path = os.pathsep.join([str(job.root / "site"), *site.getsitepackages()])
    server = webui()
    environment = os.environ | {"PYTHONPATH": path, "WEBUI_URL": server.url}
    command = [sys.executable, "-S", job.root / "site" / "bin" / "webui-anon", "run"]
    job.add("a.png", collins()).input.rename(job.root / "input")
    call(*command, "input", "-o", "out", env=environment)
    call(*command, "--payload", "base.json", env=environment)
    assert (job.root / "out" / "a.png").exists()
    assert (job.root / "output" / "a.png").exists()
    assert len(server.requests) == 1
