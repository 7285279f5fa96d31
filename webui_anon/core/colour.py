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
    levels: Array = np.exp(values)
    levels -= _BLACK
    return levels


def to_bytes(values: Array) -> Image:
    return cv2.addWeighted(values, 1, values, 0, 0, dtype=cv2.CV_8U)


def brightness(colours: Array) -> Array:
    return np.asarray((colours.reshape(-1, 3) @ LUMA).reshape(colours.shape[:-1]))


def skin_likeness(colours: Array, skin: Array) -> Array:
    """1 where log colours could be the given skin in other light, falling to 0 for hair, cloth and walls."""
    difference = colours - skin
    level = brightness(difference)
    tint = (difference[..., 0] - level) ** 2 + (difference[..., 2] - level) ** 2
    unlike = np.sqrt(np.maximum(level / 0.7, level / -0.5) ** 2 + tint / 0.22**2)
    return smoothstep((1.25 - unlike) / 0.65)
