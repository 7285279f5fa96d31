"""Whether a WebUI's result is a face, with the pose, eyes and mouth of the original.

The limits lie well beyond what two readings of one expression differ by; see tests/benchmarks/result_checks.py.
What cannot be read reliably is not held against a result.
"""

from functools import cached_property

import cv2
import numpy as np

from webui_anon.analysis.models import Models
from webui_anon.core.arrays import Array, Image
from webui_anon.core.expression import READABLE_PX, Expression
from webui_anon.core.faces import Face
from webui_anon.core.geometry import bounds, centre, invert, resample, window
from webui_anon.core.landmarks import Landmarks
from webui_anon.methods.inpaint.upload import Upload
from webui_anon.synthesis.lighting import hides_mouth

NO_FACE = "the result is no face"
_SOME_FACE, _RELIABLE_MESH = 0.0, 3.0  # the mesh network's "is a face" logit
_DETECTED = 0.5  # the detector's confidence
_SIMILAR_FEATURES, _UNMOVED_FEATURES = 0.4, 0.98  # the correlation of the result's features with the upload's
_SPECKLE = 5.0  # grey levels of fine colour noise, beyond twice the upload's
_MOST_TURN_DEG = 15
_MOST_SHIFT = 0.15  # of eyes, nose and mouth, as a share of the face's size
_MOST_EYE_CHANGE, _LEAST_EYE_RATIO = 0.09, 0.68  # in openness; both must be passed
_MOST_MOUTH_CHANGE, _LEAST_MOUTH_RATIO = 0.14, 0.35  # likewise
_GAPING = 0.3  # a larger change of the mouth is wrong at any ratio
_MOST_GAZE_CHANGE, _OPEN_EYE = 0.55, 0.25
_CROP_PX = (48, 48)


class ResultCheck:
    """For the results of one upload. ``face`` is the real one, in the frame."""

    def __init__(self, models: Models, face: Face, upload: Upload, *, compares_expression: bool = True) -> None:
        self._models, self._face, self._upload, self._compares = models, face, upload, compares_expression

    def fault(self, result: Image) -> str | None:
        shown, sent = self._upload.shown, self._middle_of(self._upload.image)
        middle, place = self._middle_of(result), Face(bounds(shown.skin), 1, shown.roll_rad)
        if _speckle(middle) > _SPECKLE + 2 * _speckle(sent):
            return f"{NO_FACE}, but coloured noise"
        likeness = float(np.sum(_features(middle) * _features(sent)))
        if likeness >= _UNMOVED_FEATURES:  # whatever a mesh might misread in it
            return None
        mesh, presence = self._models.mesh.best_near(result, shown)
        if presence >= _RELIABLE_MESH:
            return self._contradiction(mesh)
        if likeness >= _SIMILAR_FEATURES:
            return None
        # Unlike the upload, and no mesh fits in its place. It may be a face that is turned quite another way.
        if (other := self._models.mesh(result, place)) and self._models.mesh.follow(result, other):
            return self._contradiction(other)
        return None if presence > _SOME_FACE or self._is_detected(result, place) else NO_FACE

    def _is_detected(self, result: Image, place: Face) -> bool:
        return self._models.redetector.confidence(result, place) >= _DETECTED

    def _middle_of(self, picture: Image) -> Array:
        shown = self._upload.shown
        view = window(centre(bounds(shown.skin)), 0.8 * shown.size, shown.roll_rad, _CROP_PX)
        return resample(picture, view, _CROP_PX).astype(np.float32)

    @cached_property
    def _references(self) -> list[Landmarks]:
        """The original's mesh, and the upload's as it reads. They differ by the error of reading, so a result need
        agree with only one. Empty if the upload's cannot be read, as the result's is then no better."""
        assert self._face.landmarks
        mesh, presence = self._models.mesh.best_near(self._upload.image, self._upload.shown)
        return [self._face.landmarks.moved(invert(self._upload.view)), mesh] if presence >= _RELIABLE_MESH else []

    def _contradiction(self, mesh: Landmarks) -> str | None:
        if not self._compares or not self._references:
            return None
        assert self._face.landmarks
        tests = {
            "head pose contradicts": _other_pose,
            "eyes contradict": _other_eyes if self._face.landmarks.size >= READABLE_PX else None,
            "mouth contradicts": None if hides_mouth(self._face.light) else _other_mouth,
        }
        failed = (name for name, test in tests.items() if test and all(test(mesh, each) for each in self._references))
        return next((f"the result's {name} the original" for name in failed), None)


def _features(middle: Array) -> Array:
    """Eyes, nose and mouth without light or grain, as a vector of at most unit length."""
    grey = cv2.cvtColor(middle, cv2.COLOR_RGB2GRAY)
    band = cv2.GaussianBlur(grey, (0, 0), 1) - cv2.GaussianBlur(grey, (0, 0), 4)
    return np.asarray(band / max(float(np.linalg.norm(band)), 1))


def _speckle(middle: Array) -> float:
    """Skin changes its brightness from place to place, but hardly its hue."""
    hue = cv2.subtract(middle, cv2.merge([middle.mean(2)] * 3))
    return float(np.abs(hue - cv2.GaussianBlur(hue, (0, 0), 2)).mean())


def _other_pose(one: Landmarks, other: Landmarks) -> bool:
    turn_deg = np.degrees(np.linalg.norm(cv2.Rodrigues((one.axes @ other.axes.T).astype(float))[0]))
    shift = np.linalg.norm(one.five - other.five, axis=1).mean() / other.size
    return bool(turn_deg > _MOST_TURN_DEG or shift > _MOST_SHIFT)


def _other_eyes(one: Landmarks, other: Landmarks) -> bool:
    a, b = Expression.of(one), Expression.of(other)
    narrow, wide = sorted((float(a.eyes.mean()), float(b.eyes.mean())))
    looks_away = narrow > _OPEN_EYE and abs(a.gaze[0] - b.gaze[0]) > _MOST_GAZE_CHANGE
    return bool(looks_away or narrow < min(wide - _MOST_EYE_CHANGE, _LEAST_EYE_RATIO * wide))


def _other_mouth(one: Landmarks, other: Landmarks) -> bool:
    narrow, wide = sorted((Expression.of(one).mouth, Expression.of(other).mouth))
    return wide - narrow > _GAPING or narrow < min(wide - _MOST_MOUTH_CHANGE, _LEAST_MOUTH_RATIO * wide)
