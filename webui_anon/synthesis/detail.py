"""Invented fine detail for close-ups: pores, the hairs of the brows, the lines of the lips, and grain."""

from functools import cache

import cv2
import numpy as np

from webui_anon.core.arrays import Array, Image
from webui_anon.core.colour import brightness
from webui_anon.core.landmarks import Part
from webui_anon.synthesis.template import Template


def _noise(random: np.random.Generator, size: int, across: float, down: float) -> Array:
    noise = cv2.GaussianBlur(random.standard_normal((size, size), np.float32), (0, 0), across, sigmaY=down)
    return noise / noise.std()


def with_fine_detail(texture: Array, template: Template, seed: int, roughness: float) -> Array:
    """The texture at twice its size. ``roughness`` is near 0 for an infant's skin and 1 for an old person's."""
    size, random = 2 * len(texture), np.random.default_rng(seed)
    texture = cv2.resize(texture, (size, size), interpolation=cv2.INTER_CUBIC)
    level = brightness(texture)

    def within(*parts: Part, grow: float) -> Array:
        inside = np.any([template.area(part, size, grow) for part in parts], 0)
        return cv2.GaussianBlur(inside.astype(np.float32), (0, 0), size / 120)

    # Brow hairs rise outwards, and show where the brow is darker than the skin around it.
    shear = np.array([[1, 0, 0], [0.45, 1, 0]])
    hairs = cv2.warpAffine(_noise(random, size, 3.5, 0.5), shear, (size, size), borderMode=cv2.BORDER_REFLECT)
    hairs[:, size // 2 :] = hairs[:, : size // 2][:, ::-1].copy()
    darkness = (cv2.GaussianBlur(level, (0, 0), size / 25) - level).clip(0, 0.3)
    detail = 0.75 * hairs * darkness * within(Part.LEFT_BROW, Part.RIGHT_BROW, grow=0.02)
    detail += 0.025 * _noise(random, size, 0.6, 3) * within(Part.LIPS_OUTER, grow=-0.005)
    detail += (0.005 + 0.011 * roughness) * (_noise(random, size, 0.6, 0.6) + 0.6 * _noise(random, size, 2, 2))
    flush = 0.006 * _noise(random, size, 7, 7)[..., None] * np.array([1, -0.6, -0.4], np.float32)
    return texture + flush + (detail + 0.8 * (level - cv2.GaussianBlur(level, (0, 0), 2)))[..., None]


@cache
def _grain() -> Array:
    return _noise(np.random.default_rng(0), 256, 0.6, 0.6)


def with_grain(drawn: Image, strength: float, anchor: Array) -> Image:
    """Add the picture's grain. It moves with the face, so that it does not flicker."""
    height, width = drawn.shape[:2]
    x, y = -np.round(anchor).astype(int) % 256
    tile = cv2.convertScaleAbs(_grain(), alpha=strength, beta=128)
    grain = np.tile(tile, ((y + height) // 256 + 1, (x + width) // 256 + 1))[y : y + height, x : x + width]
    return cv2.addWeighted(drawn, 1, cv2.cvtColor(grain, cv2.COLOR_GRAY2RGB), 1, -128)
