"""How hard to search each frame."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from webui_anon.core.arrays import Array
from webui_anon.core.clip import Frame
from webui_anon.core.faces import Areas, Effort
from webui_anon.core.geometry import extent
from webui_anon.track.changes import SKETCH_STEP, Unsearched, is_cut, new_in, sketch_of

ROUTINE_EVERY = 6
"""Frames."""
BANDS = 3
"""Routine searches between two of one part of a large frame. A face is followed back through more than that."""
_ROUTINE_EVERY_S = 0.22  # where that is sooner, as at a low frame rate
_WHOLE_EVERY_S = 4
_LITTLE_PX, _MARGINS_PX = 640 * 400, 64


@dataclass(frozen=True)
class Step:
    frame: Frame
    sketch: Array | None
    """None for a photo or a page."""
    starts_shot: bool
    effort: Effort
    areas: Areas | None = None
    """None for the whole frame."""


class _Watch:
    """What has happened since a whole frame was searched.

    What is new is searched in every frame. What has only moved was searched before, but a face that scored too
    little there may score enough here, so it is searched in every other frame: for large faces, and if it is
    little, for small ones too. If it is much, routine searches take it band by band.
    """

    def __init__(self, frame: Frame, sketch: Array) -> None:
        self.time_s = frame.time_s or 0
        self._routine_at = frame.index, self.time_s
        self._quick, self._routine = Unsearched(sketch, sway_counts=False), Unsearched(sketch, sway_counts=True)
        self._before = self._known = sketch
        self._band = 0

    def step(self, frame: Frame, sketch: Array) -> Step:
        since, since_s = frame.index - self._routine_at[0], (frame.time_s or 0) - self._routine_at[1]
        before, self._before = self._before, sketch
        if since >= ROUTINE_EVERY or since_s > _ROUTINE_EVERY_S:
            self._routine_at = frame.index, frame.time_s or 0
            small = moved = np.vstack([self._quick.take(sketch), self._routine.take(sketch)])
            known, self._known = self._known, sketch
            if not _is_little(moved, sketch):
                gradually, self._known = new_in(sketch, known, 3)
                self._band = (self._band + 1) % BANDS
                small = np.vstack([new_in(sketch, before)[0], gradually, _in_band(moved, self._band, sketch)])
            return Step(frame, sketch, False, "routine", Areas(small, moved))
        if since % 2:
            new, _ = new_in(sketch, before)
            return Step(frame, sketch, False, "quick", Areas(new, new))
        moved = self._quick.take(sketch)
        small = moved if _is_little(moved, sketch) else new_in(sketch, before)[0]
        return Step(frame, sketch, False, "quick", Areas(small, moved))


def _in_band(boxes: Array, band: int, sketch: Array) -> Array:
    height = len(sketch) * SKETCH_STEP / BANDS
    cut = boxes.clip([0, band * height] * 2, [np.inf, (band + 1) * height] * 2)
    return np.asarray(cut[cut[:, 3] > cut[:, 1]])


def _is_little(boxes: Array, sketch: Array) -> bool:
    return bool(min((extent(boxes) + _MARGINS_PX).prod(1).sum(), sketch.size * SKETCH_STEP**2) <= _LITTLE_PX)


def schedule(frames: Iterable[Frame]) -> Iterator[Step]:
    """Every search is at all four turns; the costly detector joins in on routine frames."""
    before: Array | None = None
    watch: _Watch | None = None
    for frame in frames:
        if frame.time_s is None:
            yield Step(frame, None, True, "full")
            continue
        sketch = sketch_of(frame.grey)
        cut = before is None or is_cut(before, sketch)
        if not watch or cut or (frame.time_s - watch.time_s > _WHOLE_EVERY_S):
            watch = _Watch(frame, sketch)
            yield Step(frame, sketch, cut, "full" if cut else "routine")
        else:
            yield watch.step(frame, sketch)
        before = sketch
