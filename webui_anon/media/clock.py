"""One running clock for a file whose timestamps start again, as where a camera's parts were joined."""

import bisect
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any

import av

_MOST_REORDERED = 32  # frames: how far before its predecessor a B-frame may be shown
_LONGEST_PAUSE_S = 10  # a longer jump is a new start, in formats that allow one; FFmpeg uses the same limit
_DAY_S = 24 * 3600


@dataclass
class _Part:
    """A stretch of the file with an unbroken clock."""

    position: int
    first: int
    last: int


@dataclass
class Clock:
    """Give ``add`` every packet of the video in order. Times are in ticks of ``time_base``."""

    time_base: Fraction
    step: int
    """A frame's usual length."""
    may_jump: bool
    parts: list[_Part] = field(default_factory=list)

    def add(self, packet: "av.Packet[Any]") -> None:
        if packet.pts is None or packet.is_discard:
            return
        if not self.parts or (packet.pos is not None and self._breaks_at(packet.pts, packet.is_keyframe)):
            self.parts.append(_Part(packet.pos or 0, packet.pts, packet.pts))
        part = self.parts[-1]
        part.first, part.last = min(part.first, packet.pts), max(part.last, packet.pts)

    def _breaks_at(self, pts: int, is_keyframe: bool) -> bool:
        ahead = pts - self.parts[-1].last
        back = ahead < -self.step * (1.5 if is_keyframe else _MOST_REORDERED)
        return back or (self.may_jump and ahead * self.time_base > _LONGEST_PAUSE_S)

    @property
    def seconds(self) -> float:
        return float(sum(part.last - part.first + self.step for part in self.parts) * self.time_base)

    @property
    def tells_the_date(self) -> bool:
        return bool(self.parts) and not self.may_jump and self.parts[0].first * self.time_base > _DAY_S

    @cached_property
    def offsets(self) -> list[int]:
        offsets = [-self.parts[0].first if self.tells_the_date else 0]
        for before, part in zip(self.parts, self.parts[1:], strict=False):
            offsets.append(before.last + offsets[-1] + self.step - part.first)
        return offsets

    def set(self, packet: "av.Packet[Any]", position: int) -> bool:
        """Put a packet of any stream on the running clock. False if its time fits no part near that position."""
        if not any(self.offsets) or packet.pts is None:
            return True
        scale = self.time_base / packet.time_base
        at = max(bisect.bisect_right(self.parts, position, key=lambda part: part.position) - 1, 0)
        part, offset, time = self.parts[at], round(self.offsets[at] * scale), packet.pts / scale
        packet.pts, packet.dts = packet.pts + offset, None if packet.dts is None else packet.dts + offset
        return len(self.parts) == 1 or part.first - 1 / self.time_base < time < part.last + 1 / self.time_base

    @property
    def notes(self) -> list[str]:
        date = ["its clock told the date of recording, and now starts at 0"] * self.tells_the_date
        return date + ["its clock broke off and started again, and now runs on"] * (len(self.parts) > 1)
