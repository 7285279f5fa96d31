"""Decide what happens to every stretch of every track, and record why.

A *face* is replaced, also in the frames in which it was not seen. A *doubtful* stretch gets a tight patch where it was
seen, and is not enough for its file to be written. A *dropped* stretch is left alone, and listed for review. A box's
roll never counts against it, since infants lie at any angle.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import compress, groupby, pairwise
from typing import NamedTuple

import numpy as np

from webui_anon.core.arrays import Array
from webui_anon.core.faces import Face, Fate, boxes_of
from webui_anon.core.geometry import centre, corners, extent, iou, scaled, share_inside
from webui_anon.track.evidence import Track, levels
from webui_anon.track.params import DECIDE, EVIDENCE, GAPS


class Decision(NamedTuple):
    fate: Fate
    reason: str


CERTAIN = Decision("face", "certainly a face")
CLEAR = Decision("face", "clearly a face")
CONTINUED = Decision("face", "it continues a clear face")
NEARBY = Decision("doubtful", "a face, or what may be one, was there just before or after")
POSSIBLE = Decision("doubtful", "it may be a face")
WEAK = Decision("dropped", "too little evidence of a face")
SECOND_BOX = Decision("dropped", "a second box on a face that is hidden")
_SUREST_FIRST = CERTAIN, CLEAR, CONTINUED, NEARBY, POSSIBLE, WEAK, SECOND_BOX


@dataclass(eq=False)
class _Sighting:
    track: Track
    face: Face
    level: float
    """The evidence around it: its track's confidence, averaged over time."""
    need: float
    """The evidence that a sighting of its size needs for a patch."""
    decision: Decision

    def decided(self) -> Face:
        """Only a face keeps its mesh, so that no surrogate is drawn on a fist."""
        face = replace(self.face, fate=self.decision.fate, reason=self.decision.reason)
        return face if face.fate == "face" else replace(face, landmarks=None, light=None)


def decide(tracks: Sequence[Track], times_s: Sequence[float]) -> list[Track]:
    """The tracks, cut wherever their fate changes. ``times_s`` is empty for photos."""
    runs = [(track, run) for track in tracks for run in _unbroken(track, times_s)]
    sightings = [_by_own_evidence(track, run, times_s) for track, run in runs]
    by_frame = defaultdict(list)
    for own in sightings:
        for each in own:
            by_frame[each.face.frame].append(each)
    if times_s:
        _keep_what_is_nearby(sightings, by_frame, times_s)
    seen_apart = cache(_were_seen_apart)
    for together in by_frame.values():
        _drop_second_boxes(together, seen_apart)
    stretches: list[Track] = []
    for (track, _), own in zip(runs, sightings, strict=True):
        parts = [list(part) for _, part in groupby((each.decided() for each in own), lambda face: face.fate)]
        dropped = [False, *(part[0].fate == "dropped" for part in parts), False]
        stretches += [track.part(part, (dropped[at], dropped[at + 2])) for at, part in enumerate(parts)]
    return stretches


def is_certain(face: Face) -> bool:
    return face.reason == CERTAIN.reason


def is_clear(face: Face) -> bool:
    """Whether this is a clear face: a detector saw it, and its track's evidence leaves no doubt. ``bench`` and
    ``verify`` judge only these."""
    return face.reason in (CERTAIN.reason, CLEAR.reason) and not face.bridged


def _without_loose_ends(faces: list[Face]) -> list[Face]:
    """Drop boxes that only template matching gave, unless a detector saw the face before and after them. They may have
    stuck to the background."""
    kept: list[Face] = []
    for matched, group in groupby(enumerate(faces), lambda each: each[1].source == "matched"):
        indices, run = zip(*group, strict=True)
        start, stop = indices[0] - 1, indices[-1] + 1
        closed = start >= 0 and stop < len(faces) and faces[stop].frame - faces[start].frame == stop - start
        kept += run if closed or not matched else ()
    return kept


def _unbroken(track: Track, times_s: Sequence[float]) -> Iterator[list[Face]]:
    """Evidence does not carry over a long gap, after which a track may be on something else."""
    faces = _without_loose_ends(track.faces)
    run = faces[:1]
    for before, after in pairwise(faces):
        if times_s[after.frame - 1] - times_s[before.frame] > DECIDE.break_s:
            yield run
            run = []
        run.append(after)
    yield run


def _evidence(faces: list[Face], *, is_photo: bool) -> tuple[Array, Array]:
    """Two values for each sighting. The first is the confidence averaged over time, which alone can confirm a face. The
    second also takes the sighting's own confidence, so that a face in a single frame is patched."""
    measured = {face.frame: face.confidence for face in faces if face.confidence is not None} or {0: 0.0}
    values = np.array(list(measured.values()))
    lasting = values if is_photo else levels(values.tolist())
    either = np.maximum(lasting, values - EVIDENCE.shortfall * (EVIDENCE.window - 1))
    frames = [face.frame for face in faces]
    return np.interp(frames, list(measured), lasting), np.interp(frames, list(measured), either)


def _by_own_evidence(track: Track, faces: list[Face], times_s: Sequence[float]) -> list[_Sighting]:
    (lasting, level), boxes = _evidence(faces, is_photo=not times_s), boxes_of(faces)
    sizes, meshed = extent(boxes).max(1), np.array([face.landmarks is not None for face in faces])
    with_mesh = lasting + EVIDENCE.mesh_worth * meshed
    certain = with_mesh >= (EVIDENCE.certain if times_s else EVIDENCE.certain_in_photo)
    confirming = certain | (with_mesh >= EVIDENCE.confirms)
    clear = confirming | ((level >= EVIDENCE.clear) & confirming.any())
    needs = np.interp(sizes, *np.transpose(DECIDE.needs if times_s else DECIDE.photo_needs))
    if not times_s and faces[0].source != "yunet":
        needs[:] = 0
    times = np.array([times_s[face.frame] if times_s else 0 for face in faces])
    held = stayed = np.zeros(len(faces), bool)
    if clear.any():
        nearest, marks = _nearest(clear, times), times[clear]
        apart_s = np.diff([-np.inf, *marks, np.inf])[np.searchsorted(marks, times)]
        elapsed = np.abs(times - times[nearest]) / DECIDE.hold_s
        near, faint = _is_near(boxes, boxes[nearest]), level >= DECIDE.near_a_face[1] * needs
        held = ((elapsed <= 1) & (level >= needs * elapsed)) | ((apart_s <= DECIDE.between_s) & (near | faint))
        stayed = near & faint
        faces = _moved_back(faces, boxes[_nearest(confirming, times)], level)
    first = np.argmax([certain, clear, held, stayed, level >= needs, np.ones_like(clear)], 0)
    decisions = (_SUREST_FIRST[index] for index in first)
    return [_Sighting(track, *each) for each in zip(faces, level, needs, decisions, strict=True)]


def _moved_back(faces: list[Face], sure: Array, level: Array) -> list[Face]:
    """Move faint boxes towards where the face was last confirmed. Behind hands, they tend to wander onto an ear."""
    boxes = boxes_of(faces)
    faint = (level < DECIDE.wanders_below) & _is_near(boxes, sure) & [face.landmarks is None for face in faces]
    most = DECIDE.most_move_back * extent(boxes).max(1, keepdims=True)
    ways = np.clip(centre(sure) - centre(boxes), -most, most)
    return [face.shifted(way) if moves else face for face, way, moves in zip(faces, ways, faint, strict=True)]


def _nearest(marked: Array, times: Array) -> Array:
    """For each time, the index of the nearest marked one."""
    at = np.flatnonzero(marked)
    return np.asarray(at[np.searchsorted((times[at[1:]] + times[at[:-1]]) / 2, times)])


def _is_near(boxes: Array, others: Array) -> Array:
    """Whether a face could have got from each box to the other, by place and by size."""
    sizes, other_sizes = extent(boxes).max(-1), extent(others).max(-1)
    close = np.linalg.norm(centre(boxes) - centre(others), axis=-1) <= DECIDE.nearby_sizes * np.minimum(
        sizes, other_sizes
    )
    return np.asarray(close & (np.abs(np.log(sizes / other_sizes)) < np.log(GAPS.most_growth)))


def _keep_what_is_nearby(
    sightings: list[list[_Sighting]], by_frame: Mapping[int, list[_Sighting]], times_s: Sequence[float]
) -> None:
    """Patch weak sightings near the start or end of a face or a patch, until a face is seen there again.

    A track that is patched this way stays so as it moves on, as when a head is pulled away.
    """
    stretches = [list(part) for own in sightings for _, part in groupby(own, lambda each: each.decision.fate)]
    ends = [(part[at].face, part[at].decision, step) for part in stretches for at, step in ((0, -1), (-1, 1))]
    for end, decision, step in (each for each in ends if each[1] != WEAK):
        seconds, share = DECIDE.near_a_face if decision.fate == "face" else DECIDE.near_a_patch
        followed: set[Track] = set()
        for frame in range(end.frame + step, len(times_s) if step > 0 else -1, step):
            there, elapsed = by_frame.get(frame, []), abs(times_s[frame] - times_s[end.frame])
            at_place = _is_near(boxes_of(each.face for each in there), end.box)
            near = [each for each, close in zip(there, at_place, strict=True) if close or each.track in followed]
            if elapsed > seconds or any(each.decision.fate == "face" for each in near):
                break
            for each in near:
                if each.decision == WEAK and each.level >= each.need * np.interp(elapsed, (0, seconds), (share, 1)):
                    each.decision = NEARBY
            if decision.fate == "face":
                followed |= {each.track for each in near if each.decision != WEAK}


def _were_seen_apart(one: Track, other: Track) -> bool:
    boxes = {face.frame: face.box for face in one.faces if (face.confidence or 0) >= EVIDENCE.clear or face.landmarks}
    pairs = ((face.box[None], boxes[face.frame][None]) for face in other.faces if face.frame in boxes)
    return any(iou(*pair)[0, 0] < DECIDE.apart_iou for pair in pairs)


def _drop_second_boxes(together: list[_Sighting], seen_apart: Callable[[Track, Track], bool]) -> None:
    """Among one frame's sightings, drop those that show the same face as a surer one."""
    if len(together) < 2:
        return
    ranked = sorted(
        together, key=lambda each: (_SUREST_FIRST.index(each.decision), not each.face.landmarks, -each.level)
    )
    boxes = boxes_of(each.face for each in ranked)
    overlap, inside = iou(boxes, boxes), share_inside(boxes, boxes)
    nested = np.maximum(inside, inside.T)
    sizes, is_face = extent(boxes).max(1), np.array([each.decision.fate == "face" for each in ranked])
    for index, each in enumerate(ranked):
        doubles = nested[index, :index] >= DECIDE.contained
        if each.decision == WEAK:
            doubles |= overlap[index, :index] >= DECIDE.touching_iou
        else:  # a patch is not dropped for a doubtful or a far smaller box within it
            doubles &= (inside[index, :index] >= DECIDE.contained) | (
                is_face[:index] & (sizes[index] < DECIDE.head_to_face * sizes[:index])
            )
        if each.decision in (CERTAIN, CLEAR):  # a parent's face behind a child's holds it too, but is much larger
            doubles &= (overlap[index, :index] >= DECIDE.whole_head_iou) & (each.face.landmarks is None)
        for first in compress(ranked, doubles):
            two_heads = each.decision.fate == "face" and seen_apart(each.track, first.track)
            if first.decision.fate != "dropped" and not two_heads:
                each.decision = SECOND_BOX
                first.face = first.face if first.decided().landmarks else _stretched(first.face, each.face.box)
                break


def _stretched(face: Face, other: Array) -> Face:
    limits = scaled(face.box, DECIDE.most_stretch)
    middle = corners(scaled(other, DECIDE.middle)).clip(limits[:2], limits[2:])
    return replace(face, also_covers=middle if face.also_covers is None else np.vstack([middle, face.also_covers]))
