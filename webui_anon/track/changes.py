"""What changed from frame to frame: where a new face could have appeared, and where a shot ends."""

import cv2
import numpy as np

from webui_anon.core.arrays import Array

SKETCH_STEP = 4
"""Pixels per side of a sketch's pixel. Averaging them takes out most sensor and codec noise."""
_CELL = 3  # sketch pixels: half the smallest face
_NOTICEABLE = np.minimum(3 + 0.012 * np.arange(256), 1 + 0.06 * np.arange(256)).astype(np.uint8)
"""Mean change in a cell, by its brightness: in the dark, a whole face may span only a few levels."""
_AROUND = np.ones((3, 3), np.uint8)
_CUT_LIKENESS, _CUT_CHANGE = 0.55, 8


def sketch_of(grey: Array) -> Array:
    size = max(grey.shape[1] // SKETCH_STEP, 1), max(grey.shape[0] // SKETCH_STEP, 1)
    return cv2.resize(grey, size, interpolation=cv2.INTER_AREA)


def _beyond_neighbours(sketch: Array, other: Array) -> Array:
    """How far each pixel lies outside the range of the other picture's pixels around it."""
    return cv2.max(cv2.subtract(sketch, cv2.dilate(other, _AROUND)), cv2.subtract(cv2.erode(other, _AROUND), sketch))


class Unsearched:
    """Compares each place with how it looked when last searched, so that slow change adds up too."""

    def __init__(self, sketch: Array, *, sway_counts: bool) -> None:
        """Sway is the same content a few pixels away, as from a hand-held camera. It brings no new face."""
        self._searched = sketch.copy()
        self._sway_counts = sway_counts

    def take(self, sketch: Array) -> Array:
        """The (N, 4) boxes, in frame pixels, that need a search. They then count as searched."""
        change = cv2.absdiff(sketch, self._searched)
        if not self._sway_counts:
            novel = cv2.max(_beyond_neighbours(sketch, self._searched), _beyond_neighbours(self._searched, sketch))
            change = cv2.addWeighted(novel, 0.85, change, 0.15, 0)
        changed = cv2.blur(change, (_CELL, _CELL)) > cv2.LUT(sketch, _NOTICEABLE)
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
