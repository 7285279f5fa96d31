"""The moving end of a track, and how it takes one step, forwards or backwards in time."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Protocol

import cv2
import numpy as np

from webui_anon.core.arrays import Array, Image
from webui_anon.core.clip import Frame
from webui_anon.core.faces import NO_BOXES, Face
from webui_anon.core.geometry import centre, iou, longer_side, region_around, scaled
from webui_anon.core.landmarks import Landmarks
from webui_anon.track.changes import THUMBNAIL_STEP, head_motion
from webui_anon.track.evidence import levels
from webui_anon.track.params import EVIDENCE, FOLLOW

_FORECAST_FRAMES = 3


class Redetects(Protocol):
    """``taken`` holds the boxes of other faces, which are ignored."""

    def assessed(self, image: Image, face: Face, taken: Array = ...) -> Face:
        """A detection with its confidence, and at its best box and roll."""

    def redetected(self, image: Image, expected: Face, taken: Array = ...) -> Face | None:
        """What the detectors see at about that place."""

    def confidence(self, image: Image, face: Face, taken: Array = ...) -> float: ...


class FitsLandmarks(Protocol):
    def __call__(self, image: Image, face: Face, previous: Landmarks | None, *, undetected: bool = False) -> Face:
        """The face with its landmarks, if a mesh fits. With ``undetected``, only ``previous`` says where it is."""


class FaceModels(Protocol):
    """What tracking asks of the networks."""

    @property
    def redetector(self) -> Redetects: ...

    @property
    def fit_landmarks(self) -> FitsLandmarks: ...

    @property
    def embed(self) -> Callable[[Image, Landmarks], Array]: ...


@dataclass(eq=False)
class Cursor:
    models: FaceModels
    last: Face
    thumbnail: Array
    """The thumbnail of the frame in which the box of ``last`` was measured."""
    size: float
    """The size of the last sighting with a strong score."""
    seen_at_s: float
    detected_at_s: float
    measured_at_s: float
    meshed_at: int
    mesh_tried_at: int
    confidences: tuple[float, ...] = ()
    """The latest few."""
    best_confidence: float = 0
    confirmed: bool = False
    supported_at_s: float = math.inf
    """When the confirmed face last had a fair confidence."""
    velocity: Array = field(default_factory=lambda: np.zeros(2))
    """Pixels per frame."""

    @classmethod
    def at(cls, models: FaceModels, face: Face, frame: Frame, thumbnail: Array) -> "Cursor":
        now, index = frame.time_s or 0, frame.index
        cursor = cls(models, face, thumbnail, longer_side(face.box), now, now, now, index, index)
        cursor.move_to(face, frame, thumbnail)
        return cursor

    @property
    def level(self) -> float:
        return float(levels(self.confidences)[-1])

    def is_trusted(self, frame: Frame) -> bool:
        return abs((frame.time_s or 0) - self.supported_at_s) <= FOLLOW.trust_s

    def expected(self, frame: int, offset: Array | None = None) -> Face:
        """The last sighting, moved by ``offset`` or else at its own speed."""
        ahead = min(max(frame - self.last.frame, -_FORECAST_FRAMES), _FORECAST_FRAMES)
        moved = self.last.shifted(self.velocity * ahead if offset is None else offset)
        return replace(moved, frame=frame, confidence=None)

    def patches(self, face: Face, thumbnail: Array) -> tuple[Array, Array]:
        """The pixels of a face's box, in this cursor's thumbnail and in another."""
        region = region_around(face.box / THUMBNAIL_STEP, 1, thumbnail.shape)
        return self.thumbnail[region], thumbnail[region]

    def sighting(self, frame: Frame, thumbnail: Array, taken: Array = NO_BOXES) -> Face | None:
        """The face in that frame, if it shows outside the boxes that are ``taken``. The cursor stays where it is."""
        adjacent = abs(frame.index - self.last.frame) == 1
        # A copied box adds no evidence, so even a still face is measured again now and then.
        if adjacent and self._is_still(thumbnail) and not self._is_due_a_confidence(frame, FOLLOW.remeasure_s):
            return replace(self.last, frame=frame.index, source="copied", confidence=None)
        forecast, now = self.expected(frame.index), frame.time_s or 0
        offset, likeness = head_motion(self.thumbnail, thumbnail, self.last.box) if adjacent else (self.velocity, 0)
        matched = self.expected(frame.index, offset) if likeness >= FOLLOW.likeness else None
        # Speed forecasts a slow face more finely, which saves the mesh a pass.
        differs = matched and iou(matched.box[None], forecast.box[None])[0, 0] < FOLLOW.forecast_iou
        face, expected = self._best_of([matched, forecast] if matched and differs else [forecast], frame, taken)
        if face and face.score >= FOLLOW.fair_score:
            return self.measured(self._held_in_size(face), frame, expected, taken)
        if adjacent and expected.landmarks and abs(now - self.detected_at_s) <= FOLLOW.mesh_alone_s:
            meshed = self.models.fit_landmarks(
                frame.pixels, replace(expected, source="mesh"), expected.landmarks, undetected=True
            )
            if meshed.landmarks:
                return meshed
        if not adjacent or not self.is_trusted(frame):
            return None
        if face and face.score >= FOLLOW.faint_score:
            # A faint box wanders onto ears and hair, so it keeps to where the head went.
            box = matched.box if matched else self._held_in_size(face).box
            return self.measured(replace(face, box=box), frame, expected, taken)
        if matched and abs(now - self.detected_at_s) <= FOLLOW.match_alone_s:
            return Face(matched.box, 0, matched.roll_rad, frame=frame.index, source="matched")
        return None

    def _best_of(self, places: list[Face], frame: Frame, taken: Array) -> tuple[Face | None, Face]:
        """The first strong redetection, or else the best; and the place that gave it."""
        best, origin = None, places[0]
        for place in places:
            face = self.models.redetector.redetected(frame.pixels, place, taken)
            if face and (best is None or face.score > best.score):
                best, origin = face, place
            if best and best.score >= FOLLOW.strong_score:
                break
        return best, origin

    def is_improved_by(self, detection: Face, own: Face | None) -> bool:
        """Whether a detection of the search should take the place of the track's own sighting, or of none."""
        confidence = detection.confidence or 0
        if own and confidence >= EVIDENCE.certain and detection.score > own.score + FOLLOW.better_by:
            return True  # a redetection at the track's old size and roll may see only part of the face
        if own and (own.landmarks or confidence < min(own.score, own.confidence or 1) + FOLLOW.better_by):
            return False
        return confidence >= (FOLLOW.birth if self._resembles(detection) else EVIDENCE.certain)

    def yields_to(self, own: Face, other: "Cursor", sighting: Face) -> bool:
        """Whether this confirmed track, whose own sighting is faint, should take over the better sighting of a new
        track on the same face."""
        better = own.score < FOLLOW.fair_score <= sighting.score
        return better and self.confirmed and not other.confirmed and self._resembles(sighting)

    def _resembles(self, face: Face) -> bool:
        same_size = abs(math.log(longer_side(face.box) / self.size, FOLLOW.most_growth)) < 2
        return same_size and math.cos(face.roll_rad - self.last.roll_rad) > math.cos(FOLLOW.most_roll_rad)

    def _is_still(self, thumbnail: Array) -> bool:
        if self.last.landmarks or self.last.bridged:
            return False
        before, after = self.patches(self.last, thumbnail)
        return bool(before.size) and cv2.mean(cv2.absdiff(before, after))[0] < FOLLOW.still

    def _is_due_a_confidence(self, frame: Frame, every_s: float) -> bool:
        return len(self.confidences) < EVIDENCE.window or abs((frame.time_s or 0) - self.measured_at_s) >= every_s

    def _held_in_size(self, face: Face) -> Face:
        size = longer_side(face.box)
        allowed = min(max(size, self.size / FOLLOW.most_growth), self.size * FOLLOW.most_growth)
        return face if face.score >= FOLLOW.strong_score else replace(face, box=scaled(face.box, allowed / size))

    def measured(self, face: Face, frame: Frame, expected: Face, taken: Array = NO_BOXES) -> Face:
        """A sighting with its confidence and mesh, each if it is due."""
        step = abs(frame.index - self.last.frame)
        settled = self.confirmed and self.last.landmarks
        due = self._is_due_a_confidence(frame, FOLLOW.remeasure_s if settled else FOLLOW.measure_every_s)
        if face.confidence is None and (due or step > 1 or face.score > self.confidences[-1] + FOLLOW.surprise):
            face = replace(face, confidence=self.models.redetector.confidence(frame.pixels, face, taken))
        if not self._is_due_a_mesh(face):
            return face
        self.mesh_tried_at = frame.index
        return self.models.fit_landmarks(frame.pixels, face, expected.landmarks if step == 1 else None)

    def _is_due_a_mesh(self, face: Face) -> bool:
        """A fit that fails costs several that work, so a face that keeps refusing one is asked less often."""
        without, waited = abs(face.frame - self.meshed_at), abs(face.frame - self.mesh_tried_at)
        shortest, longest = FOLLOW.mesh_waits
        if not self.last.landmarks and face.score < FOLLOW.fair_score:
            return False
        if face.score >= FOLLOW.hopeful_score:
            return without <= shortest or waited >= shortest
        return waited >= min(without / 2, longest)

    def move_to(self, face: Face, frame: Frame, thumbnail: Array) -> None:
        now = frame.time_s or 0
        if frames := face.frame - self.last.frame:
            self.velocity = 0.5 * self.velocity + 0.4 * (centre(face.box) - centre(self.last.box)) / frames
        self.last, self.seen_at_s = face, now
        if face.source != "copied":  # a still face keeps its old thumbnail, so that slow drift adds up
            self.thumbnail = thumbnail
        if not face.bridged:
            self.detected_at_s = now
        if face.landmarks:
            self.meshed_at = face.frame
        if (face.score if face.source == "redetected" else face.confidence or 0) >= FOLLOW.strong_score:
            self.size = longer_side(face.box)
        if face.confidence is not None:
            self.confidences, self.measured_at_s = (*self.confidences, face.confidence)[-EVIDENCE.window :], now
            self.best_confidence = max(self.best_confidence, face.confidence)
            self.confirmed |= self.level + EVIDENCE.mesh_worth * bool(face.landmarks) >= EVIDENCE.confirms
            if self.confirmed and face.confidence >= EVIDENCE.possible:
                self.supported_at_s = now
