"""What changed from frame to frame: where a new face could have appeared, and where a shot ends."""

import cv2
import numpy as np

from webui_anon.core.arrays import Array

SKETCH_STEP = 4
"""Pixels per side of a sketch's pixel. Averaging them takes out most sensor and codec noise."""
_CELL = 3  # sketch pixels: half the smallest face
_CHANGED = 3.0  # mean grey levels in a cell
_CUT_LIKENESS, _CUT_CHANGE = 0.55, 8


def sketch_of(grey: Array) -> Array:
    size = max(grey.shape[1] // SKETCH_STEP, 1), max(grey.shape[0] // SKETCH_STEP, 1)
    return cv2.resize(grey, size, interpolation=cv2.INTER_AREA)


class Unsearched:
    """Compares each place with how it looked when last searched, so that slow change adds up too."""

    def __init__(self, sketch: Array) -> None:
        self._searched = sketch.copy()

    def take(self, sketch: Array) -> Array:
        """The (N, 4) boxes, in frame pixels, that need a search. They then count as searched."""
        change = cv2.blur(cv2.absdiff(sketch, self._searched).astype(np.float32), (_CELL, _CELL))
        # In the dark a whole face may span only a few levels.
        changed = change > np.minimum(_CHANGED + 0.01 * sketch, 1 + 0.06 * sketch, dtype=np.float32)
        near = cv2.dilate(changed.view(np.uint8), np.ones((9, 9), np.uint8))
        np.copyto(self._searched, sketch, where=near > 0)
        outlines = cv2.findContours(near, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        boxes = np.array([cv2.boundingRect(outline) for outline in outlines]).reshape(-1, 4)
        boxes[:, 2:] += boxes[:, :2]
        return boxes * SKETCH_STEP


def likeness(before: Array, after: Array) -> float:
    """The correlation of two grey pictures, which a change of exposure leaves alone. 1 if both are flat."""
    a, b = (cv2.resize(each, (24, 24), interpolation=cv2.INTER_AREA).astype(float) for each in (before, after))
    a, b = a - a.mean(), b - b.mean()
    return float(((a * b).mean() + 4) / np.sqrt((a.var() + 4) * (b.var() + 4)))


def is_cut(before: Array, after: Array) -> bool:
    if before.shape != after.shape:
        return True
    return cv2.mean(cv2.absdiff(before, after))[0] > _CUT_CHANGE and likeness(before, after) < _CUT_LIKENESS
