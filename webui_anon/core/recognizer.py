"""What any face recognizer offers."""

from typing import Protocol

import numpy as np

from webui_anon.core.arrays import Array, Image
from webui_anon.core.landmarks import Landmarks


class Recognizer(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def by_cosine(self) -> bool:
        """Whether its distance is the cosine distance, or else the Euclidean one."""

    @property
    def fixed_threshold(self) -> float:
        """The distance below which its makers call two faces one person."""

    def __call__(self, image: Image, landmarks: Landmarks) -> Array: ...


def distances(a: Array, b: Array, *, by_cosine: bool = False) -> Array:
    """From each of (N, D) embeddings to each of (M, D), as (N, M)."""
    a, b = np.asarray(a, float), np.asarray(b, float)
    products, a_squares, b_squares = a @ b.T, (a * a).sum(1)[:, None], (b * b).sum(1)
    if by_cosine:
        return (1 - products / np.sqrt(a_squares * b_squares).clip(1e-12)).clip(0)
    return np.sqrt((a_squares + b_squares - 2 * products).clip(0))


def distance(a: Array, b: Array, *, by_cosine: bool = False) -> float:
    return round(float(distances(a[None], b[None], by_cosine=by_cosine)[0, 0]), 6)
