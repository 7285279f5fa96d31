"""Write video. Every frame is built anew from samples, so no caption, location or camera data rides along."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, BinaryIO

import av
from av.container import OutputContainer

from webui_anon.core.clip import RenderedFrame
from webui_anon.core.errors import MediaError
from webui_anon.media.layout import Layout
from webui_anon.media.samples import plane_arrays
from webui_anon.media.yuv import YuvFrame

_QUICK = "subme=1:me=dia:partitions=i8x8,i4x4:weightp=0"  # 40% less time for the same quality, in a tenth more bytes
_THREADS = 3  # on any machine, since an encoder's output depends on it
_ONLY_420 = ("wmv2", "mpeg2video", "mpeg4")
_COUNTS_FRAMES = "mpeg2video"  # it takes no times, so its packets get theirs afterwards
Sound = Callable[[OutputContainer], Iterator["av.Packet[Any]"]]
"""Adds audio streams to an output, and gives their packets."""


def _muxer_options(layout: Layout) -> dict[str, str]:
    """The options with which a muxer leaves timestamps as they are."""
    scale = str(layout.time_base.denominator)
    options = {
        ("mov", "mp4"): {"video_track_timescale": scale, "movie_timescale": scale, "movflags": "+faststart"},
        ("matroska", "webm"): {"avoid_negative_ts": "disabled"},
        ("mpegts",): {"mpegts_copyts": "1", "mpegts_m2ts_mode": str(int(layout.suffix in (".mts", ".m2ts")))},
        ("vob",): {"preload": "0"},
    }
    return next((own for muxers, own in options.items() if layout.muxer in muxers), {}) | {"fflags": "+bitexact"}


def encoder_for(layout: Layout, crf: int) -> tuple[str, dict[str, str]]:
    """The encoder and its options. None uses B-frames, with which some containers shift or trim frames of uneven
    length."""
    muxer, sampling, (display, levels) = layout.muxer, layout.sampling, layout.hdr10
    fields = {"flags": "+ildct+ilme"} if layout.field_order else {}
    step = str(max(crf // 8, 1))
    fixed_step = {"qmin": step, "qmax": step, "strict": "unofficial", "b": "200M"}
    if sampling.bits == 16:
        return "ffv1", {"level": "3"}
    if muxer == "webm":
        options = {"crf": str(round(crf * 1.2)), "b": "0", "deadline": "realtime", "cpu-used": "6", "row-mt": "1"}
        return "libvpx-vp9", options | {"lag-in-frames": "0", "lossless": str(int(crf == 0))}
    if muxer == "asf":
        return "wmv2", fixed_step
    if muxer in ("vob", "mxf") and layout.codec != "h264" and sampling.bits == 8:
        return "mpeg2video", fixed_step | fields | {"maxrate": "200M", "bufsize": "47M"}
    if muxer == "avi" and layout.codec != "h264" and sampling.bits == 8:
        # AVI has no timestamps, and readers guess those of H.264 a frame late.
        if layout.codec != "mjpeg" and sampling.chroma_step == 2 and not sampling.full_range:
            return "mpeg4", fixed_step | fields
        if not fields:
            return "mjpeg", fixed_step
    if layout.codec == "hevc" and sampling.bits == 10 and not fields:
        # Few players take 10-bit H.264, and all that play a phone's HDR take this.
        params = f"log-level=none:bframes=0:info=0:lossless={int(crf == 0)}"
        params += f":master-display={display}" * bool(display) + f":max-cll={levels}" * bool(levels)
        return "libx265", {"crf": str(crf), "preset": "superfast", "x265-params": params}
    # Without cpu-independent, x264 can encode the same frames differently each time, and a seed would not repeat a run.
    params = f"cpu-independent=1:{_QUICK}"
    params += f":mastering-display={display}" * bool(display) + f":cll={levels}" * bool(levels)
    return "libx264", {"crf": str(crf), "preset": "veryfast", "bf": "0", "x264-params": params} | fields


def _add_video(output: OutputContainer, layout: Layout, crf: int) -> av.VideoStream:
    name, options = encoder_for(layout, crf)
    stream = output.add_stream(name, layout.rate, options)
    assert isinstance(stream, av.VideoStream)
    codec = stream.codec_context
    codec.width, codec.height = layout.size
    codec.pix_fmt = "yuv420p" if name in _ONLY_420 else layout.sampling.pixel_format
    stream.time_base = layout.time_base
    codec.time_base = 1 / layout.rate if name == _COUNTS_FRAMES else layout.time_base
    codec.colorspace, codec.color_primaries, codec.color_trc = layout.colour_tags
    codec.color_range = layout.colour_range
    codec.thread_count, codec.thread_type = _THREADS, "FRAME"
    if layout.pixel_aspect != 1:
        codec.sample_aspect_ratio = layout.pixel_aspect
    if name == "libx265" and layout.muxer in ("mp4", "mov"):
        codec.codec_tag = "hvc1"
    return stream


def _built(frames: Iterable[RenderedFrame], layout: Layout) -> Iterator[av.VideoFrame]:
    marker = None
    for rendered in frames:
        assert isinstance(rendered.frame, YuvFrame)
        frame = av.VideoFrame(*layout.size, layout.sampling.pixel_format)
        planes = plane_arrays(frame)
        for plane, source in zip(planes, rendered.frame.planes, strict=True):
            plane[:] = source
        rendered.frame.apply(rendered, planes)
        frame.pts, frame.duration, frame.time_base = rendered.frame.pts, rendered.frame.duration, layout.time_base
        if layout.field_order:  # only a filter can mark a frame's field order
            if marker is None:
                marker = av.filter.Graph()
                first = marker.add_buffer(None, *layout.size, frame.format, time_base=layout.time_base)
                marker.link_nodes(first, marker.add("setfield", layout.field_order), marker.add("buffersink"))
            marker.vpush(frame)
            frame = marker.vpull()
        yield frame


def write_video(
    target: str | BinaryIO, frames: Iterable[RenderedFrame], layout: Layout, crf: int, audio: Sound | None
) -> None:
    times: dict[int | None, tuple[int | None, int]] = {}
    try:
        with av.open(target, "w", layout.muxer, container_options=_muxer_options(layout)) as output:
            stream = _add_video(output, layout, crf)
            sounds = audio(output) if audio else iter(())
            sound, counts = next(sounds, None), stream.codec_context.name == _COUNTS_FRAMES

            def encode(frame: av.VideoFrame | None) -> None:
                nonlocal sound
                for packet in stream.encode(frame):
                    pts, packet.duration = times.pop(packet.pts)
                    if counts and pts is not None:
                        packet.pts, packet.time_base = pts, layout.time_base
                        packet.dts = pts - round(1 / (layout.rate * layout.time_base))
                    while sound and (sound.dts or 0) * sound.time_base <= (packet.pts or 0) * layout.time_base:
                        output.mux(sound)
                        sound = next(sounds, None)
                    output.mux(packet)

            for index, frame in enumerate(_built(frames, layout)):
                times[index if counts else frame.pts] = frame.pts, frame.duration
                if counts:
                    frame.pts, frame.time_base = index, 1 / layout.rate
                encode(frame)
            encode(None)
            while sound:
                output.mux(sound)
                sound = next(sounds, None)
    except av.FFmpegError as error:
        raise MediaError(f"cannot be written: {error.strerror}") from error
