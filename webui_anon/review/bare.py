"""Faces that show in an output: found there afresh, or sought where the run saw a face a moment before or after."""

import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from webui_anon.analysis.models import Models
from webui_anon.core.arrays import Array, Image
from webui_anon.core.clip import Framing
from webui_anon.core.faces import Face
from webui_anon.core.geometry import iou, longer_side, scaled, share_inside
from webui_anon.recognize.pixels import FacePixels
from webui_anon.review.finished import by_track
from webui_anon.store.records import FaceRecord
from webui_anon.track.params import EVIDENCE


@dataclass(frozen=True)
class BareParams:
    moment_frames: int = 6
    """How far before and after a sighting its place is looked at again."""
    least_px: int = 24
    middle: float = 0.6
    """The part of a box, by its sides, that holds eyes, nose and mouth."""
    hidden: float = 0.6
    """The share of that part which masks must hold for the face to count as hidden."""
    same_iou: float = 0.3


BARE = BareParams()


def _boxes(lines: Iterable[FaceRecord], key: Literal["box", "mask"]) -> Array:
    return np.reshape([box for line in lines if (box := getattr(line, key))], (-1, 4))


def _as_shown(line: FaceRecord, framing: Framing) -> FaceRecord:
    boxes = {"box": line.box, "mask": line.mask}
    return line.model_copy(update={key: framing.shown(box).tolist() for key, box in boxes.items() if box})


def _was_seen(line: FaceRecord) -> bool:
    return bool(line.sighting == "detected" and line.mask and line.decision != "doubtful")


class Recorded:
    """What the run says of one file."""

    def __init__(self, lines: Iterable[FaceRecord], framing: Framing) -> None:
        lines = (_as_shown(line, framing) for line in lines)
        self.by_frame: dict[int, list[FaceRecord]] = defaultdict(list)
        self._suspect: dict[int, list[FaceRecord]] = defaultdict(list)
        for track in by_track(lines).values():
            for line in track:
                self.by_frame[line.frame].append(line)
            if track[0].time_s is not None:
                for frame, line in _just_beyond([line for line in track if _was_seen(line)]):
                    self._suspect[frame].append(line)

    def is_left_alone(self, face: Face) -> bool:
        """Whether an edit keeps it, or says that it is no face."""
        lines = self.by_frame[face.frame]
        overlaps = iou(face.box[None], _boxes(lines, "box"))[0]
        return overlaps.max(initial=0) > BARE.same_iou and lines[overlaps.argmax()].status in ("kept", "ignored")

    def is_masked(self, face: Face, size: tuple[int, int]) -> bool:
        middle = scaled(face.box, BARE.middle).clip(0, size * 2)
        return bool(share_inside(middle[None], _boxes(self.by_frame[face.frame], "mask")).sum() > BARE.hidden)

    def masked_boxes(self, frame: int) -> Array:
        return _boxes((line for line in self.by_frame[frame] if line.mask), "box")

    def missed(self, frame: int, original: Image, models: Models) -> Iterator[Face]:
        """Faces in a frame that a track lost or had not found yet, and that its masks do not hold."""
        for line in self._suspect[frame]:
            face = models.redetector.assessed(original, _face(line, frame))
            clear = (face.confidence or 0) >= EVIDENCE.beside_sighting and longer_side(face.box) >= BARE.least_px
            if clear and not self.is_masked(face, original.shape[1::-1]) and not self.is_left_alone(face):
                yield replace(face, track=line.track)

    def unchanged(self, frame: int, original: Image, output: Image) -> Iterator[Face]:
        """Faces that the run saw and says it replaced, but whose pixels are as they were."""
        faces = (_face(line, frame) for line in self.by_frame[frame] if _was_seen(line))
        large = (face for face in faces if longer_side(face.box) >= BARE.least_px)
        return (face for face in large if FacePixels(original, output, face).unchanged)


def _face(line: FaceRecord, frame: int) -> Face:
    return Face(np.array(line.box), line.score, frame=frame, track=line.track)


def _just_beyond(seen: list[FaceRecord]) -> Iterator[tuple[int, FaceRecord]]:
    """Each frame near a sighting that has none itself, with the nearest one on either side."""
    frames = [line.frame for line in seen]
    near = {frame + step for frame in frames for step in range(-BARE.moment_frames, BARE.moment_frames + 1)}
    for frame in sorted(near.difference(frames)):
        at = bisect.bisect(frames, frame)
        for line in seen[max(at - 1, 0) : at + 1]:
            if abs(line.frame - frame) <= BARE.moment_frames:
                yield frame, line
