"""Read video through PyAV, one frame at a time, with the exact times at which frames are shown."""

import math
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from fractions import Fraction
from itertools import islice
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition
from av.video.reformatter import VideoReformatter

from webui_anon.core.clip import Edit
from webui_anon.core.errors import MediaError
from webui_anon.media.encode import Layout, plane_arrays, write_video
from webui_anon.media.turn import Turn
from webui_anon.media.yuv import Sampling, YuvFrame
from webui_anon.runtime.threads import POOL

MAX_VIDEO_PIXELS = 8192 * 4608
MAX_HOURS = 24
_MOST_HELD_BYTES = 100 << 20  # a clip this short is decoded once, not once for each pass
# Without these, a playlist named like a video would make FFmpeg open other files, or the network.
SAFE = {"format_whitelist": "mov,matroska,avi,mpegts,mpeg,asf,flv,dv,mxf", "protocol_whitelist": "file"}
_SEEK_EARLY = (0, 300)  # frames: in a file without an index, a seek lands after the keyframe that it needs
_BT709, _FULL_RANGE, _LIMITED_RANGE = 1, 2, 1
_BOTTOM_FIRST = (3, 5)  # FFmpeg's field orders BB and BT


def _turn_of(frame: av.VideoFrame) -> Turn:
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return Turn()
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    swap = abs(b) > abs(a)
    return Turn(swap, *(-1 if value < 0 else 1 for value in ((b, c) if swap else (d, a))))


def _mark_of(frame: YuvFrame) -> tuple[int, int]:
    return frame.pts, zlib.crc32(frame.planes[0][::16, ::16].tobytes())


class VideoClip:
    """The main video stream of a file. Its rotation is applied to the pixels."""

    def __init__(self, path: Path, *, keep_audio: bool = False, crf: int = 18) -> None:
        self._path, self._keep_audio, self._crf = path, keep_audio, crf
        self._held: list[YuvFrame] = []
        self._marks: list[tuple[int, int]] = []
        """What each frame that has been read so far is known by, after a seek."""
        with self._opened() as container:
            stream = _main_stream(container)
            if stream.width * stream.height > MAX_VIDEO_PIXELS:
                raise MediaError(f"{stream.width}x{stream.height} is larger than the limit, 8K")
            _check_whole(container, stream, path)
            first = next(container.decode(stream), None)
            if first is None:
                raise MediaError("holds no frame that can be decoded")
            self._turn = _turn_of(first)
            self._coded_size = first.width, first.height
            self.layout = _layout(container, stream, first, self._turn, path.suffix.lower())
            seconds = container.duration / av.time_base if container.duration else 0
            if seconds > MAX_HOURS * 3600:
                raise MediaError(f"it lasts {seconds / 3600:.0f} hours, which is longer than the limit of {MAX_HOURS}")
            self.frame_count = round(seconds * self.layout.rate) or None
            audio = "audio kept: voices identify people" if keep_audio else "audio dropped (--audio keep copies it)"
            self.notes = (audio,) if container.streams.audio else ()

    @contextmanager
    def _opened(self) -> Iterator[InputContainer]:
        try:
            with av.open(f"file:{self._path}", container_options=SAFE, metadata_errors="ignore") as container:
                yield container
        except av.FFmpegError as error:
            raise MediaError(f"damaged, cut short, or not a picture or video ({error.strerror})") from error

    def frames(self, start: int = 0) -> Iterator[YuvFrame]:
        if self._held:
            return map(replace, self._held[start:])  # what a pass works out of a frame is not kept
        return self._sought(start) if start else self._from_the_start()

    def _from_the_start(self) -> Iterator[YuvFrame]:
        held: list[YuvFrame] = []
        seems_short = (self.frame_count or math.inf) * math.prod(self._coded_size) * 1.5 < _MOST_HELD_BYTES
        room = _MOST_HELD_BYTES * seems_short
        for frame in self._frames():
            if frame.index == len(self._marks):
                self._marks.append(_mark_of(frame))
            room -= sum(plane.nbytes for plane in frame.planes)
            if room > 0:
                held.append(frame)
            else:
                held.clear()
            yield replace(frame)
        self._held = held

    def _sought(self, start: int) -> Iterator[YuvFrame]:
        """Seek, and trust it for as long as it gives the frames that reading from the start gave."""
        for early in _SEEK_EARLY if start < len(self._marks) else ():
            with suppress(MediaError):
                for frame in self._frames(seek_to=self._marks[max(start - early, 0)][0]):
                    if start < len(self._marks) and frame.pts < self._marks[start][0]:
                        continue
                    if self._marks[start : start + 1] != [_mark_of(frame)]:
                        break
                    yield replace(frame, index=start)
                    start += 1
            if start == len(self._marks):
                break
        yield from islice(self._frames(), start, None)

    def _frames(self, seek_to: int | None = None) -> Iterator[YuvFrame]:
        layout, convert = self.layout, VideoReformatter()
        sampling = layout.sampling
        usual = max(round(1 / (layout.rate * layout.time_base)), 1)
        last_pts: int | None = None
        for index, (decoded, given) in enumerate(self._decoded(seek_to)):
            pts = given if given is not None else 0 if last_pts is None else last_pts + usual
            last_pts = pts = pts if last_pts is None else max(pts, last_pts + 1)  # no container takes a repeat
            frame = decoded
            name = frame.format.name.replace("yuvj", "yuv")
            if name != sampling.pixel_format or (frame.width, frame.height) != self._coded_size:
                levels = _FULL_RANGE if sampling.full_range else _LIMITED_RANGE
                frame = convert.reformat(
                    frame,
                    *self._coded_size,
                    sampling.pixel_format,
                    dst_colorspace=_BT709 if frame.format.is_rgb else None,
                    src_color_range=_FULL_RANGE if frame.format.is_rgb else levels,
                    dst_color_range=levels,
                )
            planes = [self._turn(plane) for plane in plane_arrays(frame, sampling)]
            yield YuvFrame(index, float(pts * layout.time_base), pts, decoded.duration or usual, planes, sampling)

    def _decoded(self, seek_to: int | None) -> Iterator[tuple[av.VideoFrame, int | None]]:
        with self._opened() as container:
            stream = _main_stream(container)
            stream.codec_context.thread_count, stream.thread_type = min(POOL.size, 4), "AUTO"
            if seek_to is not None:
                container.seek(seek_to, stream=stream)
            # An AVI stores no times, only a slot per frame, and FFmpeg's guesses at them wander with B-frames.
            slots: deque[int | None] = deque()
            avi, count, end = container.format.name == "avi", 0, 0
            for packet in container.demux(stream):
                end = max(end, (packet.dts or 0) + (packet.duration or 1))
                if avi and packet.size:
                    slots.append(packet.dts)
                for frame in packet.decode():
                    if frame.is_corrupt:
                        raise MediaError(f"damaged or cut short at frame {count}")
                    count += 1
                    yield frame, slots.popleft() if slots else frame.best_effort_timestamp
            if avi and end < stream.frames - 2:  # its index is at the end, and gone
                raise MediaError(f"cut short: it holds {end} of its {stream.frames} frames")

    def write(self, path: Path, edits: Iterable[Edit]) -> None:
        with self._opened() as source:
            write_video(path, edits, self.layout, self._crf, source if self._keep_audio else None)


def _main_stream(container: InputContainer) -> av.VideoStream:
    """The first real one: not a cover picture, nor a phone's extra track of a few stills."""
    streams = [stream for stream in container.streams.video if not stream.disposition & Disposition.attached_pic]
    if not streams:
        raise MediaError("holds no video")
    most = max(stream.frames for stream in streams)
    stream = next(stream for stream in streams if 2 * stream.frames >= most)
    if stream.codec_context is None:
        raise MediaError("its video codec cannot be decoded")
    return stream


def _check_whole(container: InputContainer, stream: av.VideoStream, path: Path) -> None:
    """Refuse at once what the file's own structure shows to be cut short."""
    entries, size = stream.index_entries, path.stat().st_size
    if container.format.name.startswith("matroska") and _matroska_length(path) > size:
        raise MediaError(f"cut short: it has {size} of its {_matroska_length(path)} bytes")
    if len(entries) and entries[len(entries) - 1].pos + entries[len(entries) - 1].size > size:
        raise MediaError("cut short: its index lists frames beyond the end of the file")
    if container.format.name == "mpegts" and all(size % packet for packet in (188, 192, 204)):
        raise MediaError("cut short: it ends in the middle of a packet")


def _matroska_length(path: Path) -> int:
    """The size that a Matroska file gives for itself; 0 for one recorded as a stream, which gives none."""
    with path.open("rb") as file:
        _, _, after = (head := file.read(256)).partition(b"\x18\x53\x80\x67")  # the Segment element
    width = 9 - after[0].bit_length() if after else 0
    unknown = (1 << 7 * width) - 1
    length = int.from_bytes(after[:width]) & unknown
    return 0 if length == unknown else len(head) - len(after) + width + length


def _layout(container: InputContainer, stream: av.VideoStream, first: av.VideoFrame, turn: Turn, suffix: str) -> Layout:
    width, height = (first.height, first.width) if turn.swap else (first.width, first.height)
    interlaced = first.interlaced_frame and not turn.swap
    rgb = first.format.is_rgb
    sampling = Sampling(
        bits=10 if first.format.components[0].bits > 8 else 8,
        chroma_step=1 if width % 2 or height % (4 if interlaced else 2) else 2,  # H.264 cannot halve an odd side
        matrix_code=_BT709 if rgb else first.colorspace,
        full_range=not rgb and (first.color_range == _FULL_RANGE or first.format.name.startswith("yuvj")),
        interlaced=interlaced,
    )
    aspect = stream.sample_aspect_ratio or None
    bottom_first = (stream.codec_context.field_order in _BOTTOM_FIRST) != (turn.rows < 0)
    return Layout(
        demuxer=container.format.name,
        suffix=suffix,
        codec=stream.codec_context.codec.canonical_name,
        size=(width, height),
        sampling=sampling,
        time_base=stream.time_base or Fraction(1, 90000),
        rate=_rate(stream),
        pixel_aspect=1 / aspect if aspect and turn.swap else aspect,
        field_order=("bff" if bottom_first else "tff") if interlaced else None,
        colour_tags=(sampling.matrix_code, first.color_primaries, first.color_trc),
        colour_range=_LIMITED_RANGE if rgb else _FULL_RANGE if sampling.full_range else first.color_range,
    )


def _rate(stream: av.VideoStream) -> Fraction:
    """Only a hint for encoders and players: each frame carries its own time."""
    rates = [rate for rate in (stream.average_rate, stream.guessed_rate) if rate]
    return min(rates, default=Fraction(25)).limit_denominator(1001)
