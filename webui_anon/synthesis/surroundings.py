"""What lies between a rendered face and the edge of its mask: forehead, hair, neck and background.

None of it is copied from inside the mask. Skin is the surrogate's own, and all else is drawn inwards from
just outside. The real picture decides only, at low resolution, where the hairline runs.
"""

import cv2
import numpy as np

from webui_anon.core.arrays import Array
from webui_anon.core.geometry import fill_polygon


def steps_outside(polygon: Array, feather: float, size: int) -> Array:
    """Per pixel of a square grid, the (x, y) step that takes it out of the polygon and into the feather.

    Steps fade to nothing at the feather's outer edge, so the picture is stretched without a seam.
    """
    solid = fill_polygon(polygon, (size, size))
    signed = cv2.distanceTransform(solid, cv2.DIST_L2, 5) - cv2.distanceTransform(~solid, cv2.DIST_L2, 5)
    smooth = cv2.GaussianBlur(signed, (0, 0), 1.5)
    inwards = np.dstack([cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1)])
    inwards = inwards / np.sqrt(inwards[..., :1] ** 2 + inwards[..., 1:] ** 2 + 1e-3)
    depth = np.maximum(cv2.GaussianBlur(signed, (0, 0), 0.8) + feather, 0)
    reach = 0.6 * feather
    return np.asarray(-inwards * (depth - reach * np.tanh(depth / reach))[..., None], np.float32)


def hair_from_above(likeness: Array, solid: Array) -> Array:
    """1 where non-skin reaches down unbroken from outside the mask. A mole or a birthmark is an island."""
    return np.asarray(np.minimum.accumulate(np.where(solid, 1 - likeness, 1), axis=0), np.float32)
