"""How hard to search each frame."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from webui_anon.core.arrays import Array
from webui_anon.core.clip import Frame
from webui_anon.core.faces import Areas, Effort
from webui_anon.core.geometry import extent
from webui_anon.track.changes import THUMBNAIL_STEP, changed_in, is_cut, new_in, thumbnail_of
from webui_anon.track.params import SCHEDULE

_MARGINS_PX = 64  # what the search adds around an area


@dataclass(frozen=True)
class Step:
    frame: Frame
    thumbnail: Array | None
    """None for a photo or a page."""
    starts_shot: bool
    effort: Effort
    areas: Areas | None = None
    """None for the whole frame."""


class _AreaPicker:
    """Chooses the areas to search between two searches of the whole frame.

    *New* areas, whose change optical flow cannot explain, are searched in every frame. Areas that only *moved* were
    searched before, but a face may score better in its new place, so routine searches take them too. If they are large,
    small faces are sought in one band of them at a time.
    """

    def __init__(self, frame: Frame, thumbnail: Array) -> None:
        self.time_s = frame.time_s or 0
        self._routine_at, self._band = (frame.index, self.time_s), 0
        self._known = self._unmoved = thumbnail

    def step(self, frame: Frame, thumbnail: Array, before: Array) -> Step:
        new = new_in(thumbnail, before)
        now = frame.index, frame.time_s or 0
        if (
            now[0] - self._routine_at[0] < SCHEDULE.routine_every
            and now[1] - self._routine_at[1] <= SCHEDULE.routine_every_s
        ):
            return Step(frame, thumbnail, False, "quick", Areas(new, new))
        self._routine_at = now
        moved, self._unmoved = changed_in(thumbnail, self._unmoved)
        small, known, self._known = moved, self._known, thumbnail
        if min((extent(moved) + _MARGINS_PX).prod(1).sum(), thumbnail.size * THUMBNAIL_STEP**2) > SCHEDULE.little_px:
            self._band = (self._band + 1) % SCHEDULE.bands
            small = np.vstack([new_in(thumbnail, known, 3), _in_band(moved, self._band, thumbnail)])
        return Step(frame, thumbnail, False, "routine", Areas(np.vstack([new, small]), np.vstack([new, moved])))


def _in_band(boxes: Array, band: int, thumbnail: Array) -> Array:
    height = len(thumbnail) * THUMBNAIL_STEP / SCHEDULE.bands
    cut = boxes.clip([0, band * height] * 2, [np.inf, (band + 1) * height] * 2)
    return np.asarray(cut[cut[:, 3] > cut[:, 1]])


def schedule(frames: Iterable[Frame]) -> Iterator[Step]:
    """One step for each frame. YuNet searches every frame, and CenterFace joins it on routine and full searches."""
    before: Array | None = None
    picker: _AreaPicker | None = None
    for frame in frames:
        if frame.time_s is None:
            yield Step(frame, None, True, "full")
            continue
        thumbnail = thumbnail_of(frame.grey)
        cut = before is None or is_cut(before, thumbnail)
        if not picker or cut or (frame.time_s - picker.time_s > SCHEDULE.whole_every_s):
            picker = _AreaPicker(frame, thumbnail)
            yield Step(frame, thumbnail, cut, "full" if cut else "routine")
        else:
            assert before is not None
            yield picker.step(frame, thumbnail, before)
        before = thumbnail
