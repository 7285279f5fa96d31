"""The only two ways in which a frame's pixels change."""

import cv2
import numpy as np

from webui_anon.core.arrays import Image
from webui_anon.core.mask import Mask


def erase(canvas: Image, mask: Mask) -> None:
    """Fill the mask's opaque part with its mean colour, in place."""
    inside = canvas[mask.region]
    colour = [round(channel) for channel in cv2.mean(inside, mask.solid)[:3]]
    cv2.copyTo(cv2.repeat(np.array([[colour]], np.uint8), *inside.shape[:2]), mask.solid, inside)


def paste(canvas: Image, patch: Image, mask: Mask) -> None:
    """Blend a patch of the mask's region into the canvas, in place."""
    canvas[mask.region] = cv2.blendLinear(patch, canvas[mask.region], mask.alpha, 1 - mask.alpha)
