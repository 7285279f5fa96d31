"""Link detections into tracks, and look again, forwards and backwards in time, wherever the search missed one."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Protocol

import cv2
import numpy as np

from webui_anon.core.arrays import Array, Image
from webui_anon.core.faces import Face, boxes_of
from webui_anon.core.geometry import bounds, centre, iou, longer_side, region_around, share_inside
from webui_anon.core.landmarks import Landmarks
from webui_anon.runtime.threads import ordered_map
from webui_anon.track.changes import SKETCH_STEP, likeness
from webui_anon.track.schedule import BANDS, ROUTINE_EVERY, Step

_LOOK_BACK_FRAMES, _READY_FRAMES = BANDS * ROUTINE_EVERY + 2, 4
_SAME_IOU, _STEADY_IOU = 0.2, 0.65
_SURE_SCORE, _FAIR_SCORE, _BIRTH_SCORE = 0.82, 0.5, 0.3
_BIRTH_LOOK = 0.6
_FOLLOW_LOOK, _WEAK_FOLLOW_LOOK = 0.45, 0.9  # it takes little to keep a face that was once clear
_GAP_S = 3.0
_FARTHEST = 2  # face sizes that a face may move unseen
_MESH_ALONE_S = 1.0  # how long the mesh may carry a track that no detector confirms
_STILL = 1.5  # mean grey levels
_EMBED_EVERY, _MESH_RETRY_EVERY, _LONGEST_MESH_WAIT = 3, 3, 12  # frames
_HOPEFUL_SCORE = 0.75  # below this a face seldom takes a mesh


class Senses(Protocol):
    """What the tracker asks of the models."""

    def look_near(self, image: Image, face: Face, *, roams: bool = False) -> tuple[float, Face]:
        """How strongly the detectors see a face about there, or if it ``roams`` nearby, from 0 to 2; and where."""

    def described(self, image: Image, face: Face, previous: Landmarks | None, *, alone: bool = False) -> Face:
        """The face with its mesh and light. ``alone``: no detector vouches for it, so the mesh must be sure."""

    def identity(self, image: Image, landmarks: Landmarks) -> Array:
        """The face's embedding."""


@dataclass(eq=False)
class Track:
    faces: list[Face] = field(default_factory=list)
    """In frame order, with gaps."""
    embeddings: dict[int, Array] = field(default_factory=dict)
    doubts: list[int] = field(default_factory=list)
    """Frames from which the track may be showing someone else."""
    sure: bool = False
    """Whether any sighting leaves no doubt that it is a face."""


@dataclass(eq=False)
class _Lead:
    """The moving end of a track."""

    track: Track
    last: Face
    sketch: Array | None
    """Of the frame in which ``last`` was measured."""
    seen_at_s: float
    detected_at_s: float
    meshed_at: int
    tried_at: int
    velocity: Array = field(default_factory=lambda: np.zeros(2))
    crowded: bool = False
    stood_alone: bool = False
    embed_at: int = 0
    embedded: int = 0

    def is_open(self, frame: int, time_s: float) -> bool:
        """Whether a new sighting would still be joined to this track, and the gap covered."""
        return frame - self.last.frame <= ROUTINE_EVERY or (self.track.sure and time_s - self.seen_at_s <= _GAP_S)

    def is_due_a_mesh(self, frame: int, score: float) -> bool:
        """A fit that fails costs several that work, so a face that keeps refusing one is asked less often."""
        without, waited = abs(frame - self.meshed_at), abs(frame - self.tried_at)
        if score >= _HOPEFUL_SCORE:
            return without <= _MESH_RETRY_EVERY or waited >= _MESH_RETRY_EVERY
        return waited >= min(without / 2, _LONGEST_MESH_WAIT)

    def expected(self, frame: int) -> Face:
        return self.last.shifted(self.velocity * np.clip(frame - self.last.frame, -5, 5))


def _is_sure(face: Face) -> bool:
    return face.score >= _SURE_SCORE or face.landmarks is not None


def _patches(face: Face, *sketches: Array | None) -> Iterator[Array]:
    for sketch in sketches:
        assert sketch is not None
        yield sketch[region_around(face.box / SKETCH_STEP, 1, sketch.shape)]


class Tracker:
    """Feed it each frame's search in order; ``tracks`` then holds every sighting."""

    def __init__(self, senses: Senses) -> None:
        self.tracks: list[Track] = []
        self.shot_starts: list[int] = []
        self._senses = senses
        self._leads: list[_Lead] = []
        self._recent: deque[tuple[Step, list[Face]]] = deque(maxlen=_LOOK_BACK_FRAMES)

    def add(self, step: Step, found: list[Face]) -> None:
        frame, now = step.frame, step.frame.time_s or 0
        if step.starts_shot:
            self.shot_starts.append(frame.index)
            self._leads.clear()
            self._recent.clear()
        self._leads = [lead for lead in self._leads if lead.is_open(frame.index, now)]
        matched, fresh = self._match(found, frame.index)

        # Detections claim their places first, then the other tracks, the most recently seen first.
        leads = sorted(self._leads, key=lambda lead: (lead not in matched, -lead.last.frame, -len(lead.track.faces)))
        sightings = ordered_map(lambda lead: self._sighting(lead, step, matched.get(lead)), leads)
        seen: list[Face] = []
        advanced = []
        for lead, face in zip(leads, sightings, strict=True):
            if face and (lead in matched or not self._is_taken(face, seen)):
                advanced.append((lead, face))
                seen.append(face)
            elif face and not lead.stood_alone:
                self._leads.remove(lead)  # it was only ever a second box on another track's face
        # A detection too far from any forecast may still be the face that a track's own look has found.
        fresh = [face for face in fresh if not self._is_taken(face, seen)]
        lost = [lead for lead in self._leads if all(lead is not each for each, _ in advanced)]
        for face in filter(None, ordered_map(lambda face: self._birth(step, face), fresh)):
            seen.append(face)
            advanced.append((self._reclaimed(face, lost) or self._started(face, step), face))
        others = boxes_of([lead.expected(frame.index) for lead in self._leads])
        for _ in ordered_map(lambda pair: self._advance(*pair, step, others), advanced):
            pass
        self._recent.append((step, seen))
        if len(self._recent) > _READY_FRAMES:
            self._recent[-_READY_FRAMES - 1][0].frame.set_aside()

    @staticmethod
    def _reclaimed(face: Face, lost: list[_Lead]) -> _Lead | None:
        """The lost track that can have got to a new face by now, if any. It is taken off the list."""

        def strain(lead: _Lead) -> float:
            size = longer_side(lead.last.box)
            reach = size * min(1 + 0.1 * (face.frame - lead.last.frame), _FARTHEST)
            distance = float(np.linalg.norm(centre(face.box) - centre(lead.expected(face.frame).box)))
            return max(distance / reach, abs(np.log2(longer_side(face.box) / size)) / 0.6)

        def fits(lead: _Lead) -> bool:
            """A doubtful face that moves its own width in a frame needs a track too, or no cover would run ahead."""
            if lead.track.sure:
                return _is_sure(face)
            return face.frame - lead.last.frame == 1 and min(face.score, lead.last.score) >= _FAIR_SCORE

        nearest = min(filter(fits, lost), key=strain, default=None)
        if nearest is None or strain(nearest) > 1:
            return None
        lost.remove(nearest)
        return nearest

    def _started(self, face: Face, step: Step) -> _Lead:
        now = step.frame.time_s or 0
        lead = _Lead(Track(sure=_is_sure(face)), face, step.sketch, now, now, face.frame, face.frame)
        self._look_back(lead)
        self.tracks.append(lead.track)
        self._leads.append(lead)
        return lead

    def _match(self, found: list[Face], frame: int) -> tuple[dict[_Lead, Face], list[Face]]:
        if not found or not self._leads:
            return {}, found
        overlap = iou(boxes_of([lead.expected(frame) for lead in self._leads]), boxes_of(found))
        recency = np.array([[1 / (1 + 0.1 * (frame - 1 - lead.last.frame))] for lead in self._leads])
        worth, matched = overlap * (overlap >= _SAME_IOU) * recency, {}
        while worth.any():
            row, column = divmod(int(worth.argmax()), len(found))
            matched[self._leads[row]] = found[column]
            worth[row] = worth[:, column] = 0
        return matched, [face for face in found if face not in matched.values()]

    @staticmethod
    def _is_taken(face: Face, seen: list[Face]) -> bool:
        """Whether a sighting adds nothing: it is one already made, and lies inside that one's cover."""
        box, boxes = face.box[None], boxes_of(seen)
        return bool(((iou(box, boxes) > 0.25) & (share_inside(box, boxes) > 0.6)).any())

    def _birth(self, step: Step, face: Face) -> Face | None:
        """A photo has one chance, so its faintest detection counts. In video a real face gets many."""
        image = step.frame.pixels
        faint = step.sketch is not None and face.score < _BIRTH_SCORE
        if faint and self._senses.look_near(image, face)[0] < _BIRTH_LOOK:
            return None
        return self._senses.described(image, replace(face, frame=step.frame.index), None)

    def _sighting(self, lead: _Lead, step: Step, detection: Face | None) -> Face | None:
        frame = step.frame
        adjacent = abs(frame.index - lead.last.frame) == 1
        if detection is None and adjacent and not lead.last.landmarks:
            before, after = _patches(lead.last, lead.sketch, step.sketch)
            if before.size and cv2.mean(cv2.absdiff(before, after))[0] < _STILL:
                return replace(lead.last, frame=frame.index)
        expected = replace(lead.expected(frame.index), frame=frame.index)
        previous = expected.landmarks if adjacent else None
        if detection is None:
            detection = self._looked(lead, frame.pixels, expected)
        elif not previous:
            # The hair of a bowed head passes for a face at another turn. It must not draw the cover off the face.
            jumped = iou(detection.box[None], expected.box[None])[0, 0] < _STEADY_IOU
            if jumped and (near := self._looked(lead, frame.pixels, expected)):
                detection = replace(detection, box=bounds(np.reshape([detection.box, near.box], (4, 2))))
        if detection and not lead.is_due_a_mesh(frame.index, detection.score):
            return replace(detection, frame=frame.index)
        if detection:
            lead.tried_at = frame.index
            return self._senses.described(frame.pixels, replace(detection, frame=frame.index), previous)
        if previous and abs((frame.time_s or 0) - lead.detected_at_s) <= _MESH_ALONE_S:
            face = self._senses.described(frame.pixels, replace(expected, bridged=True), previous, alone=True)
            return face if face.landmarks else None
        return None

    def _looked(self, lead: _Lead, image: Image, expected: Face) -> Face | None:
        strength, near = self._senses.look_near(image, expected, roams=not lead.track.sure)
        return near if strength >= (_FOLLOW_LOOK if lead.track.sure else _WEAK_FOLLOW_LOOK) else None

    @staticmethod
    def _move(lead: _Lead, face: Face, step: Step) -> None:
        if frames := face.frame - lead.last.frame:
            lead.velocity = 0.6 * lead.velocity + 0.4 * (centre(face.box) - centre(lead.last.box)) / frames
        if face.box is not lead.last.box:  # a still face keeps its sketch, so that slow drift adds up
            lead.sketch = step.sketch
        lead.last, lead.seen_at_s = face, step.frame.time_s or 0
        if face.landmarks:
            lead.meshed_at = face.frame
        if not face.bridged:
            lead.detected_at_s = lead.seen_at_s

    def _advance(self, lead: _Lead, face: Face, step: Step, everyone: Array) -> None:
        track = lead.track
        crowded = (iou(face.box[None], everyone) > 0.05).sum() > 1
        if face is not lead.last:
            before, after = _patches(face, lead.sketch, step.sketch)
            jolted = before.size > 0 and longer_side(face.box) > 40 and likeness(before, after) < 0.5
            if jolted or crowded != lead.crowded or face.frame - lead.last.frame > 2:
                track.doubts.append(face.frame)
                lead.embed_at, lead.embedded = face.frame, 0
        lead.crowded, lead.stood_alone = crowded, lead.stood_alone or not crowded
        self._move(lead, face, step)
        track.faces.append(face)
        track.sure |= _is_sure(face)
        if face.landmarks and face.frame >= lead.embed_at:
            track.embeddings[face.frame] = self._senses.identity(step.frame.pixels, face.landmarks)
            lead.embedded += 1
            lead.embed_at = face.frame + _EMBED_EVERY * lead.embedded  # ever rarer while nothing is in doubt

    def _look_back(self, born: _Lead) -> None:
        """Follow a new face back through the frames still held, until it is lost or is another track's."""
        lead = replace(born)
        for step, seen in reversed(self._recent):
            face = self._sighting(lead, step, None)
            if face is None and lead.last.frame - step.frame.index < 3:
                continue
            if face is None or self._is_taken(face, seen):
                break
            self._move(lead, face, step)
            seen.append(face)
            born.track.faces.insert(0, face)
            if face.landmarks and not born.track.embeddings:
                born.track.embeddings[face.frame] = self._senses.identity(step.frame.pixels, face.landmarks)
        born.velocity = lead.velocity
