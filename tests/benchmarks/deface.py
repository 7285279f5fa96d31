"""deface's recall on the upright WIDER FACE pictures, by the rules of detection.py.

python -m tests.benchmarks.deface DATA DEFACE_COMMAND
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np

from tests.benchmarks.detection import matched, recall, true_boxes

# Runs in deface's own environment, with the command's default threshold.
DETECT = """
import json, sys
import imageio.v2 as imageio
from deface.centerface import CenterFace
detect = CenterFace(backend="onnxrt")
print(json.dumps([detect(imageio.imread(path), threshold=0.2)[0][:, :4].tolist() for path in sys.argv[1:]]))
"""


def main(data, command):
    folder = Path(data) / "wider"
    labels = json.loads((folder / "boxes.json").read_text())
    arguments = [Path(command).with_name("python"), "-c", DETECT, *(folder / name for name in labels)]
    found = json.loads(subprocess.run(arguments, capture_output=True, check=True).stdout.splitlines()[-1])
    results = (
        matched(own, true_boxes(own, np.eye(2, 3)), np.reshape(boxes, (-1, 4)))
        for own, boxes in zip(labels.values(), found, strict=True)
    )
    print("deface:", recall(*map(np.concatenate, zip(*results, strict=True)), len(labels)))


if __name__ == "__main__":
    main(*sys.argv[1:])
