"""Re-identification within a clip: decide which stretches of track show the same person."""

import bisect
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby, pairwise

import numpy as np

from webui_anon.core.arrays import Array
from webui_anon.core.faces import Face, boxes_of
from webui_anon.core.geometry import centre, extent
from webui_anon.track.evidence import Track
from webui_anon.track.params import PEOPLE

SamePersonLimit = Callable[[Array], float]
"""For an embedding, the distance that hardly any stranger of its age comes under. For infants it is small."""


@dataclass(eq=False)
class _Piece:
    """A stretch of a track without a possible switch of person in it."""

    track: int
    shot: int
    faces: list[Face]
    embeddings: list[Array]
    reliable: list[Array]
    """The embeddings of faces that are large and frontal enough to say who they are."""
    person: "_Person | None" = None

    @property
    def embedding(self) -> Array:
        return np.asarray(np.mean(self.reliable, 0))

    @cached_property
    def is_doubtful(self) -> bool:
        return all(face.fate == "doubtful" for face in self.faces)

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
        self.total, self.count = sum(piece.reliable, self.total), self.count + len(piece.reliable)

    @property
    def is_doubtful(self) -> bool:
        """Whether all of its tracks are doubtful. Such tracks share a number where they can, so that review shows them
        together."""
        return all(piece.is_doubtful for piece in self.pieces)

    def can_be_in(self, piece: _Piece) -> bool:
        """Whether this person is not seen elsewhere during the piece."""
        first, last = piece.seen
        return not any(other.seen[0] <= last and first <= other.seen[1] for other in reversed(self.pieces))

    @property
    def embedding(self) -> Array:
        return np.asarray(self.total / self.count)


def _is_reliable(face: Face) -> bool:
    mesh = face.landmarks
    return mesh is not None and mesh.size >= PEOPLE.least_px and abs(mesh.pose.yaw) <= PEOPLE.most_yaw_deg


def _pieces(number: int, track: Track, shot_starts: list[int]) -> list[_Piece]:
    faces = track.faces
    shot = bisect.bisect_right(shot_starts, faces[len(faces) // 2].frame)
    first, frames = faces[0].frame, sorted(track.embeddings)
    pieces = []
    for start, stop in pairwise([first, *track.possible_switches, faces[-1].frame + 1]):
        inside = frames[bisect.bisect_left(frames, start) : bisect.bisect_left(frames, stop)]
        every = [track.embeddings[frame] for frame in inside]
        reliable = [track.embeddings[frame] for frame in inside if _is_reliable(faces[frame - first])]
        pieces.append(_Piece(number, shot, faces[start - first : stop - first], every, reliable))
    return pieces


def _anchors(pieces: list[_Piece]) -> list[_Piece]:
    """The pieces with enough reliable embeddings to say who a track shows. One frame is not enough: a hand may cover
    the face."""
    return [piece for piece in pieces if len(piece.reliable) > 1] or [max(pieces, key=lambda p: len(p.reliable))]


def _distance(piece: _Piece, person: _Person) -> float | None:
    return float(np.linalg.norm(person.embedding - piece.embedding)) if piece.reliable and person.count else None


def _by_face(
    piece: _Piece, before: _Person | None, people: list[_Person], limit_for: SamePersonLimit
) -> _Person | None:
    """Re-identify a piece by its embedding. ``before``, whom the track showed until now, is favoured."""
    if not piece.reliable:
        return None
    limit, costs = limit_for(piece.embedding), {}
    for person in people:
        if (distance := _distance(piece, person)) is None:
            continue
        if person is before and distance < limit + PEOPLE.surely_other:
            costs[person] = distance - PEOPLE.favour
        elif distance < limit and distance < limit_for(person.embedding):
            costs[person] = distance
    return next((person for person in sorted(costs, key=costs.__getitem__) if person.can_be_in(piece)), None)


def _by_place(piece: _Piece, people: list[_Person], limit_for: SamePersonLimit) -> _Person | None:
    """Re-identify a piece by position, for profiles and blurred faces: within a shot, people stay about where they
    were."""
    costs = {}
    for person in people:
        others = [other for other in person.pieces if other.shot == piece.shot]
        distance = _distance(piece, person)
        if others and (distance is None or distance < limit_for(piece.embedding) + PEOPLE.surely_other):
            nearest = min(others, key=lambda other: max(other.seen[0] - piece.seen[1], piece.seen[0] - other.seen[1]))
            earlier, later = sorted((nearest, piece), key=lambda each: each.seen[0])
            ends = boxes_of([earlier.faces[-1], later.faces[0]])
            costs[person] = float(np.linalg.norm(np.diff(centre(ends), axis=0)) / extent(ends).max())
    near = (person for person in sorted(costs, key=costs.__getitem__) if costs[person] <= PEOPLE.same_place)
    return next((person for person in near if person.can_be_in(piece)), None)


def _fill_in(pieces: list[_Piece], people: list[_Person]) -> None:
    """Give each remaining piece of a track to the person before it or, failing that, after it."""
    for order in (pieces, pieces[::-1]):
        for neighbour, piece in pairwise(order):
            if not piece.person and neighbour.person and neighbour.person.can_be_in(piece):
                piece.reliable = []  # too few to be trusted with the person's embedding
                neighbour.person.add(piece)
    stranger = _Person()
    for piece in pieces:
        if not piece.person:
            stranger.add(piece)
    people += [stranger] if stranger.pieces else []


def people_in(
    tracks: list[Track], shot_starts: list[int], limit_for: SamePersonLimit
) -> tuple[list[Face], dict[int, Array]]:
    """Number every face's track and person. Also returns the mean embedding of each person who has a mesh.

    The tracks have no gaps. One that changes person becomes two.
    """
    by_track = [_pieces(number, track, shot_starts) for number, track in enumerate(tracks)]
    people: list[_Person] = []
    showing: dict[int, _Person] = {}
    anchors = sorted((piece for pieces in by_track for piece in _anchors(pieces)), key=lambda piece: piece.seen[0])
    for piece in (piece for piece in anchors if piece.reliable):
        before = showing.get(piece.track)
        person = _by_face(piece, before, people, limit_for) or (None if before else _by_place(piece, people, limit_for))
        if person is None:
            people.append(person := _Person())
        person.add(piece)
        showing[piece.track] = person
    for number in showing:
        _fill_in(by_track[number], people)
    # Longest first, so that a very short track cannot claim a person from a long one.
    for pieces in sorted(by_track, key=lambda pieces: -len(tracks[pieces[0].track].faces)):
        if not pieces[0].person:
            whole = _Piece(pieces[0].track, pieces[0].shot, tracks[pieces[0].track].faces, [], [])
            person = _by_place(whole, people, limit_for)
            if person is None and whole.is_doubtful:
                person = next((each for each in people if each.is_doubtful and each.can_be_in(whole)), None)
            if person is None:
                people.append(person := _Person())
            for piece in pieces:
                person.add(piece)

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
        nearby = own or [each for piece in person.pieces for each in tracks[piece.track].embeddings.values()]
        if nearby:
            embeddings[number] = person.embedding if person.count else np.mean(nearby, 0)
    return numbered, embeddings
