"""The outline that holds a whole face. Margins were set with tests/benchmarks/masks.py."""

from typing import Literal

import numpy as np

from webui_anon.core.arrays import Array
from webui_anon.core.faces import Face
from webui_anon.core.geometry import (
    bounds,
    centre,
    circle,
    corners,
    extent,
    grown,
    hull_of,
    longer_side,
    rotation_matrix,
)
from webui_anon.core.landmarks import Landmarks, Part
from webui_anon.core.mask import Mask

MaskShape = Literal["hull", "box", "ellipse", "plain-hull"]

# As shares of the face's size.
_MARGIN = 0.03
_FEATHER = 0.05
_ROUNDING = 0.1
_CHEEK = 0.16  # the mesh stops in front of the ears
_PROFILE = 0.09  # the mesh reads a profile as less turned than it is, which shortens the nose

_CIRCLE = circle(32)


def _grown_hull(landmarks: Landmarks, box: Array) -> Array:
    """The mesh's hull, with margins. Those along the head's depth axis show only on a turned head, where the mesh falls
    short."""
    across, _, inward = landmarks.axes
    size, outline = landmarks.size, landmarks[Part.OUTLINE]
    aside = ((outline - outline.mean(0)) @ across)[:, None]
    cheeks = outline + _CHEEK * np.abs(2.2 * aside) * inward - 0.1 * aside * across
    front = landmarks.skin - size * _PROFILE * inward
    # The detector's ellipse still holds a chin or a cheek where the mesh has slipped.
    seen = centre(box) + _CIRCLE * extent(box) / 2 * 0.94
    hull = hull_of(
        np.vstack(
            [np.vstack([landmarks.skin, landmarks.named.skin, landmarks[Part.HAIRLINE], cheeks, front])[:, :2], seen]
        )
    )
    return grown(hull, max(_MARGIN * size, 1.5))


def _patch(box: Array) -> Array:
    """The box, widened by a twentieth on each side, with rounded corners that still hold the box's own."""
    radius = _ROUNDING * float(extent(box).min())
    return grown(corners(box + radius / 2 * np.array([1, 1, -1, -1])), radius + 0.7)


def outline_of(face: Face) -> Array:
    """The convex polygon that holds the face: from its mesh or, without one, around its whole box."""
    polygon = _grown_hull(face.landmarks, face.box) if face.landmarks else _patch(face.box)
    return polygon if face.also_covers is None else hull_of(np.vstack([polygon, face.also_covers]))


def mask_of(face: Face, shape: MaskShape, frame_shape: tuple[int, ...]) -> Mask:
    """Every shape holds the face's whole outline, but for the thesis's plain hull, which ends at the landmarks."""
    if face.drawn:
        return Mask(corners(np.concatenate([np.floor(face.box[:2]), np.ceil(face.box[2:])])), 0, frame_shape)
    if shape == "plain-hull" and face.landmarks:
        return Mask(hull_of(face.landmarks.named.skin), 2, frame_shape)
    polygon = outline_of(face)
    if shape == "box":
        polygon = corners(bounds(np.vstack([polygon, corners(face.box)])))
    elif shape == "ellipse":
        rotation = rotation_matrix(face.landmarks.roll_rad if face.landmarks else 0)
        upright = bounds(polygon @ rotation)
        radii = extent(upright) / 2
        reach = np.linalg.norm((polygon @ rotation - centre(upright)) / radii, axis=1).max()
        polygon = (centre(upright) + _CIRCLE * radii * reach * 1.01) @ rotation.T
    size = face.landmarks.size if face.landmarks else longer_side(face.box)
    return Mask(polygon.astype(np.float32), max(_FEATHER * size, 2), frame_shape)
