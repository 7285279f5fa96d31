"""Write video. Every frame is built anew from samples, so no caption, location or camera data rides along."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer, OutputContainer

from webui_anon.core.arrays import Array
from webui_anon.core.clip import Edit
from webui_anon.core.errors import MediaError
from webui_anon.media.yuv import Sampling, YuvFrame

_QUICK = "subme=1:me=dia:partitions=i8x8,i4x4:weightp=0"  # 40% less time for the same quality, in a tenth more bytes
_THREADS = 3  # on any machine, since an encoder's output depends on it
_AUDIO_PRIMING_PACKETS = 2  # a decoder needs these before the first sound that it plays


@dataclass(frozen=True)
class Layout:
    """What an output must share with its input."""

    demuxer: str
    suffix: str
    codec: str
    size: tuple[int, int]
    sampling: Sampling
    time_base: Fraction
    rate: Fraction
    pixel_aspect: Fraction | None
    field_order: str | None
    colour_tags: tuple[int, int, int]
    """Matrix, primaries and transfer."""
    colour_range: int


def plane_arrays(frame: av.VideoFrame, sampling: Sampling) -> list[Array]:
    """Views of a frame's three planes, without the padding of their rows."""
    kind = np.dtype(np.uint8 if sampling.bits == 8 else "<u2")
    return [
        np.frombuffer(memoryview(plane), kind).reshape(plane.height, -1)[:, : plane.width] for plane in frame.planes
    ]


def _container(layout: Layout) -> tuple[str, dict[str, str]]:
    """The muxer for the input's own kind of file, and the options that leave timestamps alone."""
    kind = layout.demuxer.split(",")[0]
    if kind == "mov":
        scale = str(layout.time_base.denominator)
        options = {"video_track_timescale": scale, "movie_timescale": scale, "movflags": "+faststart"}
        return "mov" if layout.suffix == ".mov" else "mp4", options
    if kind == "matroska":
        return "webm" if layout.suffix == ".webm" else kind, {"avoid_negative_ts": "disabled"}
    if kind == "mpegts":
        return kind, {"mpegts_copyts": "1", "mpegts_m2ts_mode": str(int(layout.suffix in (".mts", ".m2ts")))}
    if kind == "avi":
        return kind, {}
    raise MediaError(f"{kind} files cannot be written frame for frame. Convert it to MP4, MOV or MKV first")


def _encoder(layout: Layout, muxer: str, crf: int) -> tuple[str, dict[str, str]]:
    """No B-frames: with them, some containers shift or trim frames of uneven length."""
    if muxer == "webm":
        options = {"crf": str(round(crf * 1.2)), "b": "0", "deadline": "realtime", "cpu-used": "6", "row-mt": "1"}
        return "libvpx-vp9", options | {"lag-in-frames": "0", "lossless": str(int(crf == 0))}
    if muxer == "avi" and layout.codec != "h264" and layout.sampling.bits == 8:
        # AVI has no timestamps, and readers guess those of H.264 a frame late.
        step = str(max(crf // 8, 1))
        small = layout.codec != "mjpeg" and layout.sampling.chroma_step == 2 and not layout.sampling.full_range
        return "mpeg4" if small else "mjpeg", {"qmin": step, "qmax": step, "strict": "unofficial", "b": "200M"}
    if layout.codec == "hevc" and layout.sampling.bits == 10 and not layout.field_order:
        # Few players take 10-bit H.264, and all that play a phone's HDR take this.
        params = f"log-level=none:bframes=0:info=0:lossless={int(crf == 0)}"
        return "libx265", {"crf": str(crf), "preset": "superfast", "x265-params": params}
    # Without cpu-independent, x264 can encode the same frames differently each time, and a seed would not repeat a run.
    options = {"crf": str(crf), "preset": "veryfast", "bf": "0", "x264-params": f"cpu-independent=1:{_QUICK}"}
    return "libx264", options | ({"flags": "+ildct+ilme"} if layout.field_order else {})


def _add_video(output: OutputContainer, layout: Layout, muxer: str, crf: int) -> av.VideoStream:
    name, options = _encoder(layout, muxer, crf)
    stream = output.add_stream(name, layout.rate, options)
    assert isinstance(stream, av.VideoStream)
    codec = stream.codec_context
    codec.width, codec.height = layout.size
    codec.pix_fmt = layout.sampling.pixel_format
    stream.time_base = codec.time_base = layout.time_base
    codec.colorspace, codec.color_primaries, codec.color_trc = layout.colour_tags
    codec.color_range = layout.colour_range
    codec.thread_count, codec.thread_type = _THREADS, "FRAME"
    if layout.pixel_aspect:
        codec.sample_aspect_ratio = layout.pixel_aspect
    if name == "libx265" and muxer in ("mp4", "mov"):
        codec.codec_tag = "hvc1"
    return stream


def _built(edits: Iterable[Edit], layout: Layout) -> Iterator[av.VideoFrame]:
    marker = None
    for edit in edits:
        assert isinstance(edit.frame, YuvFrame)
        frame = av.VideoFrame(*layout.size, layout.sampling.pixel_format)
        planes = plane_arrays(frame, layout.sampling)
        for plane, source in zip(planes, edit.frame.planes, strict=True):
            plane[:] = source
        edit.frame.apply(edit, planes)
        frame.pts, frame.duration, frame.time_base = edit.frame.pts, edit.frame.duration, layout.time_base
        if layout.field_order:  # only a filter can mark a frame's field order
            if marker is None:
                marker = av.filter.Graph()
                first = marker.add_buffer(None, *layout.size, frame.format, time_base=layout.time_base)
                marker.link_nodes(first, marker.add("setfield", layout.field_order), marker.add("buffersink"))
            marker.vpush(frame)
            frame = marker.vpull()
        yield frame


def _audio_packets(source: InputContainer, output: OutputContainer) -> Iterator["av.Packet[Any]"]:
    """Add the source's audio streams now, and give their packets later, less any that an edit list hides."""
    try:
        copies = {stream.index: output.add_stream_from_template(stream) for stream in source.streams.audio}
    except ValueError as error:
        raise MediaError(f"its audio cannot be copied ({error}); leave out --audio keep") from error

    def packets() -> Iterator["av.Packet[Any]"]:
        for packet in source.demux(*source.streams.audio):
            if packet.dts is None:
                continue
            priming = -_AUDIO_PRIMING_PACKETS * (packet.duration or 0) <= packet.dts < 0
            if priming or not packet.is_discard:
                packet.stream = copies[packet.stream.index]
                yield packet

    return packets() if copies else iter(())


def write_video(path: Path, edits: Iterable[Edit], layout: Layout, crf: int, audio: InputContainer | None) -> None:
    muxer, options = _container(layout)
    durations: dict[int | None, int] = {}
    try:
        with av.open(f"file:{path}", "w", muxer, container_options=options | {"fflags": "+bitexact"}) as output:
            stream = _add_video(output, layout, muxer, crf)
            sounds = _audio_packets(audio, output) if audio else iter(())
            sound = next(sounds, None)

            def encode(frame: av.VideoFrame | None) -> None:
                nonlocal sound
                for packet in stream.encode(frame):
                    packet.duration = durations.pop(packet.pts)
                    while sound and (sound.dts or 0) * sound.time_base <= (packet.pts or 0) * layout.time_base:
                        output.mux(sound)
                        sound = next(sounds, None)
                    output.mux(packet)

            for frame in _built(edits, layout):
                durations[frame.pts] = frame.duration
                encode(frame)
            encode(None)
            while sound:
                output.mux(sound)
                sound = next(sounds, None)
    except av.FFmpegError as error:
        raise MediaError(f"cannot be written: {error.strerror}") from error
