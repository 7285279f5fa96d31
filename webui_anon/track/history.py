"""The frames behind a tracker, for following a face back in time."""

from collections import deque
from collections.abc import Iterator
from itertools import islice

from webui_anon.core.arrays import Array
from webui_anon.core.clip import Footage, Frame
from webui_anon.track.changes import thumbnail_of
from webui_anon.track.params import FOLLOW

_READY_FRAMES = 4  # these keep their RGB pixels
_REREAD_PIXELS = 48_000_000  # decoded at a time


class History:
    def __init__(self, footage: Footage) -> None:
        self._footage = footage
        self._held: deque[tuple[Frame, Array]] = deque(maxlen=FOLLOW.held_frames)

    def add(self, frame: Frame, thumbnail: Array) -> None:
        self._held.append((frame, thumbnail))
        if len(self._held) > _READY_FRAMES:
            self._held[-_READY_FRAMES - 1][0].free_pixels()

    def holds(self, index: int) -> bool:
        return index >= self._held[0][0].index

    def backwards(self, frames: range) -> Iterator[tuple[Frame, Array]]:
        """Those frames with their thumbnails, last first."""
        yield from (held for held in reversed(self._held) if held[0].index in frames)
        oldest = self._held[0][0]
        count = max(_REREAD_PIXELS // oldest.grey.size, 4)
        for stop in range(min(oldest.index, frames.stop), frames.start, -count):
            start = max(stop - count, frames.start)
            reread = list(islice(self._footage.frames(start), stop - start))
            while reread:
                frame = reread.pop()
                yield frame, thumbnail_of(frame.grey)
                frame.free_pixels()
