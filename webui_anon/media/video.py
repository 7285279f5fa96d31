"""Read video through PyAV, one frame at a time, as a player shows it and with the exact times at which it does."""

import io
import math
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import av
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from webui_anon.core.clip import CHANGED, FALLBACK_SUFFIX, Framing, RenderedFrame
from webui_anon.core.errors import MediaError
from webui_anon.media import layout as layouts
from webui_anon.media.audio import audio_packets
from webui_anon.media.canvas import Canvas
from webui_anon.media.container import crop_of, decoder_of, kind_of, main_stream, opened, rate_of, real_streams
from webui_anon.media.encode import encoder_for, write_video
from webui_anon.media.inventory import take_inventory
from webui_anon.media.orientation import Orientation
from webui_anon.media.samples import orientation_of, planes_of
from webui_anon.media.yuv import YuvFrame
from webui_anon.runtime.threads import POOL

MAX_VIDEO_PIXELS = 8192 * 4608
MAX_HOURS = 24
_MOST_HELD_BYTES = 100 << 20  # a clip this short is decoded once, not once for each pass
_SEEK_EARLY = (0, 300)  # frames: in a file without an index, a seek lands after the keyframe that it needs
_RESTRICTIVE_MUXERS = ("asf", "vob", "flv", "mxf")  # muxers that refuse some sizes, rates or kinds of sound


def _mark_of(frame: YuvFrame) -> tuple[int, int]:
    return frame.pts, zlib.crc32(frame.planes[0][::16, ::16].tobytes())


def _check_limits(size: tuple[int, int], seconds: float) -> None:
    if math.prod(size) > MAX_VIDEO_PIXELS:
        raise MediaError(f"{size[0]}x{size[1]} is larger than the limit, 8K")
    if seconds > MAX_HOURS * 3600:
        raise MediaError(f"it lasts {seconds / 3600:.0f} hours, which is longer than the limit of {MAX_HOURS}")


def _first_frame(container: InputContainer, stream: av.VideoStream) -> av.VideoFrame:
    decoder = decoder_of(stream)
    for packet in container.demux(stream):
        with suppress(av.InvalidDataError):
            for frame in decoder.decode(packet):
                return frame
    raise MediaError("damaged or cut short: it holds no frame that can be decoded")


class VideoClip:
    """The main video stream of a file. Its rotation and crop are applied to the pixels."""

    transparent = False

    def __init__(self, path: Path, *, keep_audio: bool = False, crf: int = 18, accept_damaged: bool = False) -> None:
        self._path, self._keep_audio, self._crf, self._accept_damaged = path, keep_audio, crf, accept_damaged
        self._held: list[YuvFrame] = []
        self._marks: list[tuple[int, int]] = []
        """The timestamp and a checksum of each frame read so far. A later pass or a seek must give the same."""
        with opened(path) as container:
            stream = main_stream(container)
            _check_limits((stream.width, stream.height), float(stream.frames / rate_of(stream)) / 2)
            self._first = _first_frame(container, stream)
            self._inventory = found = take_inventory(path, self._first)
            self._own_muxer = layouts.muxer_for(kind_of(container), path.suffix.lower())
            # PyAV can put a pixel aspect only into the codec, and VP9 and FFV1 have no place for it that readers heed.
            square = self._own_muxer == "webm" or layouts.needs_ffv1(self._first, self._own_muxer, found.peak)
            self._canvas = Canvas(found.aspects, crop_of(path, container, stream), square)
            _check_limits(self._canvas.shown_size, found.clock.seconds)
            self._layout = self._layout_for(stream)
            self._has_audio, self._streams = bool(container.streams.audio), len(real_streams(container))
        self.frame_count, self._damage = found.count, found.damage
        if self._damage and not accept_damaged:  # refuse it before any work
            deque(self._decoded(None), 0)

    def _layout_for(self, stream: av.VideoStream) -> layouts.Layout:
        first, canvas, muxer = self._first, self._canvas, self._own_muxer or "matroska"
        sampling = layouts.sampling_for(first, canvas, muxer, self._inventory.peak)
        flipped = (orientation_of(first) or Orientation()).rows < 0
        swapped = flipped != bool((canvas.crop.bottom if flipped else canvas.crop.top) % 2)
        return layouts.Layout(
            muxer=muxer,
            suffix=self._path.suffix.lower(),
            codec=stream.codec_context.codec.canonical_name,
            size=canvas.size,
            sampling=sampling,
            time_base=self._inventory.clock.time_base,
            rate=rate_of(stream),
            pixel_aspect=canvas.aspect,
            field_order=("tff" if layouts.is_top_first(first) != swapped else "bff") if sampling.interlaced else None,
            colour_tags=(sampling.matrix_code, first.color_primaries, first.color_trc),
            colour_range=layouts.colour_range_for(first, sampling),
            hdr10=layouts.hdr10_of(first),
        )

    @cached_property
    def layout(self) -> layouts.Layout:
        """In the input's container if a trial of one frame shows that it can be written, and else in Matroska."""
        if self._layout.muxer in _RESTRICTIVE_MUXERS or self._layout.sampling.bits == 16:
            try:
                self._write(io.BytesIO(), map(RenderedFrame, islice(self._frames(), 1)), self._layout)
            except MediaError:
                return replace(self._layout, muxer="matroska")
        return self._layout

    @property
    def added_suffix(self) -> str:
        return "" if self.layout.muxer == self._own_muxer else FALLBACK_SUFFIX

    @property
    def framing(self) -> Framing:
        return self._canvas.framing

    @property
    def notes(self) -> list[str]:
        found, keep = self._inventory, self._keep_audio
        own = {
            "audio kept: voices identify people" if keep else "audio dropped (--audio keep copies it)": self._has_audio,
            f"only the first of {self._streams} video tracks is written": self._streams > 1,
            "its kind of file cannot be written, so the output is Matroska (.mkv)": bool(self.added_suffix),
            "the aspect of its pixels changes, and the first is kept throughout": found.aspect_changes,
            "what was transparent is black": found.transparent,
        }
        losses = layouts.losses(self._first, self.layout, encoder_for(self.layout, self._crf)[0])
        others = *self._canvas.notes, *found.clock.notes, *self._damage.notes, *losses
        return [*(note for note, holds in own.items() if holds), *others]

    def frames(self, start: int = 0) -> Iterator[YuvFrame]:
        if self._held:
            return map(replace, self._held[start:])  # copies, so that cached RGB pixels are not kept
        return self._sought(start) if start else self._from_the_start()

    def _from_the_start(self) -> Iterator[YuvFrame]:
        held: list[YuvFrame] = []
        room = _MOST_HELD_BYTES * (self.frame_count * math.prod(self._canvas.size) * 1.5 < _MOST_HELD_BYTES)
        for frame in self._frames():
            if frame.index == len(self._marks):
                self._marks.append(_mark_of(frame))
            # Damage decodes differently each time.
            elif self._marks[frame.index] != _mark_of(frame) and not self._damage:
                raise MediaError(CHANGED)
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
        canvas, clock, sampling, converter = (
            self._canvas,
            self._inventory.clock,
            self._layout.sampling,
            VideoReformatter(),
        )
        orientation, orientations = (
            next(iter(canvas.aspects)).orientation,
            len({shape.orientation for shape in canvas.aspects}),
        )
        last_pts: int | None = None
        for index, (decoded, given) in enumerate(self._decoded(seek_to)):
            pts = given if given is not None else 0 if last_pts is None else last_pts + clock.step
            last_pts = pts = pts if last_pts is None else max(pts, last_pts + 1)  # timestamps must rise
            orientation = (orientations > 1 and orientation_of(decoded)) or orientation
            planes = canvas.fitted(
                planes_of(decoded, sampling, converter), orientation, sampling.chroma_step, sampling.black
            )
            time_s, duration = float(pts * clock.time_base), decoded.duration or clock.step
            yield YuvFrame(index, time_s, pts, duration, planes, sampling, canvas.shown_size)

    def _decoded(self, seek_to: int | None) -> Iterator[tuple[av.VideoFrame, int | None]]:
        """Each frame and its time. A pass from start to end also counts the damage, and may refuse the file."""
        clock, undecodable, concealed, position, ends_cut = self._inventory.clock, 0, 0, 0, False
        with opened(self._path) as container:
            stream = main_stream(container)
            decoder = decoder_of(stream)
            # Threads fill in damage differently each time.
            decoder.thread_count, decoder.thread_type = 1 if self._damage else min(POOL.size, 4), "AUTO"
            if seek_to is not None:
                container.seek(seek_to - clock.offsets[0], stream=stream)
            # An AVI stores no times, only a slot per frame, and FFmpeg's guesses at them wander with B-frames.
            slots: deque[int | None] = deque()
            for packet in container.demux(stream):
                clock.set(packet, position := packet.pos or position)
                slots += [packet.dts] * (kind_of(container) == "avi" and packet.size > 0)
                try:
                    frames = decoder.decode(packet)
                except av.FFmpegError:
                    frames, undecodable = [], undecodable + 1
                    if slots:
                        slots.pop()
                for frame in frames:
                    concealed += frame.is_corrupt
                    # An MPG has no other sign of being cut short.
                    ends_cut = frame.is_corrupt and kind_of(container) == "mpeg"
                    yield frame, slots.popleft() if slots else frame.best_effort_timestamp
        if seek_to is None:
            cut_short = self._damage.cut_short or ends_cut
            self._damage = replace(self._damage, cut_short=cut_short, undecodable=undecodable, concealed=concealed)
            if not self._accept_damaged:
                self._damage.refuse_loss()

    def write(self, path: Path, frames: Iterable[RenderedFrame]) -> None:
        self._write(f"file:{path}", frames, self.layout)

    def _write(self, target: str | BinaryIO, frames: Iterable[RenderedFrame], layout: layouts.Layout) -> None:
        with opened(self._path) as source:
            sound = partial(audio_packets, source, clock=self._inventory.clock) if self._keep_audio else None
            write_video(target, frames, layout, self._crf, sound)
