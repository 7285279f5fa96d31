"""Decide which stretches of track show the same person."""

import bisect
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from webui_anon.core.arrays import Array
from webui_anon.core.faces import AgeGroup, Face
from webui_anon.track.follow import Track

SURELY_SAME: dict[AgeGroup, float] = {"infant": 0.3, "child": 0.38, "teen": 0.45, "adult": 0.5, "senior": 0.48}
"""Embedding distances that about one pair of strangers in a thousand comes under, in each age group."""
_SURELY_OTHER = 0.14  # this much further, and a track has changed person
_FAVOUR = 0.08  # how much nearer another person must be than the one whom the track was showing
_LEAST_PX, _MOST_YAW_DEG = 36, 40  # beyond these an embedding says little


@dataclass(eq=False)
class _Piece:
    """A stretch of one track with no doubt in it."""

    track: int
    faces: list[Face]
    embeddings: list[Array]
    telling: list[Array]
    """Those of the embeddings that come from a large enough, not too turned face."""

    @property
    def seen(self) -> tuple[int, int]:
        frames = [face.frame for face in self.faces if not face.bridged] or [self.faces[0].frame]
        return frames[0], frames[-1]


@dataclass(eq=False)
class _Person:
    number: int
    pieces: list[_Piece] = field(default_factory=list)
    until: int = -1
    total: Array | float = 0
    count: int = 0

    def add(self, piece: _Piece) -> None:
        self.pieces.append(piece)
        self.until = max(self.until, piece.seen[1])
        self.total, self.count = sum(piece.telling, self.total), self.count + len(piece.telling)


def _is_telling(face: Face) -> bool:
    mesh = face.landmarks
    return mesh is not None and mesh.size >= _LEAST_PX and abs(mesh.pose.yaw) <= _MOST_YAW_DEG


def _pieces(number: int, track: Track, faces: list[Face]) -> list[_Piece]:
    first, frames = faces[0].frame, sorted(track.embeddings)
    pieces = []
    for start, stop in pairwise([first, *track.doubts, faces[-1].frame + 1]):
        inside = frames[bisect.bisect_left(frames, start) : bisect.bisect_left(frames, stop)]
        telling = [track.embeddings[frame] for frame in inside if _is_telling(faces[frame - first])]
        pieces.append(
            _Piece(number, faces[start - first : stop - first], [track.embeddings[f] for f in inside], telling)
        )
    return pieces


def _who(
    piece: _Piece, before: _Person | None, people: list[_Person], age_of: Callable[[Array], AgeGroup]
) -> _Person | None:
    """Nobody is in two places at once, and in doubt a new track is a new person."""
    start = piece.seen[0]
    if before and before.until >= start and before.pieces[-1].track != piece.track:
        before = None  # another track has turned out to be that person
    if not piece.telling:
        return before
    embedding = np.mean(piece.telling, 0)
    limit = SURELY_SAME[age_of(embedding)]
    costs = {}
    for person in people:
        if person.count and (person is before or person.until < start):
            known = np.asarray(person.total / person.count)
            distance = float(np.linalg.norm(known - embedding))
            # One odd frame, such as a hand over the face, must not give someone a new face.
            if person is before and (distance < limit + _SURELY_OTHER or len(piece.telling) < 2):
                costs[person] = distance - _FAVOUR
            elif distance < min(limit, SURELY_SAME[age_of(known)]):
                costs[person] = distance
    if before and not before.count:
        return before
    return min(costs, key=costs.__getitem__, default=None)


def people_in(
    tracks: list[tuple[Track, list[Face]]], age_of: Callable[[Array], AgeGroup]
) -> tuple[list[Face], dict[int, Array]]:
    """Number every face's track and person. Also returns the mean embedding of each person who has one.

    Each track comes with its faces, bridged and without gaps. One that changes person becomes two.
    """
    pieces = [piece for number, (track, faces) in enumerate(tracks) for piece in _pieces(number, track, faces)]
    people: list[_Person] = []
    showing: dict[int, tuple[_Person, int]] = {}
    numbered, count = [], 0
    for piece in sorted(pieces, key=lambda piece: piece.seen[0]):
        before, number = showing.get(piece.track, (None, 0))
        person = _who(piece, before, people, age_of)
        if person is None:
            people.append(person := _Person(len(people)))
        if person is not before:
            number, count = count, count + 1
        person.add(piece)
        showing[piece.track] = person, number
        numbered += [replace(face, track=number, person=person.number) for face in piece.faces]

    embeddings = {}
    for person in people:
        # A mesh that was interpolated, or found on the way back in time, has no embedding of its own.
        own = [embedding for piece in person.pieces for embedding in piece.embeddings]
        nearby = own or list(tracks[person.pieces[0].track][0].embeddings.values())
        if nearby:
            embeddings[person.number] = np.asarray(person.total / person.count) if person.count else np.mean(nearby, 0)
    return numbered, embeddings
