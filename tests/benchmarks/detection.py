"""Recall and unmatched boxes on WIDER FACE pictures, at each quarter turn. What ``decide`` drops is not found.

The turn "lying" is a quarter turn with an upright portrait beside it, as when an infant lies beside a parent.

python -m tests.benchmarks.detection DATA [TURNS...]
"""

import json
import sys
import time
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from tests import assets
from tests.pictures import collins
from webui_anon.analysis.analyze import analyze
from webui_anon.analysis.models import load_models
from webui_anon.core.geometry import extent, iou
from webui_anon.media.memory import ArrayClip
from webui_anon.runtime.threads import ordered_map
from webui_anon.runtime.weights import ModelStore


def turned(image, degrees):
    """The picture turned anticlockwise on a canvas that holds it all, and the map to it."""
    height, width = image.shape[:2]
    matrix = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), degrees, 1)
    size = np.round(np.abs(matrix[:, :2]) @ [width, height]).astype(int)
    matrix[:, 2] += (size - [width, height]) / 2
    return cv2.warpAffine(image, matrix, tuple(size)), matrix


def true_boxes(labels, matrix):
    given = np.array([label["box"] for label in labels], float).reshape(-1, 4)
    middles = (given[:, :2] + given[:, 2:] / 2) @ matrix[:, :2].T + matrix[:, 2]
    sizes = given[:, 2:] @ (matrix[:, :2] ** 2).T  # swaps the sides at a quarter turn, and blends them between
    return np.hstack([middles - sizes / 2, middles + sizes / 2])


def matched(labels, truth, found):
    """The height of each face that counts, whether it was found, and the sizes of the boxes that match no face."""
    matches, counted = iou(truth, found) > 0.3, np.array([not label["ignore"] for label in labels], bool)
    heights = np.array([label["box"][3] for label in labels])
    return heights[counted], matches.any(1)[counted], extent(found)[~matches.any(0)].max(1, initial=0)


def recall(heights, hits, unmatched, pictures):
    return (
        f"40+ px {hits[heights >= 40].mean():.2%}, 20-39 px {hits[(heights >= 20) & (heights < 40)].mean():.2%}, "
        f"unmatched per picture {len(unmatched) / pictures:.2f} ({(unmatched > 60).sum() / pictures:.2f} over 60 px)"
    )


def score(find, path, labels, degrees):
    image, matrix = turned(np.asarray(Image.open(path).convert("RGB")), 90 if degrees == "lying" else float(degrees))
    width = image.shape[1]
    if degrees == "lying":
        image = np.hstack([image, cv2.copyMakeBorder(collins(), 0, len(image) - 256, 0, 0, cv2.BORDER_CONSTANT)])
    analysis = find(image)
    found = np.array([face.box for face in analysis.faces if face.box[0] < width]).reshape(-1, 4)
    return *matched(labels, true_boxes(labels, matrix), found), [not analysis.people]


def main(data, *turns):
    folder = Path(data) / "wider"
    labels = json.loads((folder / "boxes.json").read_text())
    models = load_models(ModelStore(assets.MODELS))

    def find(image):
        return analyze(ArrayClip(image), models)

    for degrees in turns or (0, 90, 180, 270, 45, "lying"):
        start = time.perf_counter()
        results = ordered_map(lambda name, d=degrees: score(find, folder / name, labels[name], d), labels)
        heights, hits, unmatched, held = map(np.concatenate, zip(*results, strict=True))
        rate = len(labels) / (time.perf_counter() - start)
        found = recall(heights, hits, unmatched, len(labels))
        print(f"{degrees}: {found}, held back {held.sum()}, {rate:.1f} pictures/s", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
