"""How hard to search each frame."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from webui_anon.core.arrays import Array
from webui_anon.core.clip import Frame
from webui_anon.core.faces import Effort
from webui_anon.track.changes import Unsearched, is_cut, sketch_of

ROUTINE_EVERY = 6
"""Frames. A face found then is followed back through more frames than these."""
_WHOLE_EVERY_S = 4


@dataclass(frozen=True)
class Step:
    frame: Frame
    sketch: Array | None
    """None for a photo or a page."""
    starts_shot: bool
    effort: Effort
    areas: Array | None = None
    """The boxes to search, or None for the whole frame."""


def schedule(frames: Iterable[Frame]) -> Iterator[Step]:
    """Whatever changed is searched in every frame and at every turn; only the costly detector skips frames."""
    before: Array | None = None
    whole_at_s = 0.0
    for frame in frames:
        if frame.time_s is None:
            yield Step(frame, None, True, "full")
            continue
        sketch = sketch_of(frame.grey)
        cut = before is None or is_cut(before, sketch)
        if cut or frame.time_s - whole_at_s > _WHOLE_EVERY_S:
            quick, routine = Unsearched(sketch, sway_counts=False), Unsearched(sketch, sway_counts=True)
            whole_at_s = frame.time_s
            yield Step(frame, sketch, cut, "full" if cut else "routine")
        elif frame.index % ROUTINE_EVERY:
            yield Step(frame, sketch, False, "quick", quick.take(sketch))
        else:
            yield Step(frame, sketch, False, "routine", np.vstack([quick.take(sketch), routine.take(sketch)]))
        before = sketch
