"""Turn the WebUI's keyframes into textures on the mesh, and blend those by pose."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from webui_anon.core.arrays import Array, Image
from webui_anon.core.colour import to_log
from webui_anon.core.geometry import smoothstep
from webui_anon.core.landmarks import Landmarks
from webui_anon.synthesis.appearance import Surrogate
from webui_anon.synthesis.template import Template
from webui_anon.synthesis.warp import spread

_BLEND_DEG = 12


@dataclass(frozen=True, eq=False)
class KeyframeTexture:
    """A surrogate's whole texture, as the WebUI painted it at one pose."""

    direction: Array
    texture: Array


def direction_of(landmarks: Landmarks) -> Array:
    """Yaw and pitch in degrees."""
    return np.array(landmarks.pose[:2])


def lifted(
    template: Template, picture: Image, mesh: Landmarks, shading: Array, contrast: float, current: Array
) -> Array:
    """The texture that, with ``contrast`` and ``shading``, renders as the picture. The rest stays ``current``."""
    size = len(shading)
    texture, seen = template.unwrap(picture, mesh, size)
    current = cv2.resize(current, (size, size), interpolation=cv2.INTER_CUBIC)
    # Eyes and mouth are drawn anew in every frame, and at the outline the picture shows hair and background.
    clear = cv2.erode(template.surface(size).astype(np.float32), np.ones((size // 64,) * 2, np.uint8))
    weights = cv2.GaussianBlur(smoothstep(seen * 3 - 0.3).astype(np.float32), (0, 0), size / 100) * clear
    return np.asarray(current + spread((to_log(texture) - shading) / contrast - current, weights * (seen > 0)))


def blended(surrogate: Surrogate, keyframes: Sequence[KeyframeTexture], landmarks: Landmarks) -> Surrogate:
    """The surrogate with its keyframe textures blended for a pose. Weights change smoothly, so nothing pops between
    frames."""
    if not keyframes:
        return surrogate
    apart = ((np.array([keyframe.direction for keyframe in keyframes]) - direction_of(landmarks)) ** 2).sum(1)
    weights = np.exp((apart.min() - apart) / (2 * _BLEND_DEG**2))
    texture = np.zeros_like(keyframes[0].texture)
    for keyframe, weight in zip(keyframes, weights / weights.sum(), strict=True):
        cv2.scaleAdd(keyframe.texture, float(weight), texture, texture)
    return replace(surrogate, texture=texture)
