"""Light and skin tone: the few smooth terms that a surrogate takes from the real face.

A face's light is 21 numbers, in log colour: eight for
brightness (a quadratic across the face, and the slope of the mean face's surface), three for each of two
colour differences, the picture's grain, contrast and blur, and whether the mouth is hidden and by what colour.
"""

from functools import cached_property

import cv2
import numpy as np

from webui_anon.core.arrays import Array, Image
from webui_anon.core.colour import LUMA, brightness, to_log
from webui_anon.core.geometry import region_around, resample, window
from webui_anon.core.landmarks import Landmarks, Part
from webui_anon.synthesis.covering import measure_covering
from webui_anon.synthesis.template import Template
from webui_anon.synthesis.warp import spread

_FIT_PX = 40
_ABOVE_COVERING = 0.36  # of the texture
_BRIGHTNESS, _RED, _BLUE = slice(0, 8), slice(8, 11), slice(11, 14)
GRAIN, CONTRAST, BLUR = 14, 15, 16
HIDDEN_MOUTH, COVERING = 17, slice(18, 21)
_EDGE_POWER = 1.2
_USUAL_CONTRAST = 0.16
_OWN_BLUR = 0.0115  # of a surrogate, as a share of its size
_RIDGE = np.array([0, 0.2, 0.2, 0.3, 0.6, 0.3, 1.5, 3])  # holds the hidden side of a profile near the seen one


def skin_colour(light: Array) -> Array:
    """The log colour at the middle of the face."""
    return _colours(light[_BRIGHTNESS.start], light[_RED.start], light[_BLUE.start])


def plain_light(skin: tuple[int, int, int]) -> Array:
    """Even light on skin of an RGB colour, in a sharp picture."""
    light, logs = np.zeros(COVERING.stop, np.float32), to_log(np.array([[skin]], np.uint8))[0, 0]
    level = brightness(logs)
    light[[_BRIGHTNESS.start, _RED.start, _BLUE.start, CONTRAST]] = level, logs[0] - level, logs[2] - level, 1
    return light


def hides_mouth(light: Array | None) -> bool:
    return light is not None and bool(light[HIDDEN_MOUTH] > 0.5)


def colourfulness(light: Array) -> float:
    """0 for a grey picture, where a surrogate must be grey too, rising to 1 for any real skin colour."""
    return min(float(np.hypot(light[_RED.start], light[_BLUE.start])) / 0.12, 1)


def _colours(level: Array, red: Array, blue: Array) -> Array:
    green = -(LUMA[0] * red + LUMA[2] * blue) / LUMA[1]
    return np.stack([level + red, level + green, level + blue], -1).astype(np.float32)


class Lighting:
    def __init__(self, template: Template) -> None:
        self._template = template

    @cached_property
    def _basis(self) -> Array:
        y, x = (np.mgrid[:_FIT_PX, :_FIT_PX] + 0.5) / _FIT_PX * 2 - 1
        size = 4 * _FIT_PX
        on_face = self._template.area(Part.OUTLINE, size, -0.02).astype(np.float32)
        depth = np.repeat(self._template.depth(size)[..., None], 3, 2).astype(np.float32)
        slopes = np.gradient(cv2.GaussianBlur(spread(depth, on_face)[..., 0], (0, 0), size / 50) * size)
        down, across = (cv2.resize(np.tanh(s), (_FIT_PX, _FIT_PX), interpolation=cv2.INTER_AREA) for s in slopes)
        return np.dstack([np.ones_like(x), x, y, x * x, x * y, y * y, across, down]).astype(np.float32)

    @cached_property
    def _bare_skin(self) -> Array:
        """Texels away from brows, eyes, lips and the face's edge."""
        features = (Part.RIGHT_BROW, Part.LEFT_BROW, Part.RIGHT_EYE, Part.LEFT_EYE, Part.LIPS_OUTER)
        near = np.any([self._template.area(part, _FIT_PX, 0.04) for part in features], 0)
        return np.asarray(self._template.area(Part.OUTLINE, _FIT_PX, -0.03) & ~near)

    def measure(self, image: Image, landmarks: Landmarks) -> Array:
        """Fit the light, giving little weight to what is not skin: hair, glasses, a hand."""
        texture, seen = self._template.unwrap(image, landmarks, _FIT_PX)
        light, logs = np.zeros(COVERING.stop, np.float32), to_log(texture)
        light[HIDDEN_MOUTH], light[COVERING] = measure_covering(logs, seen)
        if light[HIDDEN_MOUTH]:
            seen[int(_ABOVE_COVERING * _FIT_PX) :] = 0
        colours, basis = logs[self._bare_skin], self._basis[self._bare_skin].astype(float)
        level = brightness(colours)
        targets = np.column_stack([level, colours[:, 0] - level, colours[:, 2] - level])
        prior = seen[self._bare_skin] + 1e-4
        weights = prior
        for _ in range(3):
            gram, moments = (basis.T * weights) @ basis, (basis.T * weights) @ targets
            light[_BRIGHTNESS] = np.linalg.solve(gram + np.diag(_RIDGE), moments[:, 0])
            light[_RED], light[_BLUE] = np.linalg.solve(gram[:3, :3] + np.diag([0, 10, 10]), moments[:3, 1:]).T
            fitted = [basis @ light[_BRIGHTNESS], basis[:, :3] @ light[_RED], basis[:, :3] @ light[_BLUE]]
            misfit = (targets - np.column_stack(fitted)) / [0.2, 0.08, 0.1]
            misfit[:, 0] *= np.where(misfit[:, 0] < 0, 1.4, 1)  # what hides skin is mostly darker than skin
            weights = prior / (1 + (misfit**2).sum(1))
        light[GRAIN] = _grain(image, landmarks)
        light[CONTRAST], light[BLUR] = _contrast_and_blur(image, landmarks)
        return light

    def field(self, light: Array, size: int) -> Array:
        """The light as a (size, size, 3) texture of log colour."""
        linear = self._basis[..., :3]
        level = self._basis @ light[_BRIGHTNESS]
        level = level.clip(light[0] - 1.2, light[0] + 0.7)  # a quadratic runs away where nothing was seen
        return cv2.resize(_colours(level, linear @ light[_RED], linear @ light[_BLUE]), (size, size))


def _contrast_and_blur(image: Image, landmarks: Landmarks) -> tuple[float, float]:
    """Around eyes and nose: the gain for a texture, and the blur to add to it as a share of the face's size."""
    view = window(
        landmarks.at(Part.NOSE_BRIDGE, Part.NOSE_TIP)[:2], 0.64 * landmarks.size, landmarks.roll_rad, (64, 48)
    )
    level = brightness(to_log(resample(image, view, (64, 48), interpolation=cv2.INTER_CUBIC)))  # 100 px to a face
    fine, coarse, broad = (cv2.GaussianBlur(level, (0, 0), sigma) for sigma in (0.7, 2, 5))
    contrast = np.clip(np.sqrt(float((fine - broad).std()) / _USUAL_CONTRAST), 0.6, 1.25)
    # An edge that is blurred by s, and then by t, keeps less gradient energy the larger s² + t² is.
    energies = [float(np.sum(np.square(np.gradient(each)))) + 1e-6 for each in (fine, coarse)]
    ratio = max((energies[0] / energies[1]) ** _EDGE_POWER, 1.3)
    variance = (2**2 - ratio * 0.7**2) / (ratio - 1) / 100**2
    return float(contrast), float(np.sqrt(max(variance - _OWN_BLUR**2, 0)))


def _grain(image: Image, landmarks: Landmarks) -> float:
    """The spread of the finest detail around the nose, in grey levels: sensor noise and pores."""
    middle = landmarks.at(Part.NOSE_TIP, Part.RIGHT_EAR, Part.LEFT_EAR)[:2]
    patch = image[region_around(np.tile(middle, 2), min(landmarks.size / 4, 64), image.shape)]
    if patch.size == 0:
        return 0
    grey = cv2.cvtColor(patch, cv2.COLOR_RGB2GRAY).astype(np.float32)
    fine = np.abs(grey - cv2.GaussianBlur(grey, (5, 5), 1)).ravel()
    quiet = len(fine) // 3  # the quietest third, which edges do not reach
    return min(float(np.partition(fine, quiet)[quiet]) / 0.43 * 0.6, 4)  # the rest is in the texture
