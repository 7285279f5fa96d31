"""Transparency can draw a face that the colours alone do not hold. Such a picture is taken as a viewer shows it."""

from collections.abc import Callable

from webui_anon.core.arrays import Image
from webui_anon.core.clip import Clip
from webui_anon.core.faces import Face, boxes_of
from webui_anon.core.geometry import iou
from webui_anon.pipeline.models import Models
from webui_anon.track.params import EVIDENCE, FOLLOW

_WHITE, _BLACK = 255, 0


def as_seen(open_on: Callable[[int | None], Clip], models: Models) -> tuple[Clip, int | None]:
    """The clip, and the grey level that it was laid on, if a face shows only that way.

    It is then written opaque, so that nothing remains of any other way to see it.
    """
    clip = open_on(None)
    if not clip.transparent:
        return clip, None

    def clear_faces(image: Image) -> list[Face]:
        faces = (models.redetector.assessed(image, face) for face in models.find(image))
        return [face for face in faces if (face.confidence or 0) >= EVIDENCE.possible]

    known = [boxes_of(clear_faces(frame.pixels)) for frame in clip.frames()]
    for level in (_WHITE, _BLACK):
        laid = open_on(level)
        for frame, own in zip(laid.frames(), known, strict=True):
            new = (face for face in clear_faces(frame.pixels) if (face.confidence or 0) >= EVIDENCE.clear)
            if (iou(boxes_of(new), own).max(1, initial=0) < FOLLOW.near_iou).any():
                return laid, level
    return clip, None
