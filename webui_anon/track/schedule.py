"""How hard to search each frame."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from webui_anon.core.arrays import Array
from webui_anon.core.clip import Frame
from webui_anon.core.faces import Effort
from webui_anon.track.changes import Unsearched, is_cut, sketch_of

THOROUGH_EVERY = 4
"""Frames. Tracks reach further than this past their ends, and are followed back from where they are found."""
_FULL_EVERY_S = 4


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
    for frame in frames:
        if frame.time_s is None:
            yield Step(frame, None, True, "full")
            continue
        sketch = sketch_of(frame.grey)
        if before is None or is_cut(before, sketch):
            quick, thorough, full_at = Unsearched(sketch), Unsearched(sketch), frame.time_s
            yield Step(frame, sketch, True, "full")
        elif frame.time_s - full_at > _FULL_EVERY_S:
            quick, thorough, full_at = Unsearched(sketch), Unsearched(sketch), frame.time_s
            yield Step(frame, sketch, False, "routine")
        elif frame.index % THOROUGH_EVERY:
            yield Step(frame, sketch, False, "quick", quick.take(sketch))
        else:
            yield Step(frame, sketch, False, "routine", np.vstack([quick.take(sketch), thorough.take(sketch)]))
        before = sketch
