"""One picture size for a whole video: each frame cropped and turned as a player does, and fitted in undistorted."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np

from webui_anon.core.arrays import Array
from webui_anon.core.clip import Framing
from webui_anon.core.geometry import resize
from webui_anon.media.boxes import Crop
from webui_anon.media.orientation import Orientation

_EVEN = 4  # sides and margins that H.264 can halve, also field by field


class Shape(NamedTuple):
    """The size and orientation of a frame as it is stored."""

    width: int
    height: int
    orientation: Orientation


def stretch_for(aspect: Fraction) -> tuple[Fraction, Fraction]:
    """The x and y factors that make pixels square, by enlarging only."""
    return max(aspect, Fraction(1)), max(1 / aspect, Fraction(1))


@dataclass(frozen=True)
class Canvas:
    aspects: Mapping[Shape, Fraction]
    """The pixel aspect for each shape of frame in the file."""
    crop: Crop
    square: bool
    """Whether the output must have square pixels."""

    def _crop_of(self, shape: Shape) -> Crop:
        left, top, right, bottom = self.crop
        return self.crop if left + right < shape.width and top + bottom < shape.height else Crop()

    def _upright(self, shape: Shape) -> tuple[int, int, Fraction]:
        """The size that shows, and the aspect of its pixels."""
        (left, top, right, bottom), aspect = self._crop_of(shape), self.aspects.get(shape, Fraction(1))
        width, height = shape.width - left - right, shape.height - top - bottom
        return (height, width, 1 / aspect) if shape.orientation.swap else (width, height, aspect)

    @cached_property
    def aspect(self) -> Fraction:
        """The canvas's pixel aspect, which is that of the largest frames."""
        largest = max(self.aspects, key=lambda shape: shape.width * shape.height)
        return Fraction(1) if self.square else self._upright(largest)[2]

    def _natural_size(self, shape: Shape) -> Array:
        width, height, aspect = self._upright(shape)
        across, down = stretch_for(aspect / self.aspect)
        return np.array([width * across, height * down], float)

    @cached_property
    def size(self) -> tuple[int, int]:
        sizes = np.array([self._natural_size(shape) for shape in self.aspects])
        as_stored = (sizes == self._upright(next(iter(self.aspects)))[:2]).all()
        width, height = sizes[0] if as_stored else np.maximum(np.round(sizes.max(0) / 2), 1) * 2
        return int(width), int(height)

    def _place(self, shape: Shape) -> tuple[Array, Array]:
        """Where such a frame starts on the canvas, and its size there."""
        natural, whole = self._natural_size(shape), np.array(self.size)
        size = np.maximum(np.round(natural * (whole / natural).min() / 2).astype(int) * 2, 2)
        size = np.where(whole - size < _EVEN, whole, size)
        return (whole - size) // 2 // _EVEN * _EVEN, size

    def fitted(
        self, planes: list[Array], orientation: Orientation, chroma_step: int, black: tuple[int, ...]
    ) -> list[Array]:
        shape = Shape(planes[0].shape[1], planes[0].shape[0], orientation)
        (left, top, right, bottom), (start, size) = self._crop_of(shape), self._place(shape)
        fitted = []
        for plane, step, level in zip(planes, (1, chroma_step, chroma_step), black, strict=False):
            rows, columns = -(-(shape.height - top - bottom) // step), -(-(shape.width - left - right) // step)
            (x, y), (width, height) = (start // step).tolist(), (size // step).tolist()
            own = resize(orientation(plane[top // step :, left // step :][:rows, :columns]), (width, height))
            margins = (y, self.size[1] // step - y - height), (x, self.size[0] // step - x - width)
            fitted.append(np.pad(own, margins, constant_values=level) if any(map(any, margins)) else own)
        return fitted

    @cached_property
    def shown_size(self) -> tuple[int, int]:
        across, down = stretch_for(self.aspect)
        return round(self.size[0] * across), round(self.size[1] * down)

    @cached_property
    def framing(self) -> Framing:
        first = next(iter(self.aspects))
        whole = np.array((first.height, first.width) if first.orientation.swap else (first.width, first.height))
        as_stored = len(self.aspects) == 1 and self.size == tuple(whole) and not any(self._crop_of(first))
        placements = () if as_stored else tuple(self._placement(shape, whole) for shape in self.aspects)
        return Framing((self.shown_size[0] / self.size[0], self.shown_size[1] / self.size[1]), placements)

    def _placement(self, shape: Shape, whole: Array) -> tuple[float, float, float, float]:
        """See ``Framing.placements``."""
        (left, top, right, bottom), (start, size) = self._crop_of(shape), self._place(shape)
        edges = shape.orientation(np.array([[0, top, 0], [left, 0, right], [0, bottom, 0]], np.int32))
        shows = np.array(self._upright(shape)[:2])
        hidden, scale = np.array([edges[1, 0], edges[0, 1]]), size / shows
        stored = shows + hidden + [edges[1, 2], edges[2, 1]]
        (across, down), (x, y) = scale * stored / whole, start - hidden * scale
        return across, down, x, y

    @property
    def notes(self) -> list[str]:
        size, first = "x".join(map(str, self.size)), next(iter(self.aspects))
        if len(self.aspects) > 1:
            return [f"its frames change size or orientation, so each is fitted undistorted into {size}"]
        if self.square and self.aspects[first] != 1:
            return [f"its pixels were not square, so it is written as players show it, at {size}"]
        return [f"only the {size} that players show is written"] * any(self._crop_of(first))
