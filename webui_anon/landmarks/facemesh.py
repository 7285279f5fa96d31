"""MediaPipe's face mesh and iris networks."""

import math
from typing import NamedTuple

import numpy as np

from webui_anon.core.arrays import Array, Image
from webui_anon.core.faces import Face
from webui_anon.core.geometry import (
    bounds,
    centre,
    extent,
    iou,
    longer_side,
    resample,
    rotation_matrix,
    transform,
    window,
)
from webui_anon.core.landmarks import MESH_POINTS, Landmarks, Part
from webui_anon.landmarks.hairline import hairline
from webui_anon.runtime.litert import LiteNet

_MESH_PX, _EYE_PX = (192, 192), (64, 64)
_SMALLEST_FACE_PX = 20  # below this the network sees a face in one box of twenty
_PRESENT, _CERTAIN = 0.0, 12.0  # the network's "is a face" logit
_MIN_BOX_IOU = 0.45
_MOST_PASSES = 5
_SETTLED, _SETTLED_PX = 0.012, 0.6  # a mesh that moved further, as a share of its size, was badly framed
_LID_ORDER = [*range(9), *range(15, 8, -1)]  # the network lists both lids from the outer corner; ours is a ring
_EYES = (
    (Part.RIGHT_EYE, Part.RIGHT_IRIS, Part.RIGHT_EYE_OUTER, Part.RIGHT_EYE_INNER, False),
    (Part.LEFT_EYE, Part.LEFT_IRIS, Part.LEFT_EYE_INNER, Part.LEFT_EYE_OUTER, True),
)


class _Fit(NamedTuple):
    mesh: Landmarks
    presence: float


def _agrees(fit: _Fit, face: Face) -> bool:
    return bool(iou(bounds(fit.mesh.points)[None], face.box[None])[0, 0] >= _MIN_BOX_IOU)


def _batch(crop: Image) -> Array:
    return np.multiply(crop[None], np.float32(1 / 255), dtype=np.float32)


def completed(with_eyes: Array, above: Array) -> Landmarks:
    return Landmarks(np.vstack([with_eyes, above]))


class FaceMesh:
    def __init__(self, mesh_model: bytes, iris_model: bytes) -> None:
        self._mesh = LiteNet(mesh_model)
        self._iris = LiteNet(iris_model)

    def __call__(self, image: Image, face: Face) -> Landmarks | None:
        return self._completed(image, self.skin_in(image, face))

    def follow(self, image: Image, previous: Landmarks) -> Landmarks | None:
        return self._completed(image, self.skin_after(image, previous))

    def best_near(self, image: Image, start: Landmarks) -> tuple[Landmarks, float]:
        """Skin and irises of whatever is at about ``start``, and the network's logit that this is a face at all."""
        fit = self._followed(image, start)
        return Landmarks(self.eyes(image, fit.mesh)), fit.presence

    def _completed(self, image: Image, skin: Landmarks | None) -> Landmarks | None:
        return skin and completed(self.eyes(image, skin), hairline(image, skin))

    def skin_in(self, image: Image, face: Face, previous: Landmarks | None = None) -> Landmarks | None:
        """The face's skin points, or None unless the network sees a face there that agrees with the detector's box.

        ``previous``, the mesh a frame earlier, gives a better and cheaper start than the box.
        """
        size = longer_side(face.box)
        if size < _SMALLEST_FACE_PX:
            return None
        best = previous and self._followed(image, previous)
        if best and (best.presence <= _PRESENT or not _agrees(best, face)):
            best = None
        # A detector can be right about the box and wrong about which way is up. Small faces are not worth
        # The other rotations: a mesh found only there is more often false than true.
        for rotation in (0, 2, 1, 3) if size >= 2 * _SMALLEST_FACE_PX else (0,):
            if best and best.presence >= (_CERTAIN / 2 if previous else _CERTAIN):
                break
            fit = self._pass(image, centre(face.box), 1.4 * size, face.roll_rad + rotation * math.pi / 2)
            if fit.presence > -_CERTAIN:
                fit = self._followed(image, fit.mesh)
            needed = max(best.presence if best else _PRESENT, _CERTAIN / 2 if rotation else _PRESENT)
            if fit.presence > needed and _agrees(fit, face):
                best = fit
        return best and best.mesh

    def skin_after(self, image: Image, previous: Landmarks) -> Landmarks | None:
        """The skin points of a face that no detector sees just now, if the network is certain of it."""
        fit = self._followed(image, previous)
        return fit.mesh if fit.presence >= _CERTAIN else None

    def _followed(self, image: Image, mesh: Landmarks) -> _Fit:
        """Refit until the mesh stays put. A start that is turned or off centre takes several passes."""
        for _ in range(_MOST_PASSES):
            fit = self._refit(image, mesh)
            moved = np.abs(fit.mesh.skin - mesh.skin).T[:2].mean()
            if fit.presence < -_CERTAIN / 2 or moved < max(_SETTLED * mesh.size, _SETTLED_PX):
                break
            mesh = fit.mesh
        return fit

    def _pass(self, image: Image, middle: Array, side: float, roll_rad: float) -> _Fit:
        view = window(middle, side, roll_rad, _MESH_PX)
        points, presence = self._mesh(_batch(resample(image, view, _MESH_PX)))
        return _Fit(Landmarks(points.reshape(MESH_POINTS, 3)).moved(view), float(presence.item()))

    def _refit(self, image: Image, mesh: Landmarks) -> _Fit:
        """Another pass, framed as the network was trained: on the mesh itself."""
        rotation = rotation_matrix(mesh.roll_rad)
        upright = bounds(mesh.skin[:, :2] @ rotation)
        return self._pass(image, rotation @ centre(upright), 1.5 * float(extent(upright).max()), mesh.roll_rad)

    def eyes(self, image: Image, mesh: Landmarks) -> Array:
        """The skin points with truer lids, and then the irises."""
        points = np.vstack([mesh.skin, np.zeros((10, 3), np.float32)])
        for lids, iris, first, second, mirrored in _EYES:
            start, end = mesh.at(first), mesh.at(second)
            # The eye's true width, not its width on screen, which a turned head shortens.
            view = window((start + end)[:2] / 2, 2.3 * float(np.linalg.norm(end - start)), mesh.roll_rad, _EYE_PX)
            if mirrored:  # the network knows right eyes only
                view = np.column_stack([-view[:, 0], view[:, 1], view[:, 2] + view[:, 0] * (_EYE_PX[0] - 1)])
            contour, disc = self._iris(_batch(resample(image, view, _EYE_PX)))
            points[lids.indices, :2] = transform(view, contour.reshape(-1, 3)[_LID_ORDER])
            points[iris.indices, :2] = transform(view, disc.reshape(5, 3))
            points[iris.indices, 2] = points[lids.indices, 2].mean()
        return points
