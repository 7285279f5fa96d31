"""Run a detector over a picture of any size, at one quarter turn, and report in the picture's own pixels."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from webui_anon.core.arrays import Array, Image
from webui_anon.core.geometry import bounds, centre, extent, resample, resize, transform, window
from webui_anon.detect.networks import ROLL, SCORE

Network = Callable[[Image, float], Array]

_LEVEL_STEP = 3  # both networks are good from 20 to about 200 px, so levels a third apart overlap well
_OVERVIEW_PX = 160  # the last level, where even a face larger than the frame is in range
_OVERVIEW_BORDER_PX = 32  # the networks miss a face that has nothing around it
_SMALLEST_PX, _LARGEST_PX = 24, 200  # other sizes are better judged on the next level
_TILE_PX = 1088  # bounds CenterFace's memory
_TILE_OVERLAP_PX = 112  # holds any face too small for the next level
_AREA_PADDING_PX = 40
_TURNS = (cv2.ROTATE_90_COUNTERCLOCKWISE, cv2.ROTATE_180, cv2.ROTATE_90_CLOCKWISE)


@dataclass(frozen=True)
class View:
    """A piece of the picture at some scale: picture = (view + offset) * scale."""

    pixels: Image
    scale: Array
    offset: tuple[int, int]
    sizes_px: tuple[float, float]
    """The faces that this view answers for. Beyond them, it finds noise, or parts of a face."""
    inner: tuple[float, float, float, float] = (-math.inf, -math.inf, math.inf, math.inf)
    """Boxes that leave this part of the view are cut by a tile's edge, and whole in another view."""


def _spans(start: int, stop: int) -> Iterator[tuple[int, int]]:
    length = stop - start
    count = max(math.ceil((length - _TILE_OVERLAP_PX) / (_TILE_PX - _TILE_OVERLAP_PX)), 1)
    step = (length - _TILE_OVERLAP_PX) / count
    for index in range(count):
        yield start + round(index * step), start + round((index + 1) * step) + _TILE_OVERLAP_PX


def _merged(boxes: Array) -> list[Array]:
    """Join boxes until none overlap."""
    apart: list[Array] = []
    for box in boxes:
        while touching := [other for other in apart if (box[:2] < other[2:]).all() and (other[:2] < box[2:]).all()]:
            apart = [other for other in apart if not any(other is each for each in touching)]
            box = bounds(np.reshape([box, *touching], (-1, 2)))  # noqa: PLW2901
        apart.append(box)
    return apart


def _tiles(level: Image, scale: Array, sizes_px: tuple[float, float], areas: Array | None) -> Iterator[View]:
    height, width = level.shape[:2]
    whole = np.array([0, 0, width, height])
    padding = _AREA_PADDING_PX * np.array([-1, -1, 1, 1])
    for area in [whole] if areas is None else _merged(areas / np.tile(scale, 2) + padding):
        x1, y1, x2, y2 = np.clip(area, 0, whole[[2, 3, 2, 3]]).astype(int).tolist()
        for top, bottom in _spans(y1, y2):
            for left, right in _spans(x1, x2):
                inner = (
                    2 if left else -math.inf,
                    2 if top else -math.inf,
                    right - left - 2 if right < width else math.inf,
                    bottom - top - 2 if bottom < height else math.inf,
                )
                yield View(level[top:bottom, left:right], scale, (left, top), sizes_px, inner)


def views_of(image: Image, areas: Array | None = None) -> list[View]:
    """Tiles at full size, then at ever smaller scales, so that each face is in range in at least one.

    With (N, 4) ``areas``, only what is needed to find the faces that touch them.
    """
    full = np.array(image.shape[1::-1])

    def shrunk(source: Image, factor: float) -> tuple[Image, Array]:
        size = np.maximum(np.round(full / factor), 1).astype(int)
        return resize(source, (int(size[0]), int(size[1]))), full / size

    views = list(_tiles(image, np.ones(2), (0, _LARGEST_PX), areas))
    level, factor = image, _LEVEL_STEP
    while full.max() / factor > 1.5 * _OVERVIEW_PX:
        level, scale = shrunk(level, factor)
        views += _tiles(level, scale, (_SMALLEST_PX, _LARGEST_PX), areas)
        factor *= _LEVEL_STEP
    # Sized by the area, so that a square close-up shrinks further than a wide frame.
    level, scale = shrunk(level, max(math.sqrt(full.prod()) / (0.75 * _OVERVIEW_PX), full.max() / (2 * _OVERVIEW_PX)))
    border = _OVERVIEW_BORDER_PX
    framed = cv2.copyMakeBorder(level, border, border, border, border, cv2.BORDER_CONSTANT, value=(114, 114, 114))
    return [*views, View(framed, scale, (-border, -border), (_SMALLEST_PX, math.inf))]


def scan(network: Network, view: View, turn: int, min_score: float) -> Array:
    """Rows for the faces of a view that stand upright after ``turn`` quarter turns anticlockwise."""
    height, width = view.pixels.shape[:2]
    rows = network(cv2.rotate(view.pixels, _TURNS[turn - 1]) if turn else view.pixels, min_score)
    if not len(rows):
        return rows
    x, y = rows[:, [0, 2]], rows[:, [1, 3]]
    x, y = ((x, y), (width - y, x), (width - x, height - y), (y, height - x))[turn]
    boxes = np.column_stack([x.min(1), y.min(1), x.max(1), y.max(1)])
    whole = (boxes[:, :2] > view.inner[:2]).all(1) & (boxes[:, 2:] < view.inner[2:]).all(1)
    rows[:, :4] = (boxes + np.tile(view.offset, 2)) * np.tile(view.scale, 2)
    rows[:, ROLL] += turn * math.pi / 2
    sizes = extent(boxes).max(1)
    return rows[whole & (sizes >= view.sizes_px[0]) & (sizes <= view.sizes_px[1])]


def slanted(image: Image) -> tuple[Image, Callable[[Array], Array]]:
    """The picture turned an eighth anticlockwise, and the function that takes rows found there back."""
    height, width = image.shape[:2]
    side = math.ceil((width + height) / math.sqrt(2))
    view = window(np.array([width, height]) / 2, side, math.pi / 4, (side, side))

    def back(rows: Array) -> Array:
        middles = transform(view, centre(rows))
        half = np.sqrt((extent(rows) ** 2).mean(1, keepdims=True)) / 2  # the box of the face's turned ellipse
        turned = [middles - half, middles + half, rows[:, SCORE], rows[:, ROLL] + math.pi / 4]
        return np.column_stack(turned).astype(np.float32)

    return resample(image, view, (side, side), border=cv2.BORDER_CONSTANT), back
