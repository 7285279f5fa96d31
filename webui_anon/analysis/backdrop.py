"""A picture's alpha channel can show a face that its colour channels do not. Such a picture is flattened first."""

from collections.abc import Callable

from webui_anon.analysis.models import Models
from webui_anon.core.arrays import Image
from webui_anon.core.clip import Clip
from webui_anon.core.faces import Face, boxes_of
from webui_anon.core.geometry import iou
from webui_anon.track.params import EVIDENCE, FOLLOW

_WHITE, _BLACK = 255, 0


def open_as_seen(open_on: Callable[[int | None], Clip], models: Models) -> tuple[Clip, int | None]:
    """Open a clip. If a face shows only on a white or black background, flatten it onto that, and return its grey level
    too.

    A flattened picture is written opaque, so the face cannot come back on another background.
    """
    clip = open_on(None)
    if not clip.transparent:
        return clip, None

    def possible_faces(image: Image) -> list[Face]:
        faces = (models.redetector.assessed(image, face) for face in models.detector.find(image))
        return [face for face in faces if (face.confidence or 0) >= EVIDENCE.possible]

    known = [boxes_of(possible_faces(frame.pixels)) for frame in clip.frames()]
    for level in (_WHITE, _BLACK):
        laid = open_on(level)
        for frame, own in zip(laid.frames(), known, strict=True):
            new = (face for face in possible_faces(frame.pixels) if (face.confidence or 0) >= EVIDENCE.clear)
            if (iou(boxes_of(new), own).max(1, initial=0) < FOLLOW.near_iou).any():
                return laid, level
    return clip, None
