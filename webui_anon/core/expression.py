"""Eye and mouth openness and gaze, as section 4.1.3 of the thesis (Hadera 2024) defines them."""

from typing import NamedTuple

import numpy as np

from webui_anon.core.arrays import Array
from webui_anon.core.landmarks import Landmarks, Part

READABLE_PX = 60
"""On a smaller face, what the iris network reads is mostly noise."""
# Each eye's edges: towards the face's left, towards its right, top and bottom; then its pupil.
_EYES = (
    (Part.LEFT_EYE_OUTER, Part.LEFT_EYE_INNER, Part.LEFT_LID_UPPER, Part.LEFT_LID_LOWER, Part.LEFT_PUPIL),
    (Part.RIGHT_EYE_INNER, Part.RIGHT_EYE_OUTER, Part.RIGHT_LID_UPPER, Part.RIGHT_LID_LOWER, Part.RIGHT_PUPIL),
)
_MOUTH = (Part.MOUTH_LEFT, Part.MOUTH_RIGHT, Part.UPPER_LIP_INNER, Part.LOWER_LIP_INNER)


def openness(left: Array, right: Array, top: Array, bottom: Array) -> float:
    return float(np.linalg.norm(top - bottom) / max(float(np.linalg.norm(left - right)), 1e-9))


def gaze(left: Array, right: Array, top: Array, bottom: Array, pupil: Array) -> Array:
    """The pupil's offset towards the left edge and towards the bottom of the eye, each clipped to -1..1."""

    def along(edge: Array, opposite: Array) -> float:
        middle = (edge + opposite) / 2
        return float((pupil - middle) @ (edge - middle) / max(float((edge - middle) @ (edge - middle)), 1e-12))

    return np.clip([along(left, right), along(bottom, top)], -1, 1)


class Expression(NamedTuple):
    eyes: Array
    """The openness of the left and the right eye."""
    mouth: float
    gaze: Array
    """The mean of both eyes."""

    @classmethod
    def of(cls, mesh: Landmarks) -> "Expression":
        eyes = [[mesh.at(part)[:2] for part in eye] for eye in _EYES]
        mouth = openness(*(mesh.at(part)[:2] for part in _MOUTH))
        return cls(np.array([openness(*eye[:4]) for eye in eyes]), mouth, np.mean([gaze(*eye) for eye in eyes], 0))

    def as_json(self) -> dict[str, float]:
        names = "left_eye_openness", "right_eye_openness", "mouth_openness", "gaze_x", "gaze_y"
        values = *self.eyes, self.mouth, *self.gaze
        return {name: round(float(value), 3) for name, value in zip(names, values, strict=True)}

    def errors(self, other: "Expression") -> Array:
        """Of eye openness, mouth openness and gaze."""
        eyes = np.abs(self.eyes - other.eyes).mean()
        return np.array([eyes, abs(self.mouth - other.mouth), np.linalg.norm(self.gaze - other.gaze)])


BETWEEN_STRANGERS = {"eye_openness_error": 0.07, "mouth_openness_error": 0.12, "gaze_error": 0.26, "pose_error_deg": 11}
"""Mean errors between random pairs of LFW photos: the scale on which unlike errors are compared."""
