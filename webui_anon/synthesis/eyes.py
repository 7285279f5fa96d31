"""Wholly synthetic eyes. Only where the lids and pupils are comes from the person."""

from collections.abc import Sequence

import cv2
import numpy as np

from webui_anon.core.arrays import Array
from webui_anon.core.colour import LUMA, brightness
from webui_anon.core.expression import Expression
from webui_anon.core.geometry import bounds, region_around, smoothstep
from webui_anon.synthesis.appearance import Surrogate
from webui_anon.synthesis.lighting import CONTRAST, colourfulness, skin_colour
from webui_anon.synthesis.warp import blend_into, coverage, in_colour, rounded

_WELL_LIT_SKIN = 185
_SCLERA = np.array([0.96, 0.91, 0.89], np.float32) * _WELL_LIT_SKIN
_CORNER_SHADE = np.array([0.22, 0.38, 0.38], np.float32)
_SHUT, _AJAR, _USUAL_OPENING = 0.12, 0.2, 0.34
_OPPOSITE = -np.arange(16)
_LOWER_LID = np.arange(16)[:, None] <= 8


def unshrunk(ring: Array, pupil: Array, glance: Array, trim: Array) -> tuple[Array, Array]:
    """The lids (16, 3) and the pupil to draw, so that the drawn eye measures as the real one did.

    The iris network reports every eye as nearer the average than it is: a shut eye as ajar, and a glance as smaller.
    The gains that undo this were fitted by drawing eyes and measuring them again. ``glance`` is the sideways shift that
    both pupils share, so that no gain makes the eyes cross.
    """
    opposite = ring[_OPPOSITE]
    width, height = ring[8] - ring[0], ring[4] - ring[12]
    opening = max(float(np.linalg.norm(height) / np.linalg.norm(width)), 1e-6)
    wanted = (opening + trim[0] + 0.42 * (opening - _USUAL_OPENING)) * smoothstep(
        np.array((opening - _SHUT) / (_AJAR - _SHUT))
    )
    meeting = opposite + np.where(_LOWER_LID, 0.6, 0.4) * (ring - opposite)  # the upper lid moves more
    lids = meeting + (ring - meeting) * (wanted / opening)

    offset = (pupil - (ring[4] + ring[12]) / 2)[:2]
    along, down = np.linalg.lstsq(np.column_stack([width[:2], height[:2]]), offset, rcond=1e-3)[0]
    drop = 2.4 * np.clip(down + 0.06, -0.4, 0.4) + 0.075 - 1.2 * (opening - 0.32) + trim[2]
    return lids, (lids[4] + lids[12]) / 2 + (along + trim[1]) * width + 0.35 * glance + drop * (lids[4] - lids[12])


def eye_trim(wanted: Sequence[Expression], drawn: Sequence[Expression]) -> Array:
    """A correction that makes one surrogate's eyes measure as the real ones do, whatever its lids and lashes suggest.

    It is one small, bounded change for the whole clip, so it can neither flicker nor move a gaze far.
    """
    eyes = np.mean([a.eyes - b.eyes for a, b in zip(wanted, drawn, strict=True)], 0)[::-1].clip(-0.07, 0.07)
    leftwards, down = np.mean([a.gaze - b.gaze for a, b in zip(wanted, drawn, strict=True)], 0)
    along = np.clip(0.5 * leftwards, -0.04, 0.04) * np.array([1, -1])  # each eye's width runs from its outer corner
    return np.column_stack([eyes, along, np.full(2, np.clip(1.6 * down, -0.22, 0.22))])


def draw_eye(face: Array, ring: Array, pupil: Array, surrogate: Surrogate, skin: Array, light: Array) -> None:
    """``face`` is upright float32 RGB; ``ring`` (16, 3) and ``pupil`` are in its pixels; ``skin`` is RGB nearby."""
    width = float(np.linalg.norm(ring[0] - ring[8]))
    on_screen = float(np.ptp(ring[:, 0]))
    region = region_around(bounds(ring), 0.15 * width, face.shape)
    if on_screen < max(0.35 * width, 2) or face[region].size == 0:
        return  # the far eye of a profile
    y, x = (np.arange(part.start, part.stop, dtype=np.float32) for part in region)
    y = y[:, None]

    def below(lid: Array) -> Array:
        """How far each pixel lies below a lid, in eye widths."""
        lid = lid[np.argsort(lid[:, 0])]
        return (y - np.interp(x, lid[:, 0], lid[:, 1]).astype(np.float32)) / width

    outline = rounded(ring[:, :2])
    below_lid = below(outline[16:])
    from_middle = np.abs(x - float(ring[[0, 8], 0].mean())) / (on_screen / 2)

    # Colour is the first axis here, where NumPy broadcasts fastest.
    sclera = _SCLERA * np.exp(0.4 * (skin_colour(light) - light[0]))
    colours = sclera[:, None, None] * (1 - smoothstep((from_middle - 0.3) / 0.8) * _CORNER_SHADE[:, None, None])
    radius = surrogate.iris_radius * width
    dx, dy = (x - float(pupil[0])) / (radius * max(on_screen / width, 0.5)), (y - float(pupil[1])) / radius
    distance, soft = np.sqrt(dx**2 + dy**2), max(1.2 / radius, 0.14)
    iris = surrogate.iris[:, None, None] * ((1.15 + 0.3 * dy) * (1 - 0.55 * smoothstep((distance - 0.65) / 0.35)))
    iris += (14 - iris) * smoothstep((0.42 - distance) / soft + 0.5)
    colours = colours + (iris - colours) * smoothstep((1 - distance) / soft + 0.5)
    colours *= 0.48 + 0.52 * smoothstep(below_lid / 0.2)
    towards_light = min(max(float(light[1]), -0.3), 0.3)
    colours += 100 * np.exp(np.maximum(((dx - towards_light) ** 2 + (dy + 0.3) ** 2) / -0.03, -20))

    # Dark skin does not mean a dark eyeball, so the exposure is taken as only partly known from the skin.
    level, contrast = float(brightness(skin)), min(float(light[CONTRAST]), 1)
    exposure = min(level / _WELL_LIT_SKIN * (1 + 0.4 * float(smoothstep(np.array((150 - level) / 90)))), 1.25)
    vivid, haze = colourfulness(light), 0.5 * (1 - contrast)  # haze lifts the iris too
    mixing = (vivid * np.eye(3) + (1 - vivid) * LUMA) * exposure * (1 - haze)
    colours = cv2.transform(cv2.merge(list(colours)), np.column_stack([mixing, skin * haze]))

    blend_into(face, region, colours, cv2.GaussianBlur(coverage(ring, region), (0, 0), max(0.018 * width, 0.4)))
    # Lashes line both lids, and the lid that the iris is nearer to looks the darker.
    nearer_lower = 0.7 * float(
        np.clip((pupil[1] - ring[[4, 12], 1].mean()) / max(ring[4, 1] - ring[12, 1], 1), -0.6, 0.6)
    )
    gaps = np.array([below_lid + 0.01, below(outline[:17])]) / max(0.04, 0.7 / width)
    upper, lower = np.exp(-np.minimum(gaps**2, 20))
    lashes = ((0.5 - nearer_lower) * upper + max(0.15 + nearer_lower, 0) * lower) * smoothstep(
        (1.08 - from_middle) / 0.35
    )
    face[region] *= in_colour(1 - contrast * lashes)
