"""What was taken for no face, as the review page lists it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from webui_anon.core.faces import Face, boxes_of
from webui_anon.core.geometry import share_inside

NEAR_MISS = "it narrowly failed a second look"
_MOST_NEAR_MISSES, _AGAIN_AFTER = 10, 300  # and one more per so many frames


@dataclass(frozen=True)
class Rejection:
    frame: int
    """Where it looked most like a face, which ``box``, ``score``, ``source`` and ``confidence`` are of."""
    frames: tuple[int, int]
    box: list[float]
    score: float
    source: str
    confidence: float | None
    reason: str

    @classmethod
    def of(cls, faces: Sequence[Face]) -> "Rejection":
        best = max(faces, key=lambda face: face.confidence or 0)
        confidence = None if best.confidence is None else round(best.confidence, 3)
        frames, box = (faces[0].frame, faces[-1].frame), best.box.round().tolist()
        return cls(best.frame, frames, box, round(best.score, 3), best.source, confidence, best.reason or NEAR_MISS)


def rejections(
    dropped: Sequence[Sequence[Face]], near_misses: Sequence[Face], frames: list[list[Face]]
) -> list[Rejection]:
    """Every dropped stretch, and the strongest near misses that no other box holds. One that recurs is listed once."""
    listed = [Rejection.of(faces) for faces in dropped]
    most = len(listed) + _MOST_NEAR_MISSES + len(frames) // _AGAIN_AFTER
    for face in sorted(near_misses, key=lambda face: (-face.score, face.frame, *face.box)):
        if len(listed) >= most:
            break
        recent = [each.box for each in listed if abs(each.frame - face.frame) < _AGAIN_AFTER]
        near = np.vstack([boxes_of(frames[face.frame]), np.reshape(recent, (-1, 4))])
        if share_inside(face.box[None], near).max(initial=0) < 0.5:
            listed.append(Rejection.of([face]))
    return sorted(listed, key=lambda each: each.frames)
