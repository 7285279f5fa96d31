"""Faces pasted into real clips for one to three frames, at any turn: the share that is hidden in all of them.

python -m tests.benchmarks.flashes DATA
"""

import sys
from collections import defaultdict
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from tests import assets
from tests.clips import InMemory
from tests.pictures import read
from webui_anon.analysis.analyze import analyze
from webui_anon.analysis.models import load_models
from webui_anon.mask.shapes import outline_of
from webui_anon.media.video import VideoClip
from webui_anon.runtime.weights import ModelStore

CLIPS = ("speech_edit_list", "phone_rotated_vfr", "hand_occlusion", "crowd_crossing_1080p")
FRAMES, SIZES_PX = 50, (20, 30, 45, 70, 110)


def pasted(frame, head, x, y):
    side = len(head)
    weight = cv2.circle(np.zeros((side, side), np.float32), (side // 2, side // 2), side // 2, 1, -1)
    frame[y : y + side, x : x + side] = cv2.blendLinear(head, frame[y : y + side, x : x + side], weight, 1 - weight)


def main(data):
    models, random, hidden = load_models(ModelStore(assets.MODELS)), np.random.default_rng(0), defaultdict(list)
    portraits = sorted((Path(data) / "lfw").rglob("*.jpg"))
    for name in CLIPS * 2:
        frames = [
            frame.pixels.copy() for frame in islice(VideoClip(Path(data) / "video" / f"{name}.mp4").frames(), FRAMES)
        ]
        flashes = []
        for start in range(1, FRAMES - 3, 8):
            for place, px in zip(random.permutation(len(SIZES_PX)), SIZES_PX, strict=True):
                side, (height, width) = round(1.15 * px), frames[0].shape[:2]
                head = read(portraits[random.integers(len(portraits))])[55:195, 55:195]  # its face is about 120 px
                head = np.rot90(cv2.resize(head, (side, side), interpolation=cv2.INTER_AREA), random.integers(4)).copy()
                x, y = place * width // 5 + random.integers(width // 5 - side), random.integers(height - side)
                shown = range(first := start + random.integers(3), first + random.integers(1, 4))
                flashes.append((px, shown, (float(x + side / 2), float(y + side / 2))))
                for index in shown:
                    pasted(frames[index], head, x, y)
        analysis = analyze(InMemory(frames), models)
        for px, shown, middle in flashes:
            outlines = ([outline_of(face).astype(np.float32) for face in analysis.frames[index]] for index in shown)
            depths = [max((cv2.pointPolygonTest(each, middle, True) for each in own), default=0) for own in outlines]
            hidden[px].append(min(depths) > px / 4)
    print(", ".join(f"{px} px: {sum(each)} of {len(each)}" for px, each in hidden.items()))


if __name__ == "__main__":
    main(*sys.argv[1:])
