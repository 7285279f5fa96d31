"""Gather evidence: follow everything that may be a face from frame to frame, and back in time from where it was found.

Nothing is decided here. A track holds sightings with their sources and confidences, and ``decide`` reads them.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress

import numpy as np

from webui_anon.core.arrays import Array
from webui_anon.core.clip import Footage, Frame
from webui_anon.core.faces import Face, boxes_of
from webui_anon.core.geometry import iou, longer_side, scaled
from webui_anon.runtime.threads import ordered_map
from webui_anon.track.changes import likeness
from webui_anon.track.cursor import Cursor, FaceModels
from webui_anon.track.evidence import Track
from webui_anon.track.history import History
from webui_anon.track.params import EVIDENCE, FOLLOW
from webui_anon.track.schedule import Step


@dataclass(eq=False)
class _Active:
    """A track that may go on."""

    track: Track
    head: Cursor
    tail: Cursor | None
    """The cursor at its first sighting, which goes back in time. None once the confirmed face has been followed
    back."""
    followed_back: bool = False
    crowded: bool = False
    embed_at: int = 0
    embedded: int = 0

    def is_open(self, frame: Frame) -> bool:
        head = self.head
        recent = head.confirmed and (frame.time_s or 0) - head.seen_at_s <= FOLLOW.lost_s
        return recent or frame.index - head.last.frame <= FOLLOW.lost_frames


def _overlap(face: Face, boxes: Array) -> Array:
    return np.asarray(iou(face.box[None], boxes)[0])


def _is_taken(face: Face, boxes: Array) -> bool:
    return bool((_overlap(face, boxes) > FOLLOW.same_iou).any())


def _neighbours(face: Face, boxes: Array) -> Array:
    """Those that a crop around the face would show, but that are not the face itself."""
    near = iou(scaled(face.box, 2)[None], boxes)[0] > 0
    return np.asarray(boxes[near & (_overlap(face, boxes) < FOLLOW.near_iou)])


class Tracker:
    """Give ``add`` each frame's search in order, then call ``finish``."""

    def __init__(self, models: FaceModels, footage: Footage) -> None:
        self.shot_starts: list[int] = []
        self._models, self._history = models, History(footage)
        self._tracks: list[Track] = []
        self._active: list[_Active] = []
        self._taken: dict[int, list[tuple[Array, bool]]] = defaultdict(list)
        """By frame of this shot, each sighting's box and whether its track was confirmed."""

    def add(self, step: Step, found: list[Face]) -> None:
        frame, thumbnail = step.frame, step.thumbnail
        self._close([each for each in self._active if step.starts_shot or not each.is_open(frame)])
        if step.starts_shot:
            self.shot_starts.append(frame.index)
            self._taken.clear()
        found = [replace(face, frame=frame.index) for face in found]
        if thumbnail is None:
            self._tracks += ordered_map(lambda face: self._track_in_photo(face, frame), self._assessed(found, frame))
            return
        self._history.add(frame, thumbnail)
        sightings = self._followed(frame, thumbnail)
        unbroken = (face for each, face in sightings.items() if each.head.last.frame == frame.index - 1)
        strong = boxes_of(face for face in unbroken if face.score >= FOLLOW.strong_score)
        unexplained = [face for face in found if not (_overlap(face, strong) > FOLLOW.explained_iou).any()]
        detections = self._assessed(unexplained, frame)
        fresh = self._corrected(sightings, detections, frame)
        for track in ordered_map(lambda face: self._started(face, frame, thumbnail), fresh):
            self._tracks.append(track.track)
            if (track.head.last.confidence or 0) >= FOLLOW.birth:
                self._active.append(track)
                sightings[track] = track.track.faces.pop()  # it is added below, like any other
        everyone = boxes_of(sightings.get(each) or each.head.last for each in self._active)
        for _ in ordered_map(lambda pair: self._advance(*pair, frame, thumbnail, everyone), sightings.items()):
            pass
        for each, face in sightings.items():
            self._claim(each.head, face)
            self._look_into_gap(each)
            if len(each.head.confidences) == EVIDENCE.window:
                self._follow_back(each)

    def finish(self) -> list[Track]:
        self._close(self._active)
        return self._tracks

    def _close(self, ended: list[_Active]) -> None:
        for each in ended:
            self._follow_back(each)
        self._active = [each for each in self._active if each not in ended]

    def _assessed(self, found: list[Face], frame: Frame) -> list[Face]:
        """Measure each detection's confidence, and keep one for each face. If that moved a box onto a neighbour, it is
        measured again with the neighbour ignored."""
        assess = partial(self._models.redetector.assessed, frame.pixels)
        faces = list(ordered_map(assess, found))
        boxes = boxes_of(faces)
        same, strayed = iou(boxes, boxes) > FOLLOW.same_iou, iou(boxes_of(found), boxes) < FOLLOW.same_iou
        first, again = np.zeros(len(faces), bool), {}
        for index in sorted(range(len(faces)), key=lambda at: (strayed[at, at], -(faces[at].confidence or 0))):
            rivals = same[index] & first
            first[index] = not rivals.any()
            if rivals.any() and strayed[index, rivals].all():
                again[index] = assess(found[index], boxes[rivals])
        return [again.get(index, face) for index, face in enumerate(faces) if first[index] or index in again]

    def _with_landmarks(self, face: Face, frame: Frame) -> Face:
        possible = (face.confidence or 0) >= EVIDENCE.possible
        return self._models.fit_landmarks(frame.pixels, face, None) if possible else face

    def _track_in_photo(self, face: Face, frame: Frame) -> Track:
        """In a photo, each face is a track."""
        face = self._with_landmarks(face, frame)
        mesh = face.landmarks
        return Track([face], {face.frame: self._models.embed(frame.pixels, mesh)} if mesh else {})

    def _started(self, face: Face, frame: Frame, thumbnail: Array) -> _Active:
        face = self._with_landmarks(face, frame)
        cursor = Cursor.at(self._models, face, frame, thumbnail)
        return _Active(Track([face]), cursor, replace(cursor))

    def _followed(self, frame: Frame, thumbnail: Array) -> dict[_Active, Face]:
        """Each track's sighting. Where two come to one face, it goes to the track that was nearest to it."""

        def claim(pair: tuple[_Active, Face]) -> tuple[bool, float]:
            head = pair[0].head
            overlap = float(_overlap(pair[1], head.last.box[None])[0])
            return head.is_trusted(frame), overlap / (frame.index - head.last.frame)

        firm = np.reshape([box for box, confirmed in self._taken[frame.index - 1] if confirmed], (-1, 4))
        faces = ordered_map(
            lambda each: each.head.sighting(frame, thumbnail, _neighbours(each.head.last, firm)), self._active
        )
        seen = [(each, face) for each, face in zip(self._active, faces, strict=True) if face]
        sightings: dict[_Active, Face] = {}
        for each, face in sorted(seen, key=claim, reverse=True):
            boxes = boxes_of(sightings.values())
            touched = compress(sightings, _overlap(face, boxes) > FOLLOW.near_iou)
            successor = next(
                (other for other in touched if other.head.yields_to(sightings[other], each.head, face)), None
            )
            if successor:
                sightings[successor] = face
            if not successor and not _is_taken(face, boxes):
                sightings[each] = face
            elif successor or _is_taken(each.head.last, boxes):
                self._close([each])  # it has become a second box on another track's face
            elif (own := each.head.sighting(frame, thumbnail, boxes)) and not _is_taken(own, boxes):
                sightings[each] = own
        return sightings

    def _corrected(self, sightings: dict[_Active, Face], detections: list[Face], frame: Frame) -> list[Face]:
        """Give detections to the tracks that lost their face, or follow it poorly. Returns those that are new."""
        fresh, corrected = [], set()
        places = boxes_of(sightings.get(each) or each.head.expected(frame.index) for each in self._active)
        for face in detections:
            overlaps = _overlap(face, places)
            nearest = self._active[int(overlaps.argmax())] if overlaps.max(initial=0) > FOLLOW.near_iou else None
            if nearest and nearest not in corrected and nearest.head.is_improved_by(face, sightings.get(nearest)):
                sightings[nearest] = nearest.head.measured(face, frame, nearest.head.expected(frame.index))
                corrected.add(nearest)
            elif not _is_taken(face, boxes_of(sightings.values())):
                fresh.append(face)
        return fresh

    def _advance(self, active: _Active, face: Face, frame: Frame, thumbnail: Array, everyone: Array) -> None:
        track, head = active.track, active.head
        crowded = bool((_overlap(face, everyone) > FOLLOW.crowded_iou).sum() > 1)
        if track.faces:
            before, after = head.patches(face, thumbnail)
            large = before.size > 0 and longer_side(face.box) > FOLLOW.jolt_px
            jolted = large and likeness(before, after) < FOLLOW.jolt_likeness
            if jolted or crowded != active.crowded or face.frame - head.last.frame >= FOLLOW.lost_frames:
                track.possible_switches.append(face.frame)
                active.embed_at, active.embedded = face.frame, 0
            head.move_to(face, frame, thumbnail)
        active.crowded = crowded
        track.faces.append(face)
        if face.landmarks and face.frame >= active.embed_at:
            track.embeddings[face.frame] = self._models.embed(frame.pixels, face.landmarks)
            active.embedded += 1
            active.embed_at = face.frame + FOLLOW.embed_every * active.embedded

    def _claim(self, cursor: Cursor, face: Face) -> None:
        self._taken[face.frame].append((face.box, cursor.confirmed))

    def _follow_back(self, active: _Active) -> None:
        """Follow a track back in time until the face is lost, meets another track, or the shot begins.

        This is done once when it may be a face, and again, accepting fainter sightings, when it is confirmed.
        """
        tail, track, head = active.tail, active.track, active.head
        if tail is None or not (head.confirmed or (not active.followed_back and head.best_confidence >= FOLLOW.birth)):
            return
        active.followed_back = True
        if head.confirmed:
            tail.confirmed, tail.supported_at_s, active.tail = True, head.supported_at_s, None
        track.faces[:0] = self._sightings_before(tail, self.shot_starts[-1], track)

    def _look_into_gap(self, active: _Active) -> None:
        """A face that is found again may have shown for a while, away from where it was being sought."""
        faces, head = active.track.faces, active.head
        if head.confirmed and len(faces) > 1 and faces[-1].frame - faces[-2].frame > FOLLOW.lost_frames:
            faces[-1:-1] = self._sightings_before(
                replace(head, velocity=np.zeros(2)), faces[-2].frame + 1, active.track
            )

    def _sightings_before(self, tail: Cursor, first: int, track: Track) -> list[Face]:
        """Move a cursor back, at most to the frame ``first``. Returns what it saw, in frame order."""
        earlier, fair_at = [], tail.last.frame
        for frame, thumbnail in self._history.backwards(range(first, tail.last.frame)):
            rivals = np.reshape([box for box, firm in self._taken[frame.index] if firm >= tail.confirmed], (-1, 4))
            face = tail.sighting(frame, thumbnail, _neighbours(tail.last, rivals))
            if face and _is_taken(face, rivals):
                break
            if face:
                tail.move_to(face, frame, thumbnail)
                self._claim(tail, face)
                earlier.append(face)
                fair_at = frame.index if face.score >= FOLLOW.fair_score else fair_at
                if face.landmarks and not track.embeddings:
                    track.embeddings[face.frame] = self._models.embed(frame.pixels, face.landmarks)
            # Frames are decoded again only for a face that still shows.
            shown_at = tail.last.frame if self._history.holds(frame.index - 1) else fair_at
            if shown_at - frame.index >= FOLLOW.lost_frames:
                break
        return earlier[::-1]
