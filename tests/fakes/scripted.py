"""Face models that follow a script, so that a test can drive the tracker through any story in no time."""

from collections.abc import Callable, Container
from dataclasses import dataclass, replace

import numpy as np

from tests.clips import InMemory
from webui_anon.analysis.analyze import analyze
from webui_anon.core.faces import NO_BOXES, Face
from webui_anon.core.geometry import iou
from webui_anon.detect.search import Found

ALWAYS = range(10_000)
SIZE = (480, 320)


def square(x, y, px):
    return np.array([x - px / 2, y - px / 2, x + px / 2, y + px / 2], np.float32)


@dataclass
class Thing:
    """A face, or what a detector takes for one. ``box``, ``confidence`` and ``score`` may be functions of the frame."""

    box: np.ndarray | Callable
    confidence: float | Callable
    shows: Container = ALWAYS
    found: Container = ALWAYS
    """The frames in which the search proposes it. When asked about its place, the detectors always see it."""
    score: float | Callable | None = None
    roll_rad: float = 0

    def at(self, frame):
        box, confidence, score = (
            each(frame) if callable(each) else each for each in (self.box, self.confidence, self.score)
        )
        return Face(box, confidence if score is None else score, self.roll_rad, frame=frame, confidence=confidence)


class Scripted:
    """Each frame carries its number in its first pixel."""

    def __init__(self, things):
        self.things, self.detector, self.redetector = things, self, self

    def _faces(self, image):
        frame = int(image[0, 0, 0]) * 256 + int(image[0, 0, 1])
        return [(thing, thing.at(frame)) for thing in self.things if frame in thing.shows]

    def search(self, image, *_):
        faces = (face for thing, face in self._faces(image) if face.frame in thing.found)
        return Found([replace(face, source="yunet", confidence=None) for face in faces], [])

    def _nearest(self, image, asked, taken):
        free = [face for _, face in self._faces(image) if iou(face.box[None], taken).max(initial=0) < 0.45]
        overlaps = [iou(face.box[None], asked.box[None])[0, 0] for face in free]
        return free[np.argmax(overlaps)] if max(overlaps, default=0) > 0.1 else None

    def assessed(self, image, face, taken=NO_BOXES):
        return replace(face, confidence=self.confidence(image, face, taken))

    def redetected(self, image, expected, taken=NO_BOXES):
        face = self._nearest(image, expected, taken)
        return face and replace(face, confidence=None)

    def confidence(self, image, face, taken=NO_BOXES):
        face = self._nearest(image, face, taken)
        return face.confidence if face else 0.0

    def fit_landmarks(self, image, face, previous, *, undetected=False):
        return face


def play(count, *things, still=False):
    """The analysis of a clip at 25 frames a second. Unless it is ``still``, it flickers, so that all is searched."""
    frames = [np.full((*SIZE[::-1], 3), 100 + 7 * (frame % 2) * (not still), np.uint8) for frame in range(count)]
    for number, frame in enumerate(frames):
        frame[0, 0, :2] = divmod(number, 256)
    return analyze(InMemory(frames), Scripted(things))
