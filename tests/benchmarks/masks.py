"""How much of each WFLW face the mask holds, and how close the named points come to the labels.

python -m tests.benchmarks.masks DATA
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from tests import assets
from webui_anon.analysis.models import load_models
from webui_anon.core.geometry import iou
from webui_anon.core.landmarks import Part
from webui_anon.mask.shapes import outline_of
from webui_anon.runtime.threads import ordered_map
from webui_anon.runtime.weights import ModelStore

JAW = 33  # WFLW lists the jaw first; brows, nose, eyes and mouth follow
NAMED = {
    Part.RIGHT_EYE_OUTER: 60,
    Part.LEFT_EYE_OUTER: 72,
    Part.MOUTH_RIGHT: 76,
    Part.MOUTH_LEFT: 82,
    Part.RIGHT_PUPIL: 96,
    Part.LEFT_PUPIL: 97,
}


def measure(models, path, labels):
    image = np.asarray(Image.open(path).convert("RGB"))
    found = models.detector.find(image)
    rows = []
    for label in labels:
        points = np.array(label["points"])
        box = np.concatenate([points.min(0), points.max(0)])
        overlap = iou(box[None], np.array([face.box for face in found]).reshape(-1, 4))[0]
        if overlap.max(initial=0) < 0.2:
            continue
        face = found[overlap.argmax()]
        face = replace(face, landmarks=models.mesh(image, face))
        polygon = outline_of(face).astype(np.float32)
        inside = np.array([cv2.pointPolygonTest(polygon, tuple(point), False) >= 0 for point in points])
        errors = [np.nan]
        if face.landmarks:
            errors = [np.linalg.norm(face.landmarks.at(part)[:2] - points[at]) for part, at in NAMED.items()]
        error = np.mean(errors) / np.linalg.norm(points[60] - points[72])
        rows.append([face.landmarks is not None, inside[JAW:].all(), inside[:JAW].mean(), error])
    return rows


def main(data):
    folder = Path(data) / "landmarks" / "wflw"
    labels = json.loads((folder / "landmarks.json").read_text())
    models = load_models(ModelStore(assets.MODELS))
    results = ordered_map(lambda name: measure(models, folder / name, labels[name]), labels)
    meshed, features, jaw, error = np.array([row for rows in results for row in rows]).T
    print(f"found {len(meshed)} of {sum(map(len, labels.values()))} faces; {meshed.mean():.1%} take a mesh")
    print(f"every brow, eye, nose and mouth point inside the opaque mask: {features.mean():.1%} of faces")
    print(f"jaw points inside: {jaw.mean():.1%}")
    print(f"median error of eye corners, mouth corners and pupils: {np.nanmedian(error):.1%} of the eyes' span")


if __name__ == "__main__":
    main(*sys.argv[1:])
