"""What the pixels themselves say of a face, whether or not any model still sees one there."""

import cv2
import numpy as np

from webui_anon.core.arrays import Array, Image
from webui_anon.core.faces import Face
from webui_anon.core.geometry import centre, extent, fill_polygon, hull_of, longer_side, resample, window

_CROP_PX, _FACE_PX = 128, 72
_UNCHANGED_LIKENESS, _UNCHANGED_LEVELS = 0.9, 1.5
_COVERED_DETAIL = 0.3
_EDITED_LEVELS = 6


class FacePixels:
    """The same upright window of an original and its output, with the face at one size."""

    def __init__(self, original: Image, anonymized: Image, face: Face) -> None:
        self.size = (_CROP_PX, _CROP_PX)
        mesh = face.landmarks
        # In video the mesh is steadier than the box, and flicker is read between frames.
        middle, side = (mesh.skin.mean(0)[:2], 1.1 * mesh.size) if mesh else (centre(face.box), longer_side(face.box))
        view = window(middle, side * _CROP_PX / _FACE_PX, face.roll_rad, self.size)
        self._before, self._after = (
            resample(each, view, self.size).astype(np.float32) for each in (original, anonymized)
        )
        half = round(0.3 * _FACE_PX * (1 if mesh else extent(face.box).min() / side))
        self._middle = np.s_[_CROP_PX // 2 - half : _CROP_PX // 2 + half + 1]
        self._grey = [cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) for each in (self._before, self._after)]
        self._detail = [self._inner(_blur(grey, 1) - _blur(grey, 3)) for grey in self._grey]

    def _inner(self, values: Array) -> Array:
        return values[self._middle, self._middle]

    @property
    def unchanged(self) -> bool:
        """The middle of the face has the same detail, whatever compression or a tint did to it."""
        if np.abs(self._inner(self._after - self._before)).mean() < _UNCHANGED_LEVELS and not self.covered:
            return True
        a, b = (detail - detail.mean() for detail in self._detail)
        return bool((a * b).mean() > _UNCHANGED_LIKENESS * a.std() * b.std() and not self.covered)

    @property
    def covered(self) -> bool:
        """Most of its detail is gone, as under a blur or a patch."""
        return bool(self._detail[1].std() < _COVERED_DETAIL * self._detail[0].std())

    @property
    def seam(self) -> float:
        """Grey levels per pixel by which the output is steeper than the original, along the edge of what changed."""
        edited = (_blur(np.abs(self._after - self._before).max(2), 1.5) > _EDITED_LEVELS).astype(np.uint8)
        _, labels = cv2.connectedComponents(edited)
        own = np.isin(labels, np.setdiff1d(self._inner(labels), [0]))
        if own.sum() < 3:
            return 0
        inside = fill_polygon(hull_of(np.argwhere(own)[:, ::-1]), self.size)
        edge = cv2.morphologyEx(inside, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8)) > 0
        before, after = (np.hypot(*np.gradient(grey)) for grey in self._grey)
        return float((after - before).clip(0)[edge].mean()) if edge.any() else 0

    @property
    def thumbnails(self) -> Array:
        """Both middles, small, to compare with the next frame's."""
        pair = self._before, self._after
        return np.array([cv2.resize(self._inner(each), (16, 16), interpolation=cv2.INTER_AREA) for each in pair])


def flicker(earlier: Array, later: Array) -> float:
    """Grey levels by which the output changes from frame to frame more than the original does, at the same spots."""
    before, after = np.abs(later - earlier)
    return float((after - before).clip(0).mean())


def _blur(values: Array, sigma: float) -> Array:
    return cv2.GaussianBlur(values, (0, 0), sigma)
