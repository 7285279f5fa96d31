"""Lift painted pictures of a surrogate back onto the mesh, and blend them by pose."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from webui_anon.core.arrays import Array, Image
from webui_anon.core.colour import to_log
from webui_anon.core.geometry import smoothstep
from webui_anon.core.landmarks import Landmarks
from webui_anon.synthesis.appearance import Look
from webui_anon.synthesis.template import Template
from webui_anon.synthesis.warp import spread

_BLEND_DEG = 12


@dataclass(frozen=True, eq=False)
class View:
    """A look's whole texture, as painted at one pose."""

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


def blended(look: Look, views: Sequence[View], landmarks: Landmarks) -> Look:
    """The look at a pose. Weights change smoothly with the pose, so nothing pops between frames."""
    if not views:
        return look
    apart = ((np.array([view.direction for view in views]) - direction_of(landmarks)) ** 2).sum(1)
    weights = np.exp((apart.min() - apart) / (2 * _BLEND_DEG**2))
    texture = np.zeros_like(views[0].texture)
    for view, weight in zip(views, weights / weights.sum(), strict=True):
        cv2.scaleAdd(view.texture, float(weight), texture, texture)
    return replace(look, texture=texture)
