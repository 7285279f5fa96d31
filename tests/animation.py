"""The video guide's animation: a public-domain portrait is turned and moved, and only the result is kept.

python -m tests.animation docs/video.webp
"""

import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from tests import assets, clips
from tests.pictures import picture
from webui_anon import Settings, anonymize

SIZE, FRAMES = (288, 216), 40


def moved(portrait, phase):
    swing = (1 - np.cos(2 * np.pi * phase)) / 2
    matrix = cv2.getRotationMatrix2D((224, 125), 90 * swing, 1.1 - 0.2 * swing)
    matrix[:, 2] += [-80 - 40 * swing, -20]
    return cv2.warpAffine(portrait, matrix, SIZE, borderMode=cv2.BORDER_REPLICATE)


def main(target):
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch) / "clip.mp4"
        clips.write(source, [moved(picture("astronaut"), index / FRAMES) for index in range(FRAMES)])
        result = anonymize(source, Path(scratch) / "out", Settings(seed=3, models=assets.MODELS))
        first, *rest = map(Image.fromarray, clips.shown(result.output / source.name))
    first.save(target, save_all=True, append_images=rest, duration=80, loop=0)


if __name__ == "__main__":
    main(*sys.argv[1:])
