"""How hard to search each frame."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from webui_anon.core.arrays import Array
from webui_anon.core.clip import Frame
from webui_anon.core.faces import Areas, Effort
from webui_anon.core.geometry import extent
from webui_anon.track.changes import SKETCH_STEP, changed_in, is_cut, new_in, sketch_of
from webui_anon.track.params import SCHEDULE

_MARGINS_PX = 64  # what the search adds around an area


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
    little there may score enough here, so routine searches take it too: at once or, if it is much, for large faces
    at once and for small ones band by band.
    """

    def __init__(self, frame: Frame, sketch: Array) -> None:
        self.time_s = frame.time_s or 0
        self._routine_at, self._band = (frame.index, self.time_s), 0
        self._known = self._unmoved = sketch

    def step(self, frame: Frame, sketch: Array, before: Array) -> Step:
        new = new_in(sketch, before)
        now = frame.index, frame.time_s or 0
        if (
            now[0] - self._routine_at[0] < SCHEDULE.routine_every
            and now[1] - self._routine_at[1] <= SCHEDULE.routine_every_s
        ):
            return Step(frame, sketch, False, "quick", Areas(new, new))
        self._routine_at = now
        moved, self._unmoved = changed_in(sketch, self._unmoved)
        small, known, self._known = moved, self._known, sketch
        if min((extent(moved) + _MARGINS_PX).prod(1).sum(), sketch.size * SKETCH_STEP**2) > SCHEDULE.little_px:
            self._band = (self._band + 1) % SCHEDULE.bands
            small = np.vstack([new_in(sketch, known, 3), _in_band(moved, self._band, sketch)])
        return Step(frame, sketch, False, "routine", Areas(np.vstack([new, small]), np.vstack([new, moved])))


def _in_band(boxes: Array, band: int, sketch: Array) -> Array:
    height = len(sketch) * SKETCH_STEP / SCHEDULE.bands
    cut = boxes.clip([0, band * height] * 2, [np.inf, (band + 1) * height] * 2)
    return np.asarray(cut[cut[:, 3] > cut[:, 1]])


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
        if not watch or cut or (frame.time_s - watch.time_s > SCHEDULE.whole_every_s):
            watch = _Watch(frame, sketch)
            yield Step(frame, sketch, cut, "full" if cut else "routine")
        else:
            assert before is not None
            yield watch.step(frame, sketch, before)
        before = sketch
