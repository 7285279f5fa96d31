"""What is wrong with a video file, and whether it costs frames."""

import struct
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from webui_anon.core.errors import MediaError
from webui_anon.media.boxes import SEGMENT, WHOLE, below, elements
from webui_anon.media.container import kind_of, rate_of

_TS_PACKET_BYTES = 188, 192, 204
_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_UNSURE_S = 1  # by which a header's duration may be off


@dataclass(frozen=True)
class Demuxed:
    """What reading every packet showed."""

    times: list[int]
    """The timestamp of each video packet that has one."""
    count: int
    corrupt: int
    ends_corrupt: bool
    end_s: float
    """Where the last of all streams ends."""
    last_slot: int
    """An AVI's frames, with those that repeat the one before."""


@dataclass(frozen=True)
class Damage:
    cut_short: bool = False
    missing: int = 0
    """Frames that the file lists or leaves room for, and does not hold."""
    corrupt: bool = False
    """Some data is known to be bad."""
    undecodable: int = 0
    concealed: int = 0
    """Frames in which the decoder filled in a part."""

    def __bool__(self) -> bool:
        return any(vars(self).values())

    @property
    def lost(self) -> int:
        """A file that ends within a frame has lost at least that one."""
        return max(self.missing + self.undecodable, self.cut_short and self.concealed > 0)

    def _loss(self) -> str:
        frames = "1 frame is" if self.lost == 1 else f"{self.lost} frames are"
        return f"cut short: at least {frames} lost" if self.cut_short else f"damaged: {frames} lost"

    def refuse_loss(self) -> None:
        if self.lost:
            raise MediaError(f"{self._loss()}. Look for a whole copy, or pass --accept-damaged to take the rest")

    @property
    def notes(self) -> list[str]:
        return [self._loss() if self.lost else "damaged, but no frame is lost; some may show smears"] if self else []


def structural_damage(path: Path, container: InputContainer, stream: av.VideoStream, read: Demuxed) -> Damage:
    """What shows without decoding."""
    kind, size, entries = kind_of(container), path.stat().st_size, stream.index_entries
    unread_s = (container.duration or 0) / av.time_base - read.end_s
    cut_short, missing = read.ends_corrupt, 0
    if kind == "mov" and len(entries) and entries[len(entries) - 1].pos + entries[len(entries) - 1].size > size:
        cut_short, missing = True, len(entries) - read.count
    elif kind == "avi" and read.last_slot < stream.frames - 2 * (not cut_short):
        cut_short, missing = True, stream.frames - read.last_slot
    elif (kind == "matroska" and _matroska_length(path) > size) or (kind in ("flv", "mxf") and unread_s > _UNSURE_S):
        cut_short, missing = True, round(unread_s * rate_of(stream))
    elif kind == "asf" and (promised := _asf_length(path))[0] > size:
        cut_short, missing = True, round((promised[1] - read.end_s) * rate_of(stream))
    elif kind in ("mpegts", "mpeg", "dv"):  # these give no length, so a cut has cost one frame or any number
        cut_short |= kind == "mpegts" and all(size % packet for packet in _TS_PACKET_BYTES)
        missing = cut_short + (_gaps(read.times) if read.corrupt else 0)
    return Damage(cut_short, max(missing, 0), read.corrupt > 0)


def _gaps(times: list[int]) -> int:
    """How many frames are missing from a video with a constant frame rate."""
    steps = np.diff(np.unique(times))
    beats = np.round(steps / np.median(steps)).astype(int) if len(steps) else np.ones(1, int)
    return int((beats - 1).clip(0).sum()) if np.mean(beats == 1) > 0.8 else 0


def _asf_length(path: Path) -> tuple[int, float]:
    """The bytes and seconds that a WMV gives for itself; none for one recorded as a stream."""
    with path.open("rb") as file:
        properties = file.read(1 << 16).partition(_ASF_FILE_PROPERTIES)[2].ljust(76, b"\0")
    size, play_100ns, preroll_ms, flags = struct.unpack_from("<24xQ16xQ8xQI", properties)
    return (0, 0) if flags & 1 else (size, play_100ns / 1e7 - preroll_ms / 1e3)


def _matroska_length(path: Path) -> int:
    """What the file gives for itself; -1 for one recorded as a stream."""
    with path.open("rb") as file:
        return max((segment.end for segment in below(file, elements, WHOLE, SEGMENT)), default=-1)
