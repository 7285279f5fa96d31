"""Decide which stretches of track show the same person."""

import bisect
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby, pairwise

import numpy as np

from webui_anon.core.arrays import Array
from webui_anon.core.faces import Face
from webui_anon.track.follow import Track

_SURELY_OTHER = 0.12  # this much further, and a track has changed person
_FAVOUR = 0.08  # how much nearer another person must be than the one whom the track was showing
_LEAST_PX, _MOST_YAW_DEG = 36, 40  # beyond these an embedding says little


SureLimit = Callable[[Array], float]
"""For an embedding, the distance that hardly any stranger of its age comes under. For infants it is small."""


@dataclass(eq=False)
class _Piece:
    """A stretch of one track with no doubt in it."""

    track: int
    faces: list[Face]
    embeddings: list[Array]
    telling: list[Array]
    """Those of the embeddings that come from a large enough, not too turned face."""
    person: "_Person | None" = None

    @cached_property
    def seen(self) -> tuple[int, int]:
        """The first and last frame with a sighting; an empty span if there is none."""
        frames = [face.frame for face in self.faces if not face.bridged]
        return (frames[0], frames[-1]) if frames else (self.faces[0].frame, -1)


@dataclass(eq=False)
class _Person:
    pieces: list[_Piece] = field(default_factory=list)
    total: Array | float = 0
    count: int = 0

    def add(self, piece: _Piece) -> None:
        piece.person = self
        self.pieces.append(piece)
        self.total, self.count = sum(piece.telling, self.total), self.count + len(piece.telling)

    def can_be_in(self, piece: _Piece) -> bool:
        """Nobody is in two places at once."""
        first, last = piece.seen
        return not any(other.seen[0] <= last and first <= other.seen[1] for other in reversed(self.pieces))

    @property
    def embedding(self) -> Array:
        return np.asarray(self.total / self.count)


def _is_telling(face: Face) -> bool:
    mesh = face.landmarks
    return mesh is not None and mesh.size >= _LEAST_PX and abs(mesh.pose.yaw) <= _MOST_YAW_DEG


def _pieces(number: int, track: Track, faces: list[Face]) -> list[_Piece]:
    first, frames = faces[0].frame, sorted(track.embeddings)
    pieces = []
    for start, stop in pairwise([first, *track.doubts, faces[-1].frame + 1]):
        inside = frames[bisect.bisect_left(frames, start) : bisect.bisect_left(frames, stop)]
        every = [track.embeddings[frame] for frame in inside]
        telling = [track.embeddings[frame] for frame in inside if _is_telling(faces[frame - first])]
        pieces.append(_Piece(number, faces[start - first : stop - first], every, telling))
    return pieces


def _anchors(pieces: list[_Piece]) -> list[_Piece]:
    """The pieces that say who a track shows. One odd frame, such as a hand over the face, says too little."""
    return [piece for piece in pieces if len(piece.telling) > 1] or [max(pieces, key=lambda p: len(p.telling))]


def _who(piece: _Piece, before: _Person | None, people: list[_Person], limit_for: SureLimit) -> _Person | None:
    """``before`` is whom the track showed until now. In doubt, anyone else is a new person."""
    if not piece.telling:
        return None
    embedding = np.mean(piece.telling, 0)
    limit = limit_for(embedding)
    costs = {}
    for person in (person for person in people if person.count):
        distance = float(np.linalg.norm(person.embedding - embedding))
        if person is before and distance < limit + _SURELY_OTHER:
            costs[person] = distance - _FAVOUR
        elif distance < limit and distance < limit_for(person.embedding):
            costs[person] = distance
    return next((person for person in sorted(costs, key=costs.__getitem__) if person.can_be_in(piece)), None)


def _fill_in(pieces: list[_Piece]) -> None:
    """Give each remaining piece of a track to the person before it or, failing that, after it."""
    for order in (pieces, pieces[::-1]):
        for neighbour, piece in pairwise(order):
            if not piece.person and neighbour.person and neighbour.person.can_be_in(piece):
                piece.telling = []  # too few to be trusted with the person's embedding
                neighbour.person.add(piece)
    stranger = _Person()
    for piece in pieces:
        if not piece.person:
            stranger.add(piece)


def people_in(tracks: list[tuple[Track, list[Face]]], limit_for: SureLimit) -> tuple[list[Face], dict[int, Array]]:
    """Number every face's track and person. Also returns the mean embedding of each person who has a mesh.

    Each track comes with its faces, bridged and without gaps. One that changes person becomes two.
    """
    by_track = [_pieces(number, track, faces) for number, (track, faces) in enumerate(tracks)]
    people: list[_Person] = []
    showing: dict[int, _Person] = {}
    for piece in sorted((piece for pieces in by_track for piece in _anchors(pieces)), key=lambda piece: piece.seen[0]):
        person = _who(piece, showing.get(piece.track), people, limit_for)
        if person is None:
            people.append(person := _Person())
        person.add(piece)
        showing[piece.track] = person
    for pieces in by_track:
        _fill_in(pieces)

    runs = [list(run) for pieces in by_track for _, run in groupby(pieces, lambda piece: piece.person)]
    numbers: dict[_Person, int] = {}
    numbered = []
    for track, run in enumerate(sorted(runs, key=lambda run: run[0].seen[0])):
        assert run[0].person
        number = numbers.setdefault(run[0].person, len(numbers))
        numbered += [replace(face, track=track, person=number) for piece in run for face in piece.faces]

    embeddings = {}
    for person, number in numbers.items():
        # A mesh that was interpolated, or found on the way back in time, has no embedding of its own.
        own = [embedding for piece in person.pieces for embedding in piece.embeddings]
        nearby = own or [each for piece in person.pieces for each in tracks[piece.track][0].embeddings.values()]
        if nearby:
            embeddings[number] = person.embedding if person.count else np.mean(nearby, 0)
    return numbered, embeddings
