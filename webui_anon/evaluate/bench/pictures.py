"""The thesis's annotated comparison pictures: original above, output below. They hold real faces."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from webui_anon.core.arrays import Array, Image
from webui_anon.core.clip import Frame
from webui_anon.core.geometry import corners, hull_of, resize
from webui_anon.core.landmarks import Part
from webui_anon.evaluate.bench.compare import Row
from webui_anon.evaluate.bench.readings import Reading
from webui_anon.runtime.atomic import atomic_path

_GREEN, _RED, _BLUE = (0, 200, 0), (230, 0, 0), (0, 80, 255)
_SIDE_PX = (600, 1600)
_EVERY = 25  # frames of a video


def _annotated(image: Image, faces: list[tuple[Reading, bool]], scale: float) -> Image:
    """Boxes are green where correctly mapped. The head's axes are red forwards, green to its left, blue up."""
    canvas = resize(image, (round(image.shape[1] * scale), round(image.shape[0] * scale))).copy()

    def placed(points: Array) -> Array:
        return np.round(points[:, :2] * scale).astype(np.int32)

    for reading, correct in faces:
        cv2.polylines(canvas, [placed(corners(reading.face.box))], True, _GREEN if correct else _RED, 2)
        if reading.face.landmarks:
            mesh, size = reading.face.landmarks.named, reading.face.landmarks.size
            filled = cv2.fillConvexPoly(canvas.copy(), placed(hull_of(mesh.skin)), _GREEN)
            canvas = cv2.addWeighted(canvas, 0.85, filled, 0.15, 0)
            points = placed(np.vstack([mesh[Part.SIXTY_EIGHT], mesh[Part.LEFT_PUPIL], mesh[Part.RIGHT_PUPIL]]))
            for point, share in zip(points, np.linspace(0, 1, len(points)), strict=True):
                cv2.circle(canvas, point, 2, (255 * share, 0, 255 - 255 * share), -1, cv2.LINE_AA)
            left, down, inward = mesh.axes
            for axis, colour in ((left, _GREEN), (-down, _BLUE), (-inward, _RED)):
                ends = mesh.at(Part.NOSE_TIP) + np.outer([0, size / 2], axis)
                cv2.polylines(canvas, [placed(ends)], False, colour, 2, cv2.LINE_AA)
    return canvas


@dataclass(frozen=True)
class PictureWriter:
    """Of a video, every 25th frame and each frame with an unchanged face."""

    folder: Path

    def path(self, name: str, frame: int) -> Path:
        return self.folder / f"{name}.{frame}.jpg"

    def __call__(self, name: str, frame: Frame, output: Image, rows: list[Row], found: list[Reading]) -> None:
        if not rows or (frame.time_s is not None and frame.index % _EVERY and not any(row.unchanged for row in rows)):
            return
        side, partners = max(output.shape), {row.anonymized for row in rows}
        scale = float(np.clip(side, *_SIDE_PX)) / side
        above = _annotated(frame.pixels, [(row.original, row.anonymized is not None) for row in rows], scale)
        below = _annotated(output, [(reading, reading in partners) for reading in found], scale)
        with atomic_path(self.path(name, frame.index)) as scratch:
            scratch.write_bytes(cv2.imencode(".jpg", np.vstack([above, below])[..., ::-1])[1].tobytes())
