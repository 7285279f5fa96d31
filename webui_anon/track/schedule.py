"""How hard to search each frame."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from webui_anon.core.arrays import Array
from webui_anon.core.clip import Frame
from webui_anon.core.faces import Effort
from webui_anon.track.changes import is_cut, new_in, sketch_of

ROUTINE_EVERY = 6
"""Frames. A face found then is followed back through more frames than these."""
_WHOLE_EVERY, _WHOLE_EVERY_S = 7 * ROUTINE_EVERY - 1, 2.5  # whichever is longer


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
    """Whatever is new is searched in every frame and at every turn; only the costly detector skips frames."""
    before: Array | None = None
    whole_at, whole_at_s = 0, 0.0
    for frame in frames:
        if frame.time_s is None:
            yield Step(frame, None, True, "full")
            continue
        sketch = sketch_of(frame.grey)
        cut = before is None or is_cut(before, sketch)
        if cut or (frame.time_s - whole_at_s > _WHOLE_EVERY_S and frame.index - whole_at > _WHOLE_EVERY):
            searched, whole_at, whole_at_s = sketch, frame.index, frame.time_s
            yield Step(frame, sketch, cut, "full" if cut else "routine")
        else:
            assert before is not None
            sudden, _ = new_in(sketch, before)
            if (frame.index - whole_at) % ROUTINE_EVERY:
                yield Step(frame, sketch, False, "quick", sudden)
            else:
                gradual, searched = new_in(sketch, searched, 3)
                yield Step(frame, sketch, False, "routine", np.vstack([sudden, gradual]))
        before = sketch
