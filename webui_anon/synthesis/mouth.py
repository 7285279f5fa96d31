"""The inside of the mouth: the one place where real pixels pass.

They pass so that teeth, tongue and a dummy stay apart, at a resolution too low to show a tooth.
"""

import cv2
import numpy as np

from webui_anon.core.arrays import Array, Image
from webui_anon.core.colour import brightness, to_log
from webui_anon.core.geometry import (
    Region,
    bounds,
    invert,
    origin,
    region_around,
    resample,
    resize,
    similarity,
    smoothstep,
    transform,
)
from webui_anon.core.landmarks import Landmarks, Part
from webui_anon.synthesis.warp import blend_into, coverage, in_colour

MOUTH_SAMPLES = (10, 20)
"""Across and down, over a square as wide as the mouth."""


def draw_mouth(face: Array, ring: Array, image: Image, real: Landmarks) -> None:
    """``ring`` is the inner lip line in the pixels of ``face``; ``real`` is the person's mesh in ``image``."""
    region = region_around(bounds(ring), 3, face.shape)
    if face[region].size == 0:
        return
    real_ring = real[Part.LIPS_INNER][:, :2]
    box = bounds(ring)
    side = max(float(box[2] - box[0]), float(box[3] - box[1]), 2)
    fine = 2 * MOUTH_SAMPLES[1]
    square = np.array([[side / fine, 0, (box[0] + box[2] - side) / 2], [0, side / fine, (box[1] + box[3] - side) / 2]])
    to_real = similarity(transform(invert(square), ring), real_ring)
    samples = resize(resample(image, to_real, (fine, fine)), MOUTH_SAMPLES)
    smooth = cv2.resize(samples, (fine, fine), interpolation=cv2.INTER_CUBIC)
    square[:, 2] -= origin(region)
    colours = cv2.warpAffine(smooth, square, face[region].shape[1::-1], borderMode=cv2.BORDER_REPLICATE)
    alpha = cv2.GaussianBlur(coverage(ring, region), (0, 0), max(0.012 * side, 0.4))
    blend_into(face, region, colours * _gaps_between_teeth(colours, ring, region), alpha)
    face[region] *= in_colour(1 - 0.6 * alpha * (1 - alpha))  # the lips' own shadow


def _gaps_between_teeth(colours: Image, ring: Array, region: Region) -> Array:
    """Even, invented gaps wherever the mouth is as pale as teeth, as a factor to darken by."""
    logs = to_log(colours)
    level = brightness(logs)
    pale = smoothstep((0.38 - (logs[..., 0] - logs[..., 1])) / 0.15) * smoothstep((level - level.max() + 0.45) / 0.3)
    x = np.arange(region[1].start, region[1].stop, dtype=np.float32)
    across = np.interp(x, np.sort(ring[[0, 15, 10], 0]), [-1, 0, 1])
    gaps = np.cos(np.arcsin(0.9 * across) * 4.2 * np.pi).astype(np.float32) ** 16
    return in_colour(1 - 0.2 * pale * gaps)
