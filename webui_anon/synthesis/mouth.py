"""The inside of the mouth, drawn as bands of colour from the upper lip to the lower.

Each band has the colour that most of the real mouth has at that height. So teeth, tongue and a dummy stay apart,
and nothing that lies to one side passes: no gap, crooked tooth or stud.
"""

import cv2
import numpy as np

from webui_anon.core.arrays import Array, Image
from webui_anon.core.colour import brightness, to_bytes, to_log
from webui_anon.core.geometry import bounds, region_around, smoothstep
from webui_anon.core.landmarks import Landmarks, Part
from webui_anon.synthesis.warp import blend_into, coverage, in_colour

_BANDS = 10
_COLUMNS = np.linspace(1.5, 8.5, 29)  # along a lip's eleven points, short of the corners
_LOWER_LIP, _UPPER_LIP = np.arange(11), -np.arange(11)


def _bands(image: Image, real: Landmarks) -> Array:
    """In profile, much of what lies between the mesh's lips is cheek or background, so there the darker part counts."""
    ring, rank = real[Part.LIPS_INNER][:, :2], np.interp(abs(real.pose.yaw), (25, 50), (0.5, 0.15))
    lips = (ring[lip].T for lip in (_UPPER_LIP, _LOWER_LIP))
    upper, lower = (np.column_stack([np.interp(_COLUMNS, range(11), axis) for axis in lip]) for lip in lips)
    down = (np.arange(_BANDS)[:, None, None] + 0.5) / _BANDS
    places = (upper + (lower - upper) * down).astype(np.float32)
    around = region_around(bounds(ring).clip(0, np.tile(image.shape[1::-1], 2) - 1), 2, image.shape)
    places -= np.array([around[1].start, around[0].start], np.float32)
    samples = cv2.remap(image[around], places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return np.sort(samples, 1)[:, int(rank * len(_COLUMNS)), None].astype(np.float32)


def draw_mouth(face: Array, ring: Array, image: Image, real: Landmarks) -> None:
    """``ring`` is the inner lip line in the upright pixels of ``face``; ``real`` is the person's mesh in ``image``."""
    box = bounds(ring)
    region, width = region_around(box, 3, face.shape), max(float(box[2] - box[0]), 2)
    if face[region].size == 0:
        return
    y, x = (np.arange(part.start, part.stop, dtype=np.float32) for part in region)
    top, bottom = (np.interp(x, np.sort(ring[lip, 0]), ring[lip, 1]) for lip in (_UPPER_LIP, _LOWER_LIP))
    band = ((y[:, None] - top) / np.maximum(bottom - top, 0.5) * _BANDS - 0.5).clip(0, _BANDS - 1).astype(np.float32)
    colours = cv2.remap(_bands(image, real), np.zeros_like(band), band, cv2.INTER_LINEAR)
    from_middle = np.interp(x, np.sort(ring[[0, 15, 10], 0]), [-1, 0, 1])
    shade = _gaps_between_teeth(to_bytes(colours), from_middle) * (1 - 0.55 * from_middle**4)
    alpha = cv2.GaussianBlur(coverage(ring, region), (0, 0), max(0.012 * width, 0.4))
    blend_into(face, region, colours * in_colour(shade), alpha)
    face[region] *= in_colour(1 - 0.6 * alpha * (1 - alpha))  # the lips' own shadow


def _gaps_between_teeth(colours: Image, from_middle: Array) -> Array:
    """Even, invented gaps wherever the mouth is as pale as teeth, as a factor to darken by."""
    logs = to_log(colours)
    level = brightness(logs)
    pale = smoothstep((0.38 - (logs[..., 0] - logs[..., 1])) / 0.15) * smoothstep((level - level.max() + 0.45) / 0.3)
    gaps = np.cos(np.arcsin(0.9 * from_middle) * 4.2 * np.pi).astype(np.float32) ** 16
    return np.asarray(1 - 0.2 * pale * gaps)
