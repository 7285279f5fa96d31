"""Colour as logarithms, in which light adds to a surface and a shadow keeps its tint."""

import cv2
import numpy as np

from webui_anon.core.arrays import Array, Image
from webui_anon.core.geometry import smoothstep

LUMA = np.array([0.3, 0.59, 0.11], np.float32)
_BLACK = 12  # keeps the logarithm from magnifying noise in shadows
_LOG = np.log(np.arange(256, dtype=np.float32) + _BLACK)


def to_log(image: Image) -> Array:
    return cv2.LUT(image, _LOG)


def from_log(values: Array) -> Array:
    """Back to grey levels, as float32 that is not yet held to 0..255."""
    return np.asarray(cv2.exp(values) - _BLACK)


def to_bytes(values: Array) -> Image:
    return cv2.convertScaleAbs(np.maximum(values, 0))


def brightness(colours: Array) -> Array:
    return np.asarray(colours @ LUMA)


def skin_likeness(colours: Array, skin: Array) -> Array:
    """1 where log colours could be the given skin in other light, falling to 0 for hair, cloth and walls."""
    difference = colours - skin
    level = brightness(difference)
    tint = np.hypot(difference[..., 0] - level, difference[..., 2] - level)
    unlike = np.hypot(level / np.where(level < 0, np.float32(0.5), np.float32(0.7)), tint / 0.22)
    return smoothstep((1.25 - unlike) / 0.65)
