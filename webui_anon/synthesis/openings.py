"""Eyes and the inside of the mouth, drawn into a rendered face in place.

Eyes are wholly synthetic: only where the lids and pupils are comes from the person. The inside of the mouth
is the one place where real pixels pass, so that teeth, tongue and a dummy stay apart, and it passes at a
resolution too low to show a tooth.
"""

import cv2
import numpy as np

from webui_anon.core.arrays import Array, Image
from webui_anon.core.colour import brightness, to_log
from webui_anon.core.geometry import (
    Region,
    bounds,
    fill_polygon,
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
from webui_anon.synthesis.lighting import colourfulness, skin_colour

MOUTH_SAMPLES = (10, 20)
"""Across and down, over a square as wide as the mouth."""
_SUPERSAMPLE = 4
_IRIS_RADIUS = 0.215  # of the eye's width
_WELL_LIT_SKIN = 185
_CORNER_SHADE = np.array([0.22, 0.38, 0.38], np.float32)
_SCLERA = np.array([1.0, 0.95, 0.93], np.float32)


def _rounded(ring: Array) -> Array:
    """A ring with twice the points, on a smooth curve through the given ones, its two corners kept sharp."""
    before, after = np.roll(ring, 1, 0), np.roll(ring, -1, 0)
    between = (9 * (ring + after) - before - np.roll(ring, -2, 0)) / 16
    at_corners = [0, len(ring) // 2 - 1, len(ring) // 2, -1]
    between[at_corners] = (ring + after)[at_corners] / 2
    return np.stack([ring, between], 1).reshape(-1, 2)


def _coverage(ring: Array, region: Region) -> Array:
    """How much of each pixel of a region is inside a ring. A ring with no height covers next to nothing."""
    height, width = (part.stop - part.start for part in region)
    fine = (_rounded(ring[:, :2]) - origin(region) + 0.5) * _SUPERSAMPLE - 0.5
    filled = fill_polygon(fine, (height * _SUPERSAMPLE, width * _SUPERSAMPLE))
    return resize(filled, (width, height)).astype(np.float32) / 255


def _blend(face: Array, region: Region, colours: Array, alpha: Array) -> None:
    face[region] += (colours - face[region]) * alpha[..., None]


def draw_eye(face: Array, ring: Array, pupil: Array, iris_colour: Array, skin: Array, light: Array) -> None:
    """``face`` is upright float32 RGB; ``ring`` (16, 3) and ``pupil`` are in its pixels; ``skin`` is RGB nearby."""
    width = float(np.linalg.norm(ring[0] - ring[8]))
    region = region_around(bounds(ring), 0.15 * width, face.shape)
    if width < 2 or face[region].size == 0:
        return
    y, x = (axis.astype(np.float32) for axis in np.ogrid[region])
    lid = _rounded(ring[:, :2])[16:]
    lid = lid[np.argsort(lid[:, 0])]
    below_lid = (y - np.interp(x, lid[:, 0], lid[:, 1]).astype(np.float32)) / width
    on_screen = max(float(np.ptp(ring[:, 0])), 1)
    from_middle = np.abs(x - ring[[0, 8], 0].mean()) / (on_screen / 2)

    # Dark skin does not mean a dark eyeball, so the exposure is taken as only partly known from the skin.
    level = float(brightness(skin))
    exposure = min(level / _WELL_LIT_SKIN * (1 + 0.55 * float(smoothstep(np.array((150 - level) / 90)))), 1.25)
    tint = np.exp(0.3 * (skin_colour(light) - light[0]))
    sclera = _SCLERA * tint * (_WELL_LIT_SKIN * 0.98)
    colours = sclera * (1 - smoothstep((from_middle - 0.35) / 0.75)[..., None] * _CORNER_SHADE)

    radius = _IRIS_RADIUS * width
    dx, dy = (x - pupil[0]) / (radius * max(on_screen / width, 0.5)), (y - pupil[1]) / radius
    distance = np.hypot(dx, dy)
    soft = max(1.2 / radius, 0.14)
    iris = iris_colour * ((1.15 + 0.3 * dy) * (1 - 0.55 * smoothstep((distance - 0.65) / 0.35)))[..., None]
    iris += (10 - iris) * smoothstep((0.42 - distance) / soft + 0.5)[..., None]
    colours = colours + (iris - colours) * smoothstep((1 - distance) / soft + 0.5)[..., None]
    colours *= (0.42 + 0.58 * smoothstep(below_lid / 0.2))[..., None]
    towards_light = float(np.clip(light[1], -0.3, 0.3))
    colours += (120 * np.exp(-((dx - towards_light) ** 2 + (dy + 0.3) ** 2) / 0.03))[..., None]
    grey = brightness(colours)[..., None]
    colours = (grey + (colours - grey) * colourfulness(light)) * exposure

    alpha = cv2.GaussianBlur(_coverage(ring, region), (0, 0), max(0.018 * width, 0.4))
    _blend(face, region, colours, alpha)
    lashes = np.exp(-(((below_lid + 0.01) / max(0.04, 0.7 / width)) ** 2)) * smoothstep((1.08 - from_middle) / 0.35)
    face[region] *= 1 - 0.55 * lashes[..., None]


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
    alpha = cv2.GaussianBlur(_coverage(ring, region), (0, 0), max(0.012 * side, 0.4))
    _blend(face, region, colours * _gaps_between_teeth(colours, ring, region), alpha)
    face[region] *= 1 - 0.9 * (alpha * (1 - alpha))[..., None]  # the lips' own shadow


def _gaps_between_teeth(colours: Image, ring: Array, region: Region) -> Array:
    """Even, invented gaps wherever the mouth is as pale as teeth, as a factor to darken by."""
    logs = to_log(colours)
    level = brightness(logs)
    pale = smoothstep((0.38 - (logs[..., 0] - logs[..., 1])) / 0.15) * smoothstep((level - level.max() + 0.45) / 0.3)
    x = np.arange(region[1].start, region[1].stop, dtype=np.float32)
    across = np.interp(x, np.sort(ring[[0, 15, 10], 0]), [-1, 0, 1])
    gaps = np.cos(np.arcsin(0.9 * across) * 4.2 * np.pi).astype(np.float32) ** 16
    return np.asarray(1 - 0.2 * (pale * gaps)[..., None])
