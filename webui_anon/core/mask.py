"""A face's mask as a value."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from webui_anon.core.arrays import Array
from webui_anon.core.geometry import (
    Region,
    bounds,
    fill_polygon,
    invert,
    origin,
    region_around,
    resample,
    smoothstep,
    transform,
)

_FINE_PX = 192  # the feather is smooth, so it is worked out at this size at most
_COUNTED_PX = 512


@dataclass(frozen=True, eq=False)
class Mask:
    """Opaque over a convex polygon, and fading to nothing over ``feather_px`` outside it."""

    polygon: Array
    """(N, 2), in frame pixels."""
    feather_px: float
    frame_shape: tuple[int, ...]

    @cached_property
    def region(self) -> Region:
        """The part of the frame that the mask touches. Every array here has its shape."""
        return region_around(bounds(self.polygon), self.feather_px + 1, self.frame_shape)

    @property
    def size(self) -> tuple[int, int]:
        """The region's width and height."""
        rows, columns = self.region
        return columns.stop - columns.start, rows.stop - rows.start

    @property
    def is_empty(self) -> bool:
        return 0 in self.size

    def shifted(self, offset: Array, frame_shape: tuple[int, ...]) -> "Mask":
        """The same mask in a part of the frame."""
        return Mask(self.polygon + offset, self.feather_px, frame_shape)

    def cut_from(self, crop: Array, crop_to_frame: Array) -> Array:
        """A rotated or scaled crop of the frame, mapped back to the pixels of the region."""
        to_crop = invert(crop_to_frame)
        to_crop[:, 2] = transform(to_crop, origin(self.region))
        return resample(crop, to_crop, self.size)

    @cached_property
    def solid(self) -> Array:
        """uint8: 255 where no trace of the picture may stay."""
        return fill_polygon(self.polygon - origin(self.region), self.size[::-1])

    @cached_property
    def alpha(self) -> Array:
        step = max(max(self.size) / _FINE_PX, 1)
        coarse_size = np.maximum(np.round(np.array(self.size) / step), 1).astype(int)
        placed = (self.polygon - origin(self.region) + 0.5) * coarse_size / self.size - 0.5
        outside = cv2.distanceTransform(~fill_polygon(placed, tuple(coarse_size[::-1])), cv2.DIST_L2, 5)
        fading = cv2.resize(
            smoothstep(1 - np.minimum(outside, 2 * _FINE_PX) * step / (self.feather_px + 0.5)), self.size
        )
        fading[self.solid > 0] = 1
        return fading


def share_under(masks: Sequence[Mask]) -> float:
    """The share of their frame that lies in the opaque part of any of them."""
    if not masks:
        return 0
    shape = np.array(masks[0].frame_shape[:2])
    coarse = np.minimum(shape, _COUNTED_PX)
    under = np.zeros(coarse, np.uint8)
    for mask in masks:
        cv2.fillConvexPoly(under, np.round(mask.polygon * (coarse / shape)[::-1]).astype(np.int32), 1)
    return cv2.countNonZero(under) / under.size
