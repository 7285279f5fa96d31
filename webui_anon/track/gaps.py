"""Cover the frames in which a tracked face was not seen: between sightings, and a little past both ends."""

import bisect
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

import numpy as np

from webui_anon.core.arrays import Array
from webui_anon.core.faces import Face
from webui_anon.core.geometry import bounds, centre, extent, hull_of
from webui_anon.core.landmarks import Landmarks
from webui_anon.track.follow import Track

_REACH_S = 0.2
_FLASH_FRAMES = 3  # a "shot" this short is a flash or a whip pan, and stops no track
_GROWTH_PER_FRAME, _MOST_GROWTH = 0.02, 0.15  # per side, as a share of the box
_MESH_GAP_FRAMES, _MESH_RUN_FRAMES = 3, 4


def _unseen(like: Face, frame: int, boxes: Sequence[Array], frames_from_a_sighting: int) -> Face:
    box = bounds(np.reshape(boxes, (-1, 2)))
    growth = min(_GROWTH_PER_FRAME * frames_from_a_sighting, _MOST_GROWTH) * extent(like.box)
    return Face(box + np.concatenate([-growth, growth]), 0, like.roll_rad, frame=frame, bridged=True)


def _between(start: Face, end: Face) -> Iterator[Face]:
    """The face may have moved at any time in the gap, so each box reaches well along the way in both directions."""
    for frame in range(start.frame + 1, end.frame):
        share = (frame - start.frame) / (end.frame - start.frame)
        slack = min(share, 1 - share)
        boxes = [start.box + (end.box - start.box) * along for along in (share - slack, share + slack)]
        yield _unseen(start, frame, boxes, min(frame - start.frame, end.frame - frame))


def _beyond(faces: Sequence[Face], frames: range) -> Iterator[Face]:
    """``faces`` runs from the track's end inwards. The face may stop or go on as it was going."""
    end, earlier = faces[0], faces[-1]
    velocity = (centre(end.box) - centre(earlier.box)) / ((end.frame - earlier.frame) or 1)
    for frame in frames:
        ahead = np.clip(velocity * (frame - end.frame), -extent(end.box), extent(end.box))
        yield _unseen(end, frame, [end.box, end.box + np.tile(ahead, 2)], abs(frame - end.frame))


def _shot_around(frame: int, edges: list[int]) -> range:
    first = bisect.bisect_right(edges, frame) - 1
    last = first + 1
    while first > 0 and edges[first] - edges[first - 1] <= _FLASH_FRAMES:
        first -= 1
    while last + 1 < len(edges) and edges[last + 1] - edges[last] <= _FLASH_FRAMES:
        last += 1
    return range(edges[first], edges[last])


def bridged(track: Track, shot_starts: list[int], times_s: list[float]) -> list[Face]:
    """One face for every frame from before the track's first sighting to after its last."""
    seen = track.faces
    first, last = seen[0].frame, seen[-1].frame
    shot = _shot_around(first, [*shot_starts, len(times_s)])
    reach_s, least = (_REACH_S, 3) if track.sure else (0, 2)
    start = min(bisect.bisect_left(times_s, times_s[first] - reach_s), first - least)
    stop = max(bisect.bisect_right(times_s, times_s[last] + reach_s), last + least + 1)
    faces = [*_beyond(seen[:4], range(max(start, shot.start), first)), seen[0]]
    for before, after in pairwise(seen):
        faces += [*_between(before, after), after]
    return [*faces, *_beyond(seen[:-5:-1], range(last + 1, min(stop, shot.stop)))]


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
        if not meshed and run.start > 0 and run.stop < len(faces) and run.stop - run.start <= _MESH_GAP_FRAMES:
            faces[run] = [_meshed_between(faces[run.start - 1], face, faces[run.stop]) for face in faces[run]]
    for meshed, run in list(mesh_runs(faces)):
        if meshed and run.stop - run.start < min(_MESH_RUN_FRAMES, len(faces)):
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
