"""The thesis's video statistics of the default method on the clips with one clear face.

python -m tests.benchmarks.steadiness DATA
"""

import sys
import tempfile
from pathlib import Path

from tests import assets
from webui_anon import Anonymizer, Benchmark, Settings

CLIPS = ("talking_head_audio", "speech_edit_list", "hand_occlusion", "phone_rotated_vfr", "vfr_noface", "carphone")
FIGURES = ("landmark_correlation", "identity_variance_original", "identity_variance_anonymized", "flicker")


def main(data, *names):
    anonymizer = Anonymizer(Settings(seed=1, models=assets.MODELS))
    print("| Clip |", " | ".join(FIGURES), "| frames that match |")
    for name in names or CLIPS:
        (path,) = (Path(data) / "video").glob(f"{name}*")
        with tempfile.TemporaryDirectory() as scratch:
            output = anonymizer.run(path, Path(scratch) / "out").output / path.name
            summary = Benchmark(path, None, anonymizer).compare(output).summary
        cells = " | ".join(f"{summary['temporal'][key]['mean']:.4g}" for key in FIGURES)
        print(
            f"| {path.stem} | {cells} | {summary['faces']['leaking']} of {summary['faces']['detected']} |", flush=True
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
