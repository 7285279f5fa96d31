"""A few representative frames of each person, on which a surrogate is tested before the whole clip is rendered."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from webui_anon.analysis.analyze import Analysis
from webui_anon.core.arrays import Array
from webui_anon.core.clip import Frame
from webui_anon.core.faces import Face, boxes_of
from webui_anon.core.geometry import iou, share_inside
from webui_anon.core.landmarks import Part
from webui_anon.core.mask import Mask
from webui_anon.methods.masked_frame import MaskedFrame, Methods
from webui_anon.synthesis.keyframes import direction_of

_MOST_KEYFRAMES = 5
_MOMENTS = 3
_DISTINCT_DEG = 14
_CANDIDATES = 600


@dataclass(frozen=True)
class SampledFaces:
    keyframes: list[Face]
    """The best frontal face, then good ones at poses unlike those before them."""
    moments: list[Face]
    """The best of each third of the person's time, where that is no keyframe."""


@dataclass(frozen=True)
class Sample:
    """One face, with as much of its frame as is needed to paint it."""

    masked: MaskedFrame
    face: Face


def _quality(face: Face, analysis: Analysis) -> float:
    """High for a large, clearly seen face, alone and whole in the frame, with open eyes and a quiet mouth."""
    mesh = face.landmarks
    assert mesh

    def gap(upper: Part, lower: Part) -> float:
        return float(np.linalg.norm(mesh.at(upper) - mesh.at(lower))) / mesh.size

    eyes = min(gap(Part.LEFT_LID_UPPER, Part.LEFT_LID_LOWER), gap(Part.RIGHT_LID_UPPER, Part.RIGHT_LID_LOWER))
    others = boxes_of(other for other in analysis.frames[face.frame] if other is not face)
    alone = 1 - float(iou(face.box[None], others).max(initial=0))
    whole = float(share_inside(face.box[None], np.array([[0, 0, *analysis.size]]))[0, 0])
    expression = min(eyes / 0.05 + 0.1, 1) / (1 + 5 * gap(Part.UPPER_LIP_INNER, Part.LOWER_LIP_INNER))
    return min(mesh.size, 200) * (face.score + 0.1) * expression * (alone * whole) ** 4


def choose_samples(every: list[Face], analysis: Analysis) -> SampledFaces:
    """``every`` is one person's faces that have a mesh."""
    if len(every) == 1:
        return SampledFaces(every, [])
    faces = every[:: len(every) // _CANDIDATES + 1]
    quality = np.array([_quality(face, analysis) for face in faces])
    directions = np.array([direction_of(face.landmarks) for face in faces if face.landmarks])
    picks = [int(np.argmax(quality / (1 + (directions**2).sum(1) / 20**2)))]
    while len(picks) < _MOST_KEYFRAMES:
        apart = np.linalg.norm(directions[:, None] - directions[picks], axis=2).min(1)
        worth = np.where((apart >= _DISTINCT_DEG) & (quality > 0.3 * quality.max()), quality * apart**0.5, 0)
        if not worth.any():
            break
        picks.append(int(worth.argmax()))
    parts = [part for part in np.array_split(np.arange(len(faces)), _MOMENTS) if len(part)]
    moments = [best for part in parts if (best := int(part[quality[part].argmax()])) not in picks]
    return SampledFaces([faces[pick] for pick in picks], [faces[pick] for pick in moments])


def collect_samples(
    frames: Iterable[Frame],
    analysis: Analysis,
    wanted: dict[int, list[Face]],
    methods: Methods,
    box_for: Callable[[Mask, Face], Array],
) -> Iterator[tuple[int, list[Sample]]]:
    """Yield each person's samples, in the order wanted, as soon as the last of their frames has been read."""
    waiting = {face for faces in wanted.values() for face in faces}
    held: dict[Face, Sample] = {}
    for frame in frames if waiting else ():
        faces = analysis.frames[frame.index]
        due = [face for face in faces if face in waiting]
        masked = MaskedFrame.of(frame.pixels, faces, methods) if due else None
        for face in due:
            waiting.remove(face)
            if masked and face in masked.masks:
                held[face] = Sample(*masked.around(face, box_for(masked.masks[face], face)))
            if waiting.isdisjoint(own := wanted[face.person]):
                yield face.person, [held.pop(each) for each in own if each in held]
        if not waiting:
            return
