"""A face as the stages hand it on."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self, get_args

import numpy as np

from webui_anon.core.arrays import Array
from webui_anon.core.geometry import centre, longer_side
from webui_anon.core.landmarks import Landmarks

Source = Literal[
    "yunet", "centerface", "yolo",  # a detector's search of the picture
    "redetected",  # the detectors, asked about the place where a track expects the face
    "copied",  # the frame before, since nothing moved
    "mesh",  # the mesh network alone
    "matched",  # the place that looks as the head did a frame earlier
    "bridged",  # between two sightings, or just past the last
    "drawn",  # a cover edit
    "whole_image",
]  # fmt: skip
"""Where a box comes from."""
Fate = Literal["face", "doubtful", "dropped", "kept", "ignored"]
"""What happens to a sighting. ``track.decide`` chooses among ``face`` (replaced), ``doubtful`` (patched) and
``dropped`` (left alone, and listed for review). An edit sets ``kept`` (a real face that may show) or ``ignored`` (not a
face)."""


@dataclass(frozen=True, eq=False)
class Face:
    """A sighting: one face in one frame."""

    box: Array
    score: float
    """On the scale of its ``source``. Scores of different sources do not compare."""
    roll_rad: float = 0.0
    landmarks: Landmarks | None = None
    """None when no mesh can be trusted. Such a face is covered."""
    light: Array | None = None
    """How the face is lit, as ``synthesis.lighting`` measures it. Set together with ``landmarks``."""
    frame: int = 0
    track: int = 0
    """One unbroken stretch of one person. In a photo, each face is a track."""
    person: int = 0
    source: Source = "redetected"
    confidence: float | None = None
    """The evidence that this is a face, from 0 to 1 (``detect.redetect``). None where it was not measured."""
    fate: Fate = "face"
    reason: str | None = None
    """Why it has that fate."""
    also_covers: Array | None = None
    """(N, 2) points that the mask must hold too: where the face was measured before smoothing."""

    @property
    def bridged(self) -> bool:
        """No detector saw the face, and tracking put it there."""
        return self.source in ("mesh", "matched", "bridged")

    @property
    def drawn(self) -> bool:
        """It is no sighting, but a region that an edit covers. Its track and person are negative."""
        return self.source == "drawn"

    @property
    def left_alone(self) -> bool:
        """An edit leaves it as it is in the output. In uploads it is hidden like any other."""
        return self.fate in ("kept", "ignored")

    def shifted(self, offset: Array) -> Self:
        landmarks = self.landmarks and self.landmarks.shifted(offset)
        also_covers = None if self.also_covers is None else self.also_covers + offset
        return replace(self, box=self.box + np.tile(offset, 2), landmarks=landmarks, also_covers=also_covers)


NO_BOXES = np.zeros((0, 4))


def boxes_of(faces: Iterable[Face]) -> Array:
    """As (N, 4), also when there are none."""
    return np.array([face.box for face in faces]).reshape(-1, 4)


def prominence(face: Face, frame_size: tuple[int, ...]) -> float:
    """High for a large face near the middle of the frame."""
    size = longer_side(face.box)
    return size / (1 + 3 * float(np.linalg.norm(centre(face.box) - np.array(frame_size) / 2)) / size)


class Areas(NamedTuple):
    """Where to search a picture, as (N, 4) boxes that a face must touch."""

    small_faces: Array
    large_faces: Array


Effort = Literal["quick", "routine", "full"]
"""How hard a picture is searched. ``quick`` runs YuNet alone. ``routine`` adds CenterFace at the likeliest rotations,
and ``full`` at every rotation that may hold a face."""
AgeGroup = Literal["infant", "child", "teen", "adult", "senior"]
"""Ages 0-2, 3-9, 10-19, 20-49 and 50 or more."""
Gender = Literal["female", "male"]
AGE_GROUPS: tuple[AgeGroup, ...] = get_args(AgeGroup)
GENDERS: tuple[Gender, ...] = get_args(Gender)
