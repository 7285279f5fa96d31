"""A surgical mask, or anything else that hides nose and mouth. It is drawn as a plain shape in its own colour."""

from functools import cache

import cv2
import numpy as np

from webui_anon.core.arrays import Array, Image
from webui_anon.core.colour import brightness, from_log, to_bytes, to_log
from webui_anon.core.geometry import fill_polygon, grown, hull_of, origin, rotation_matrix, smoothstep
from webui_anon.core.landmarks import Landmarks, Part
from webui_anon.core.mask import Mask
from webui_anon.synthesis.template import shipped_template
from webui_anon.synthesis.warp import blurred

# These limits are differences of log colour. They took three of 728 faces without a mask for masked: one behind a hand,
# one behind a shoulder, and a bearded one.
_LIP_REDNESS = 0.08  # over the skin around them, which nearly all lips exceed
_OTHER_COLOUR, _OTHER_TINT = 0.2, 0.1
_FEATURELESS, _FAINT = 0.19, 0.3  # the mouth's contrast, as a share of the eyes'
_LEAST_TEXELS = 6


@cache
def zones(size: int) -> tuple[Array, Array, Array, Array]:
    """Texels of: the skin around the eyes; eyes and brows; the lips; the skin around those."""
    template = shipped_template()
    y, x = (np.mgrid[:size, :size] + 0.5) / size
    middle = template.area(Part.OUTLINE, size, -0.05) & (np.abs(x - 0.5) < 0.28)
    eyes, lips = middle & (y > 0.15) & (y < 0.38), template.area(Part.LIPS_OUTER, size, 0.025)
    parts = Part.LEFT_EYE, Part.RIGHT_EYE, Part.LEFT_BROW, Part.RIGHT_BROW
    features = np.any([template.area(part, size, 0.025) for part in parts], 0)
    return eyes & ~features, eyes, lips, middle & (y > 0.55) & (y < 0.88) & ~lips


def measure_covering(logs: Array, seen: Array) -> tuple[bool, Array]:
    """From a face's texture in log colour: whether its mouth is hidden, and the colour of its lower half."""
    upper, eyes, lips, lower = (logs[zone & (seen > 0.15)] for zone in zones(len(logs)))
    if min(map(len, (upper, lips, lower))) < _LEAST_TEXELS:
        return False, logs.mean((0, 1))
    colour = np.median(lower, 0)
    reddest = np.sort(lips[:, 0] - lips[:, 1])[int(0.8 * len(lips))]
    if reddest - (colour[0] - colour[1]) > _LIP_REDNESS:
        return False, colour
    skin = np.median(upper, 0)
    paler, bluer = skin[0] - skin[1] - reddest, colour[2] - colour[1] - skin[2] + skin[1]
    mouth, usual = (np.ptp(np.percentile(brightness(zone), [5, 95])) for zone in (lips, eyes))
    tinted = np.hypot(max(paler, 0), max(bluer, 0) / 2) > _OTHER_TINT
    return bool(paler > _OTHER_COLOUR or mouth < (_FAINT if tinted else _FEATURELESS) * usual), colour


def outline_of_covering(landmarks: Landmarks) -> Array:
    return grown(hull_of(landmarks[Part.LOWER_FACE]), 0.02 * landmarks.size)


def with_covering(patch: Image, original: Image, landmarks: Landmarks, colour: Array, mask: Mask) -> Image:
    """``patch`` is the mask's region. Past the jaw, the shape runs on as far as the picture has its colour."""
    size, outline = landmarks.size, outline_of_covering(landmarks) - origin(mask.region)
    unlike = np.abs(blurred(to_log(original[mask.region]), 0.02 * size) - colour).max(2)
    reach = fill_polygon(grown(outline, 0.25 * size), patch.shape) / np.float32(255)
    y, x = np.indices(patch.shape[:2], np.float32)
    top = landmarks.at(Part.NOSE_BRIDGE)[:2] - origin(mask.region)
    across, down = np.moveaxis((np.dstack([x, y]) - top) @ rotation_matrix(landmarks.roll_rad) / size, 2, 0)
    onward = smoothstep((0.35 - unlike) / 0.15) * reach * (down > 0.13)
    alpha = blurred(np.maximum(fill_polygon(outline, patch.shape) / 255, onward).astype(np.float32), 0.008 * size + 0.4)
    pleats = 0.025 * np.sin((down + 0.25 * across**2) * 36) - 0.35 * across**2 + 0.03
    return cv2.blendLinear(to_bytes(from_log((colour + pleats[..., None]).astype(np.float32))), patch, alpha, 1 - alpha)
