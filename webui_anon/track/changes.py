"""What changed from frame to frame: where a new face could have appeared, and where a shot ends."""

import cv2
import numpy as np

from webui_anon.core.arrays import Array
from webui_anon.core.geometry import centre, longer_side, resample, rescaled, window

THUMBNAIL_STEP = 4
"""A thumbnail is a frame's brightness, shrunk by this factor. Averaging takes out most sensor and codec noise."""
_CELL = (4, 4)  # in thumbnail pixels, and smaller than the smallest face
_NOTICEABLE = np.minimum(3 + 0.012 * np.arange(256), 1 + 0.06 * np.arange(256)).astype(np.uint8)
"""Mean change in a cell, by its brightness: in the dark, a whole face may span only a few levels."""
_EDGE_SHARE = 0.3
"""Of a place's own contrast: the change that is left of a moving edge when its motion is taken out."""
_LEAST_FLOW_PX = 32
_AROUND = np.ones((3, 3), np.uint8)
_FACE_CELLS, _HEAD_CELLS, _REACH_CELLS = 12, 16, 12  # a face's size, the template around it, and how far it is sought
_STEPS = np.hypot(*np.mgrid[-_REACH_CELLS : _REACH_CELLS + 1, -_REACH_CELLS : _REACH_CELLS + 1]) / _FACE_CELLS
_DISTANCE_COST = 0.25  # correlation per face size, so that of two like places the nearer wins
_CUT_LIKENESS, _CUT_CHANGE = 0.55, 8


def thumbnail_of(grey: Array) -> Array:
    size = max(grey.shape[1] // THUMBNAIL_STEP, 1), max(grey.shape[0] // THUMBNAIL_STEP, 1)
    return rescaled(grey, size)


def _beyond_neighbours(thumbnail: Array, other: Array) -> Array:
    """How far each pixel lies outside the range of the other picture's pixels around it."""
    return cv2.max(
        cv2.subtract(thumbnail, cv2.dilate(other, _AROUND)), cv2.subtract(cv2.erode(other, _AROUND), thumbnail)
    )


def _novelty(before: Array, after: Array) -> Array:
    """Per cell, the change that a shift by one pixel does not explain."""
    beyond = cv2.max(_beyond_neighbours(before, after), _beyond_neighbours(after, before))
    return cv2.blur(cv2.addWeighted(beyond, 0.9, cv2.absdiff(before, after), 0.1, 0), _CELL)


def _boxes(mask: Array) -> Array:
    outlines = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    boxes = np.array([cv2.boundingRect(outline) for outline in outlines]).reshape(-1, 4)
    boxes[:, 2:] += boxes[:, :2]
    return boxes * THUMBNAIL_STEP


def changed_in(thumbnail: Array, searched: Array) -> tuple[Array, Array]:
    """The (N, 4) boxes, in frame pixels, in which anything differs from ``searched``.

    Also what will have been searched once they are. Comparing with that makes slow change add up.
    """
    changed = cv2.blur(cv2.absdiff(thumbnail, searched), (3, 3)) > cv2.LUT(thumbnail, _NOTICEABLE)
    near = cv2.dilate(changed.view(np.uint8), np.ones((7, 7), np.uint8))
    return _boxes(near), cv2.copyTo(thumbnail, near, searched.copy())


def _carried(before: Array, after: Array) -> Array:
    """The earlier picture, moved along the optical flow. The flow is too coarse to shape a face out of anything."""
    height, width = after.shape
    if min(height, width) < _LEAST_FLOW_PX:
        return before
    x, y = cv2.split(cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST).calc(after, before, None))  # type: ignore[call-overload]
    x += np.arange(width, dtype=np.float32)
    y += np.arange(height, dtype=np.float32)[:, None]
    return cv2.remap(before, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def new_in(thumbnail: Array, before: Array, least_px: int = 1) -> Array:
    """The boxes whose content is not in the earlier picture, in place or moved; but no speck under ``least_px``."""
    contrast = cv2.blur(cv2.absdiff(thumbnail, cv2.blur(thumbnail, (5, 5))), (5, 5))
    least = cv2.max(cv2.LUT(thumbnail, _NOTICEABLE), cv2.convertScaleAbs(contrast, alpha=_EDGE_SHARE))
    new = _novelty(before, thumbnail) > least
    if new.any():
        new &= _novelty(_carried(before, thumbnail), thumbnail) > least
    return _boxes(cv2.morphologyEx(new.view(np.uint8), cv2.MORPH_OPEN, np.ones((least_px, least_px), np.uint8)))


def likeness(before: Array, after: Array) -> float:
    """The correlation of two grey pictures, which a change of exposure leaves alone. 1 if both are flat."""
    a, b = (cv2.resize(each, (24, 24), interpolation=cv2.INTER_AREA).astype(float) for each in (before, after))
    a, b = a - a.mean(), b - b.mean()
    return float(((a * b).mean() + 4) / np.sqrt((a.var() + 4) * (b.var() + 4)))


def head_motion(before: Array, after: Array, box: Array) -> tuple[Array, float]:
    """How far the head around a box has moved, in frame pixels, and how well it correlates there.

    It works on blur, hair and hands alike, so it says where to look and nothing about faces.
    """
    cell = longer_side(box) / _FACE_CELLS

    def crop(thumbnail: Array, cells: int) -> Array:
        view = window(centre(box) / THUMBNAIL_STEP, cells * cell / THUMBNAIL_STEP, 0, (cells, cells))
        return resample(thumbnail, view, (cells, cells))

    match = cv2.matchTemplate(
        crop(after, _HEAD_CELLS + 2 * _REACH_CELLS), crop(before, _HEAD_CELLS), cv2.TM_CCOEFF_NORMED
    )
    x, y = cv2.minMaxLoc(match - _DISTANCE_COST * _STEPS)[3]
    return (np.array([x, y]) - _REACH_CELLS) * cell, float(match[y, x])


def is_cut(before: Array, after: Array) -> bool:
    if before.shape != after.shape:
        return True
    return cv2.mean(cv2.absdiff(before, after))[0] > _CUT_CHANGE and likeness(before, after) < _CUT_LIKENESS
