"""SVD-DID and SVD-SDID."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from webui_anon.core.arrays import Array


@dataclass(frozen=True)
class SvdDid:
    """With ``gamma`` below 1 this is SVD-SDID."""

    steps: frozenset[str]
    zeroed: int
    filter_radius: int
    sobel: float
    alpha: float
    luminosity: float
    gamma: float = 1

    @cached_property
    def _kernels(self) -> list[Array]:
        y, x = np.ogrid[-self.filter_radius : self.filter_radius + 1, -self.filter_radius : self.filter_radius + 1]
        disc = (x * x + y * y <= self.filter_radius**2).astype(float)
        kernels = {"ca": disc / disc.sum(), "msf": self.sobel * np.outer([1, 0, -1], [1, 2, 1])}  # equation 4
        return [kernel for step, kernel in kernels.items() if step in self.steps]

    def _filtered(self, vectors: Array) -> Array:
        for kernel in self._kernels:
            response = cv2.filter2D(vectors, -1, kernel, borderType=cv2.BORDER_CONSTANT)
            vectors = (self.alpha * response + vectors) / (1 + self.alpha)  # equations 2 and 3
        return vectors

    def plane(self, values: Array) -> Array:
        """One (H, W) channel."""
        u, singular, vt = np.linalg.svd(values, full_matrices=False)
        # The filters mix neighbouring vectors, whose signs are arbitrary: make each one's largest entry positive.
        signs = np.sign(u[np.abs(u).argmax(0), np.arange(u.shape[1])])
        if "cz" in self.steps:
            singular[: self.zeroed] = 0
        u, v = self._filtered(u * signs), self._filtered(np.ascontiguousarray(vt.T * signs))
        u = self.gamma * u + (1 - self.gamma) * u.mean()  # equation 8, on the filtered U as the text has it
        return np.clip((u * singular) @ v.T + self.luminosity / 255, 0, 1)  # equations 5 and 9

    def __call__(self, face: Array) -> Array:
        """(H, W, C), each channel on its own."""
        return np.dstack([self.plane(face[..., channel]) for channel in range(face.shape[2])])
