"""Rotate and mirror stored samples as a player does."""

from dataclasses import dataclass

import cv2

from webui_anon.core.arrays import Array


@dataclass(frozen=True)
class Orientation:
    """Swap the axes, then step through rows and columns."""

    swap: bool = False
    rows: int = 1
    columns: int = 1

    def __call__(self, samples: Array) -> Array:
        samples = cv2.transpose(samples) if self.swap else samples
        flip = {(-1, 1): 0, (1, -1): 1, (-1, -1): -1}.get((self.rows, self.columns))
        return samples if flip is None else cv2.flip(samples, flip)
