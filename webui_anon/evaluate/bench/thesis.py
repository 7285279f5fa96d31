"""The formulas of chapter 4 of the thesis (Hadera 2024)."""

import numpy as np

from webui_anon.core.arrays import Array
from webui_anon.core.geometry import centre
from webui_anon.core.landmarks import Landmarks

_TO_THESIS_AXES = np.array([[0, 0, -1], [1, 0, 0], [0, -1, 0]])
"""Its x points to the camera, y to the left side of a frontal face, and z up."""


def mapped(originals: Array, anonymized: Array) -> list[int | None]:
    """Each anonymized box goes to the original with the nearest centre.

    Per original: the index of its anonymized box if it got exactly one (correctly mapped), else None.
    """
    if not len(originals):
        return []
    nearest = np.linalg.norm(centre(anonymized)[:, None] - centre(originals), axis=2).argmin(1)
    claims = (np.flatnonzero(nearest == index) for index in range(len(originals)))
    return [int(claim[0]) if len(claim) == 1 else None for claim in claims]


def orientation(mesh: Landmarks) -> Array:
    """The head's axes as the columns of a rotation; the identity for an upright face that looks at the camera."""
    return _TO_THESIS_AXES @ mesh.axes.T @ _TO_THESIS_AXES.T


def orientation_difference(original: Array, anonymized: Array) -> Array:
    """The absolute Euler angles, in degrees about z, y and x (yaw, pitch, roll), of ``original @ anonymized.T``."""
    rotation = original @ anonymized.T
    angles = (
        np.arctan2(rotation[1, 0], rotation[0, 0]),
        np.arcsin(np.clip(rotation[2, 0], -1, 1)),
        np.arctan2(rotation[2, 1], rotation[2, 2]),
    )
    return np.abs(np.degrees(angles))


def artifact_ratio(artifacts: Array, inpainted: Array) -> float:
    """The area marked as artifacts over the area inpainted. It can pass 1."""
    return int(np.count_nonzero(artifacts)) / max(int(np.count_nonzero(inpainted)), 1)


def identity_variance(embeddings: Array) -> float:
    """The variance, in square radians, of the angles from (T, D) embeddings to their element-wise median."""
    units = embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)
    median = np.median(units, axis=0)
    return float(np.arccos(np.clip(units @ median / np.linalg.norm(median), -1, 1)).var())


def landmark_correlation(original: Array, anonymized: Array) -> float | None:
    """The correlation over time of each coordinate of (T, N, 2) landmarks, averaged. None if nothing moved."""
    a, b = (each.reshape(len(each), -1).astype(float) for each in (original, anonymized))
    a, b = a - a.mean(0), b - b.mean(0)
    moved = a.std(0) > 1e-6
    scale = np.sqrt((a * a).sum(0) * (b * b).sum(0)).clip(1e-12)
    return float(((a * b).sum(0) / scale)[moved].mean()) if moved.any() else None
