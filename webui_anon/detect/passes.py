"""Run a detector over a picture of any size, at one quarter turn, and report in the picture's own pixels."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from webui_anon.core.arrays import Array, Image
from webui_anon.core.faces import Areas
from webui_anon.core.geometry import centre, extent, resample, rescaled, transform, window
from webui_anon.detect.networks import ROLL, SCORE, SOURCE

Network = Callable[[Image, float], Array]
_Box = tuple[int, int, int, int]

_LEVEL_STEP = 3  # both networks are good from 20 to about 200 px, so levels a third apart overlap well
_OVERVIEW_PX = 160  # the last level, where even a face larger than the frame is in range
_OVERVIEW_BORDER_PX = 32  # the networks miss a face that has nothing around it
_SMALLEST_PX, _LARGEST_PX = 24, 200  # other sizes are better judged on the next level
_TILE_PX = 1088  # bounds CenterFace's memory
_TILE_OVERLAP_PX = 112  # holds any face too small for the next level
_AREA_PADDING_PX = 32
_SNIPPET_PX, _GUTTER_PX = 256, 8  # views up to this size share a pass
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


def _merged(boxes: Array) -> list[_Box]:
    """Join boxes wherever one search of both costs less than two."""

    def cost(x1: int, y1: int, x2: int, y2: int) -> int:
        return (x2 - x1 + 16) * (y2 - y1 + 16)  # a pass rounds its sides up

    apart: list[_Box] = []
    waiting: list[_Box] = sorted(map(tuple, boxes.astype(int).tolist()), key=lambda box: cost(*box))
    while waiting:
        x1, y1, x2, y2 = box = waiting.pop()
        for other in (each for each in apart if each[0] < x2 and x1 < each[2] and each[1] < y2 and y1 < each[3]):
            joined = min(x1, other[0]), min(y1, other[1]), max(x2, other[2]), max(y2, other[3])
            if cost(*joined) <= cost(*box) + cost(*other):
                apart.remove(other)
                waiting.append(joined)
                break
        else:
            apart.append(box)
    return apart


def _tiles(level: Image, scale: Array, sizes_px: tuple[float, float], areas: Array | None) -> Iterator[View]:
    height, width = level.shape[:2]
    limits = [width, height] * 2
    padding = _AREA_PADDING_PX * np.array([-1, -1, 1, 1])
    padded = np.array([[0, 0, width, height]]) if areas is None else areas / np.tile(scale, 2) + padding
    for x1, y1, x2, y2 in _merged(padded.clip(0, limits)):
        for top, bottom in _spans(y1, y2):
            for left, right in _spans(x1, x2):
                inner = (
                    2 if left else -math.inf,
                    2 if top else -math.inf,
                    right - left - 2 if right < width else math.inf,
                    bottom - top - 2 if bottom < height else math.inf,
                )
                yield View(level[top:bottom, left:right], scale, (left, top), sizes_px, inner)


def views_of(image: Image, areas: Areas | None = None) -> list[View]:
    """Tiles at full size, then at ever smaller scales, so that each face is in range in at least one.

    With ``areas``, only what is needed to find the faces that touch them.
    """
    full = np.array(image.shape[1::-1])

    def shrunk(source: Image, factor: float) -> tuple[Image, Array]:
        size = np.maximum(np.round(full / factor), 1).astype(int)
        return rescaled(source, (int(size[0]), int(size[1]))), full / size

    small, large = areas or (None, None)
    views = list(_tiles(image, np.ones(2), (0, _LARGEST_PX), small))
    level, factor = image, _LEVEL_STEP
    while full.max() / factor > 1.5 * _OVERVIEW_PX:
        level, scale = shrunk(level, factor)
        views += _tiles(level, scale, (_SMALLEST_PX, _LARGEST_PX), large)
        factor *= _LEVEL_STEP
    # Sized by the area, so that a square close-up shrinks further than a wide frame.
    last = max(math.sqrt(full.prod()) / (0.75 * _OVERVIEW_PX), full.max() / (2 * _OVERVIEW_PX))
    level, scale = shrunk(level, last)
    border = _OVERVIEW_BORDER_PX
    framed = cv2.copyMakeBorder(level, border, border, border, border, cv2.BORDER_CONSTANT, value=(114, 114, 114))
    return [*views, View(framed, scale, (-border, -border), (_SMALLEST_PX, math.inf))]


class Sheet:
    """Views side by side, for one pass. A pass over a snippet spends more time in Python than in the network."""

    def __init__(self, views: Sequence[View]) -> None:
        self._starts = np.cumsum([0, *(view.pixels.shape[1] + _GUTTER_PX for view in views)])
        self._pixels = views[0].pixels
        if len(views) > 1:
            height = max(len(view.pixels) for view in views)
            self._pixels = np.zeros((height, self._starts[-1] - _GUTTER_PX, 3), np.uint8)
            for view, start in zip(views, self._starts, strict=False):
                self._pixels[: len(view.pixels), start : start + view.pixels.shape[1]] = view.pixels
        self._facts = np.array(
            [(*view.inner, *view.offset * 2, *view.scale, *view.scale, *view.sizes_px) for view in views]
        )

    def scan(self, network: Network, turn: int, min_score: float) -> Array:
        """Rows for the faces that stand upright after ``turn`` quarter turns anticlockwise."""
        height, width = self._pixels.shape[:2]
        rows = network(cv2.rotate(self._pixels, _TURNS[turn - 1]) if turn else self._pixels, min_score)
        if not len(rows):
            return rows
        x, y = rows[:, [0, 2]], rows[:, [1, 3]]
        x, y = ((x, y), (width - y, x), (width - x, height - y), (y, height - x))[turn]
        which = np.searchsorted(self._starts[1:-1] - _GUTTER_PX / 2, x.sum(1) / 2)
        x = x - self._starts[which, None]
        boxes, facts = np.column_stack([x.min(1), y.min(1), x.max(1), y.max(1)]), self._facts[which]
        whole = (boxes[:, :2] > facts[:, :2]).all(1) & (boxes[:, 2:] < facts[:, 2:4]).all(1)
        rows[:, :4] = (boxes + facts[:, 4:8]) * facts[:, 8:12]
        rows[:, ROLL] += turn * math.pi / 2
        sizes = extent(boxes).max(1)
        return rows[whole & (sizes >= facts[:, 12]) & (sizes <= facts[:, 13])]


def sheets_of(image: Image, areas: Areas | None = None) -> list[Sheet]:
    """``views_of``, with the snippets that areas give in rows of about one height."""
    rows: list[list[View]] = []
    alone = []
    for view in sorted(views_of(image, areas), key=lambda view: -len(view.pixels)):
        if areas is None or max(view.pixels.shape) > _SNIPPET_PX:
            alone.append([view])
        elif rows and len(view.pixels) > len(rows[-1][0].pixels) - 32 and len(rows[-1]) < 16:
            rows[-1].append(view)
        else:
            rows.append([view])
    return [Sheet(views) for views in alone + rows]


def slanted(image: Image) -> tuple[Image, Callable[[Array], Array]]:
    """The picture turned an eighth anticlockwise, and the function that takes rows found there back."""
    height, width = image.shape[:2]
    side = math.ceil((width + height) / math.sqrt(2))
    view = window(np.array([width, height]) / 2, side, math.pi / 4, (side, side))

    def back(rows: Array) -> Array:
        middles = transform(view, centre(rows))
        half = np.sqrt((extent(rows) ** 2).mean(1, keepdims=True)) / 2  # the box of the face's turned ellipse
        turned = [middles - half, middles + half, rows[:, SCORE], rows[:, ROLL] + math.pi / 4, rows[:, SOURCE]]
        return np.column_stack(turned).astype(np.float32)

    return resample(image, view, (side, side), border=cv2.BORDER_CONSTANT), back
