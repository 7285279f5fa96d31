"""Join the stretches of one face, and cover the frames in which it was not seen: between them, and past both ends."""

import bisect
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

import numpy as np

from webui_anon.core.arrays import Array
from webui_anon.core.faces import Face
from webui_anon.core.geometry import bounds, centre, extent, hull_of, longer_side
from webui_anon.core.landmarks import Landmarks
from webui_anon.track.decide import is_certain
from webui_anon.track.evidence import Track
from webui_anon.track.params import GAPS

_UNSEEN = "tracked through frames in which it was not seen"


def _gap_cost(before: Face, after: Face, longest_s: float, times_s: Sequence[float]) -> float:
    """How unlikely it is that a face got from one sighting to the other. Under 1, the gap between them is bridged."""
    frames, sizes = after.frame - before.frame, (longer_side(before.box), longer_side(after.box))
    if "doubtful" in (before.fate, after.fate):
        wait = (frames - 1.5) / GAPS.doubtful_frames
    else:
        wait = (times_s[after.frame - 1] - times_s[before.frame]) / longest_s
    distance = float(np.linalg.norm(centre(after.box) - centre(before.box))) / np.mean(sizes) / GAPS.farthest
    growth = abs(math.log(sizes[0] / sizes[1], GAPS.most_growth))
    return max(wait, distance, growth) if frames > 0 else math.inf


def linked(stretches: Sequence[Track], shot_starts: list[int], times_s: Sequence[float]) -> list[Track]:
    """Each stretch continues the likeliest one that ended shortly before it in its shot."""
    ordered = sorted(stretches, key=lambda stretch: stretch.faces[0].frame)
    starts, pairs = [stretch.faces[0].frame for stretch in ordered], []
    certain = [any(map(is_certain, stretch.faces)) for stretch in ordered]
    for index, stretch in enumerate(ordered):
        last = stretch.faces[-1]
        shot = _shot_around(last.frame, [*shot_starts, len(times_s)])
        stop = min(bisect.bisect_right(times_s, times_s[last.frame] + GAPS.longest_s) + 1, shot.stop)
        for later in range(bisect.bisect_right(starts, last.frame), bisect.bisect_left(starts, stop)):
            longest_s = GAPS.longest_s if certain[index] and certain[later] else GAPS.uncertain_s
            if (cost := _gap_cost(last, ordered[later].faces[0], longest_s, times_s)) < 1:
                pairs.append((cost + times_s[starts[later]] - times_s[last.frame], index, later))
    following: dict[int, int] = {}
    continued = set()
    for _, index, later in sorted(pairs):
        if index not in following and later not in continued:
            following[index] = later
            continued.add(later)
    for index, later in sorted(following.items(), reverse=True):
        track, rest = ordered[index], ordered[later]
        track.possible_switches += [rest.faces[0].frame, *rest.possible_switches]
        track.faces += rest.faces
        track.dropped_around = track.dropped_around[0], rest.dropped_around[1]
        track.embeddings |= rest.embeddings
    return [track for index, track in enumerate(ordered) if index not in continued]


def _unseen(like: Face, frame: int, boxes: Sequence[Array]) -> Face:
    box = bounds(np.reshape(boxes, (-1, 2)))
    return Face(box, 0, like.roll_rad, frame=frame, source="bridged", fate=like.fate, reason=_UNSEEN)


def _between(start: Face, end: Face) -> Iterator[Face]:
    """The face may have moved at any time in the gap, so each box reaches some way along in both directions."""
    way = end.box - start.box
    most = GAPS.slack * longer_side(start.box) / max(float(np.abs(way).max()), 1)
    for frame in range(start.frame + 1, end.frame):
        share = (frame - start.frame) / (end.frame - start.frame)
        slack = min(share, 1 - share, most)
        yield _unseen(start, frame, [start.box + way * along for along in (share - slack, share + slack)])


def _beyond(faces: Sequence[Face], frames: range) -> Iterator[Face]:
    """``faces`` runs from the track's end inwards. The face may slow down or go on as it was going."""
    end, earlier = faces[0], faces[-1]
    velocity = (centre(end.box) - centre(earlier.box)) / ((end.frame - earlier.frame) or 1)
    was_lost = end.fate == "face" and len(faces) > 1 and (end.score >= GAPS.reach_score or end.landmarks)
    for frame in frames if was_lost or longer_side(end.box) < GAPS.tiny_px else ():
        ahead = np.clip(velocity * (frame - end.frame), -extent(end.box), extent(end.box))
        yield _unseen(end, frame, [end.box + np.tile(ahead, 2) * along for along in (1 / 3, 1)])


def _shot_around(frame: int, edges: list[int]) -> range:
    first = bisect.bisect_right(edges, frame) - 1
    last = first + 1
    while first > 0 and edges[first] - edges[first - 1] <= GAPS.flash_frames:
        first -= 1
    while last + 1 < len(edges) and edges[last + 1] - edges[last] <= GAPS.flash_frames:
        last += 1
    return range(edges[first], edges[last])


def bridged(track: Track, shot_starts: list[int], times_s: Sequence[float]) -> list[Face]:
    """One face for every frame from a track's first sighting to its last and, unless those are doubtful, beyond."""
    seen = track.faces
    first, last = seen[0].frame, seen[-1].frame
    shot = _shot_around(first, [*shot_starts, len(times_s)])
    start = min(bisect.bisect_left(times_s, times_s[first] - GAPS.reach_s), first - GAPS.reach_frames)
    stop = max(bisect.bisect_right(times_s, times_s[last] + GAPS.reach_s), last + GAPS.reach_frames + 1)
    start, stop = first if track.dropped_around[0] else start, last if track.dropped_around[1] else stop
    faces = [*_beyond(seen[:4], range(max(start, shot.start), first)), seen[0]]
    for before, after in pairwise(seen):
        faces += [*_between(before, after), after]
    return [*faces, *_beyond(seen[:-5:-1], range(last + 1, min(stop, shot.stop)))]


def within(face: Face, size: tuple[int, int]) -> Face:
    """A box that tracking carried out of the picture is held at its edge, so that every face has a mask."""
    outside = np.maximum(1 - face.box[2:], 0) - np.maximum(face.box[:2] + 1 - size, 0)
    return face.shifted(outside) if outside.any() else face


def mesh_runs(faces: list[Face]) -> Iterator[tuple[bool, slice]]:
    """Each stretch of faces that all have, or all lack, a mesh."""
    at = 0
    for meshed, run in groupby(faces, lambda face: face.landmarks is not None):
        length = sum(1 for _ in run)
        yield meshed, slice(at, at + length)
        at += length


def steady_meshes(faces: list[Face]) -> list[Face]:
    """Keep a face from blinking between surrogate and patch: fill in short losses of the mesh, drop short finds."""
    for meshed, run in list(mesh_runs(faces)):
        if not meshed and run.start > 0 and run.stop < len(faces) and run.stop - run.start <= GAPS.mesh_gap_frames:
            faces[run] = [_meshed_between(faces[run.start - 1], face, faces[run.stop]) for face in faces[run]]
    for meshed, run in list(mesh_runs(faces)):
        if meshed and run.stop - run.start < min(GAPS.mesh_run_frames, len(faces)):
            faces[run] = [
                replace(f, landmarks=None, light=None, also_covers=hull_of(f.landmarks.points))
                for f in faces[run]
                if f.landmarks
            ]
    return faces


def _meshed_between(start: Face, face: Face, end: Face) -> Face:
    assert start.landmarks and end.landmarks and start.light is not None and end.light is not None
    share = (face.frame - start.frame) / (end.frame - start.frame)
    points = start.landmarks.points * (1 - share) + end.landmarks.points * share
    return replace(face, landmarks=Landmarks(points), light=start.light * (1 - share) + end.light * share)
