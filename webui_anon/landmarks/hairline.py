"""Find where the forehead ends. The mesh stops well below that, above all on infants."""

import cv2
import numpy as np

from webui_anon.core.arrays import Array, Image
from webui_anon.core.colour import skin_likeness, to_log
from webui_anon.core.geometry import invert, resample, transform, window
from webui_anon.core.landmarks import Landmarks, Part

_LOWEST, _HIGHEST = 0.05, 0.22  # above the mesh, as shares of the face's size
_CROP_PX = (96, 96)


def carried_hairline(previous: Landmarks, mesh: Landmarks) -> Array:
    """The hairline of a frame earlier, on this frame's mesh."""
    return np.asarray(mesh[Part.CROWN] + previous[Part.HAIRLINE] - previous[Part.CROWN])


def hairline(image: Image, mesh: Landmarks) -> Array:
    """One (x, y, z) above each point of ``Part.CROWN``.

    Each lies at the highest skin on its way up, not at the first thing that is not skin, so that a mark or
    a strand of hair never leaves the skin above it bare.
    """
    _, down, inward = mesh.axes
    crown = mesh[Part.CROWN]
    view = window(mesh.at(Part.NOSE_BRIDGE)[:2], 1.5 * mesh.size, mesh.roll_rad, _CROP_PX)
    colours = cv2.GaussianBlur(to_log(resample(image, view, _CROP_PX)), (0, 0), 0.7)

    def sample(points: Array) -> Array:
        where = transform(invert(view), points).astype(np.float32)
        return cv2.remap(colours, where, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    arch = np.sin(np.linspace(0.2, 0.8, len(crown)) * np.pi)[:, None]  # lower at the temples
    ways = arch * mesh.size * (0.4 * inward - down)
    heights = np.linspace(-0.06, _HIGHEST, 20)
    along = sample(crown[:, None] + heights[:, None] * ways[:, None])
    # Each path upwards is compared with the middle of the face, and with its own start if that is skin in other light.
    skin = np.median(sample(mesh[Part.BARE_SKIN][None]), axis=1)
    start = along[:, :1]
    like = np.maximum(skin_likeness(along, skin), skin_likeness(along, start) * skin_likeness(start, skin) ** 0.3)
    # A wall can be as pale as skin, so a long run of hair ends the path. Soft thresholds keep video steady.
    unlike = cv2.blur(1 - like, (5, 1), anchor=(4, 0), borderType=cv2.BORDER_REPLICATE)
    like *= np.minimum.accumulate(np.clip(5 * (1 - unlike), 0, 1), axis=1)
    below_skin = np.maximum.accumulate(np.clip(2 * like, 0, 1)[:, ::-1], axis=1)
    reach = np.maximum(heights[0] + below_skin.mean(1) * np.ptp(heights), _LOWEST)
    return np.asarray(crown + reach[:, None] * ways, np.float32)
