"""The mean face mesh, and its flat layout in which textures are stored."""

from dataclasses import dataclass
from functools import cache, cached_property

import cv2
import numpy as np

from webui_anon.core.arrays import Array, Image
from webui_anon.core.geometry import bounds, centre, extent, fill_polygon, resample, similarity, window
from webui_anon.core.landmarks import Landmarks, Part
from webui_anon.runtime.shipped import load_arrays
from webui_anon.synthesis.warp import rasterize, signed_areas

OPENINGS = (Part.RIGHT_EYE, Part.LEFT_EYE, Part.LIPS_INNER)


@dataclass(frozen=True)
class Template:
    shape: Array
    """(468, 3), symmetric, facing the camera, of size 1."""
    layout: Array
    """(468, 2) in 0..1: where each point lies in a texture. Symmetric, with the mouth ajar."""
    triangles: Array

    def texels(self, size: int) -> Array:
        """``layout`` in the pixels of a texture of ``size``."""
        return np.asarray(self.layout * size - 0.5)

    @cached_property
    def _rigid(self) -> Array:
        """Points that the jaw does not move."""
        return np.flatnonzero(self.shape[:, 1] < self.shape[Part.NOSE_TIP.value[0], 1])

    def pose_of(self, points: Array) -> Array:
        """The (3, 4) map that puts the template on a face's points."""
        return similarity(self.shape[self._rigid], points[self._rigid])

    def frontal(self, points: Array) -> Array:
        """A face's skin points with position, size and pose taken out."""
        pose = self.pose_of(points)
        return np.asarray((points[: len(self.shape)] - pose[:, 3]) @ np.linalg.inv(pose[:, :3]).T)

    def area(self, part: Part, size: int, grow: float = 0) -> Array:
        """The texels inside a ring of points, grown (or shrunk) by a share of the texture's size."""
        inside = fill_polygon(self.texels(size)[part.indices], (size, size))
        radius = round(abs(grow) * size)
        disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)
        return np.asarray((cv2.dilate if grow > 0 else cv2.erode)(inside, disc) > 0)

    def surface(self, size: int) -> Array:
        """The texels that show skin, lips or brows."""
        holes = np.any([self.area(part, size) for part in OPENINGS], 0)
        return np.asarray(self.area(Part.OUTLINE, size, -0.005) & ~holes)

    def unwrap(self, image: Image, landmarks: Landmarks, size: int) -> tuple[Image, Array]:
        """A face's texture, and per texel how well the camera saw it: 1 square on, 0 hidden or out of frame."""
        upright = bounds(landmarks.skin)
        side = round(1.25 * size)
        view = window(centre(upright), 1.02 * float(extent(upright).max()), 0, (side, side))
        points = landmarks.skin[:, :2]
        owner, texel_of = self._raster(size)
        where = np.einsum("hwk,hwkd->hwd", texel_of, points[self.triangles].take(owner, 0)).astype(np.float32)
        in_crop = ((where - view[:, 2]) / view[0, 0]).astype(np.float32)
        texture = cv2.remap(
            resample(image, view, (side, side), interpolation=cv2.INTER_CUBIC),
            in_crop,
            None,
            cv2.INTER_LINEAR,
            borderMode=cv2.BORDER_REPLICATE,
        )
        edges = points[self.triangles[:, 1:]] - points[self.triangles[:, :1]]
        seen = signed_areas(edges) / landmarks.size**2 / self._frontal_areas
        in_frame = ((where >= 0) & (where <= np.array(image.shape[1::-1]) - 1)).all(2)
        return texture, (seen.clip(0, 1)[owner] * in_frame * (owner >= 0)).astype(np.float32)

    @cached_property
    def _frontal_areas(self) -> Array:
        return signed_areas(self.layout[self.triangles[:, 1:]] - self.layout[self.triangles[:, :1]])

    @cached_property
    def _rasters(self) -> dict[int, tuple[Array, Array]]:
        return {}

    def _raster(self, size: int) -> tuple[Array, Array]:
        """Per texel: its triangle, and its three weights in that triangle."""
        if size not in self._rasters:
            placed = self.texels(size)[self.triangles]
            owner = rasterize(placed, (size, size))
            y, x = np.mgrid[:size, :size]
            solve = np.linalg.inv(np.dstack([placed, np.ones(placed.shape[:2])]))[owner]
            weights = np.einsum("hwd,hwdk->hwk", np.dstack([x, y, np.ones_like(x)]), solve)
            weights = weights.clip(0)  # edge texels can lie outside a thin triangle
            weights /= weights.sum(2, keepdims=True)
            self._rasters[size] = owner, weights.astype(np.float32)
        return self._rasters[size]

    def depth(self, size: int) -> Array:
        """The mean face's z per texel, and 0 off the face."""
        owner, weights = self._raster(size)
        return np.asarray((weights * self.shape[self.triangles, 2][owner]).sum(2) * (owner >= 0))


@cache
def shipped_template() -> Template:
    return Template(**load_arrays("template"))
