"""PDID-O and PDID-M: projections onto a hypersphere."""

import math
from dataclasses import dataclass

import numpy as np

from webui_anon.core.arrays import Array
from webui_anon.methods.chriskos.mean_face import MeanFace

_PAPER_RADIUS, _PAPER_PIXELS = 2, 30 * 40  # PDID-M on Yale B


def norm(face: Array) -> float:
    """Of (H, W, C), averaged over channels, so that a radius means the same in grey and in colour."""
    return max(float(np.linalg.norm(face)) / math.sqrt(face.shape[2]), 1e-12)


@dataclass(frozen=True)
class Projection:
    about_mean: bool
    """True for PDID-M, false for PDID-O."""
    mean_face: MeanFace
    radius: float | str | None
    """A number, "svdd", or None for the method's default."""

    def radius_at(self, shape: tuple[int, ...]) -> float:
        """A distance grows with the root of the number of pixels, so only a radius given as a number stays put."""
        pixels = shape[0] * shape[1]
        if self.radius is None and self.about_mean:
            return _PAPER_RADIUS * math.sqrt(pixels / _PAPER_PIXELS)
        if self.radius is None or isinstance(self.radius, str):
            return self.mean_face.svdd_radius * math.sqrt(pixels / self.mean_face.mean[..., 0].size)
        return self.radius

    def __call__(self, face: Array) -> Array:
        """As in the paper, values may leave 0..1. They are clipped only when they become pixels."""
        mean, radius = self.mean_face.like(face), self.radius_at(face.shape)
        if self.about_mean:
            return radius * (face - mean) / norm(face - mean) + mean  # equation 21
        return (radius * face / norm(face) + mean) / 2  # equation 19
