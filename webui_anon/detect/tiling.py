"""Run a detector on a picture of any size, in tiles and at several scales, and report in the picture's own pixels."""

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
_SNIPPET_PX, _GUTTER_PX = 256, 8  # tiles up to this size share a mosaic
_CV_ROTATIONS = (cv2.ROTATE_90_COUNTERCLOCKWISE, cv2.ROTATE_180, cv2.ROTATE_90_CLOCKWISE)


@dataclass(frozen=True)
class Tile:
    """A piece of the picture at some scale. A point in the picture is (point in the tile + offset) * scale."""

    pixels: Image
    scale: Array
    offset: tuple[int, int]
    sizes_px: tuple[float, float]
    """The range of face sizes that this tile is used for. Outside it, the detectors find noise or parts of a face."""
    inner: tuple[float, float, float, float] = (-math.inf, -math.inf, math.inf, math.inf)
    """A box that reaches beyond this one is cut by the tile's edge. It is dropped, since an overlapping tile has it
    whole."""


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


def _tiles_of_level(level: Image, scale: Array, sizes_px: tuple[float, float], areas: Array | None) -> Iterator[Tile]:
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
                yield Tile(level[top:bottom, left:right], scale, (left, top), sizes_px, inner)


def tiles_of(image: Image, areas: Areas | None = None) -> list[Tile]:
    """Tiles at full size, then at ever smaller scales, so that each face is in range in at least one.

    With ``areas``, only what is needed to find the faces that touch them.
    """
    full = np.array(image.shape[1::-1])

    def shrunk(source: Image, factor: float) -> tuple[Image, Array]:
        size = np.maximum(np.round(full / factor), 1).astype(int)
        return rescaled(source, (int(size[0]), int(size[1]))), full / size

    small, large = areas or (None, None)
    tiles = list(_tiles_of_level(image, np.ones(2), (0, _LARGEST_PX), small))
    level, factor = image, _LEVEL_STEP
    while full.max() / factor > 1.5 * _OVERVIEW_PX:
        level, scale = shrunk(level, factor)
        tiles += _tiles_of_level(level, scale, (_SMALLEST_PX, _LARGEST_PX), large)
        factor *= _LEVEL_STEP
    # Sized by the area, so that a square close-up shrinks further than a wide frame.
    last = max(math.sqrt(full.prod()) / (0.75 * _OVERVIEW_PX), full.max() / (2 * _OVERVIEW_PX))
    level, scale = shrunk(level, last)
    border = _OVERVIEW_BORDER_PX
    framed = cv2.copyMakeBorder(level, border, border, border, border, cv2.BORDER_CONSTANT, value=(114, 114, 114))
    return [*tiles, Tile(framed, scale, (-border, -border), (_SMALLEST_PX, math.inf))]


class Mosaic:
    """Tiles side by side, for one run of a network. Running each small tile alone would spend more time in Python than
    in the network."""

    def __init__(self, tiles: Sequence[Tile]) -> None:
        self._starts = np.cumsum([0, *(tile.pixels.shape[1] + _GUTTER_PX for tile in tiles)])
        self._pixels = tiles[0].pixels
        if len(tiles) > 1:
            height = max(len(tile.pixels) for tile in tiles)
            self._pixels = np.zeros((height, self._starts[-1] - _GUTTER_PX, 3), np.uint8)
            for tile, start in zip(tiles, self._starts, strict=False):
                self._pixels[: len(tile.pixels), start : start + tile.pixels.shape[1]] = tile.pixels
        self._facts = np.array(
            [(*tile.inner, *tile.offset * 2, *tile.scale, *tile.scale, *tile.sizes_px) for tile in tiles]
        )

    def scan(self, network: Network, rotation: int, min_score: float) -> Array:
        """Rows for the faces that are upright after ``rotation`` quarter turns anticlockwise."""
        height, width = self._pixels.shape[:2]
        rows = network(cv2.rotate(self._pixels, _CV_ROTATIONS[rotation - 1]) if rotation else self._pixels, min_score)
        if not len(rows):
            return rows
        x, y = rows[:, [0, 2]], rows[:, [1, 3]]
        x, y = ((x, y), (width - y, x), (width - x, height - y), (y, height - x))[rotation]
        which = np.searchsorted(self._starts[1:-1] - _GUTTER_PX / 2, x.sum(1) / 2)
        x = x - self._starts[which, None]
        boxes, facts = np.column_stack([x.min(1), y.min(1), x.max(1), y.max(1)]), self._facts[which]
        whole = (boxes[:, :2] > facts[:, :2]).all(1) & (boxes[:, 2:] < facts[:, 2:4]).all(1)
        rows[:, :4] = (boxes + facts[:, 4:8]) * facts[:, 8:12]
        rows[:, ROLL] += rotation * math.pi / 2
        sizes = extent(boxes).max(1)
        return rows[whole & (sizes >= facts[:, 12]) & (sizes <= facts[:, 13])]


def mosaics_of(image: Image, areas: Areas | None = None) -> list[Mosaic]:
    """The tiles of ``tiles_of``. Small ones of about the same height share a mosaic."""
    rows: list[list[Tile]] = []
    alone = []
    for tile in sorted(tiles_of(image, areas), key=lambda tile: -len(tile.pixels)):
        if areas is None or max(tile.pixels.shape) > _SNIPPET_PX:
            alone.append([tile])
        elif rows and len(tile.pixels) > len(rows[-1][0].pixels) - 32 and len(rows[-1]) < 16:
            rows[-1].append(tile)
        else:
            rows.append([tile])
    return [Mosaic(tiles) for tiles in alone + rows]


def slanted(image: Image) -> tuple[Image, Callable[[Array], Array]]:
    """The picture rotated 45 degrees anticlockwise, and a function that maps rows found in it back."""
    height, width = image.shape[:2]
    side = math.ceil((width + height) / math.sqrt(2))
    view = window(np.array([width, height]) / 2, side, math.pi / 4, (side, side))

    def back(rows: Array) -> Array:
        middles = transform(view, centre(rows))
        half = np.sqrt((extent(rows) ** 2).mean(1, keepdims=True)) / 2  # the box of the face's turned ellipse
        turned = [middles - half, middles + half, rows[:, SCORE], rows[:, ROLL] + math.pi / 4, rows[:, SOURCE]]
        return np.column_stack(turned).astype(np.float32)

    return resample(image, view, (side, side), border=cv2.BORDER_CONSTANT), back
