"""Short clips made from the public-domain pictures, and what a player would see of a file."""

from fractions import Fraction

import av
import cv2
import numpy as np

from tests.pictures import picture
from webui_anon.media.page import Page

SIZE = (384, 224)


def stage(size=SIZE):
    """A plain room with enough in it that a cut shows."""
    return cv2.GaussianBlur(cv2.resize(picture("coffee"), size), (0, 0), 9) // 2 + 60


def placed(background, head, x, y=None, px=128, turn=0):
    """The background with a head's picture at (x, y), which may be partly off the frame."""
    small = np.rot90(cv2.resize(head, (px, px), interpolation=cv2.INTER_AREA), turn)
    shift = np.float32([[1, 0, x], [0, 1, (len(background) - px) // 2 if y is None else y]])
    frame, size = background.copy(), background.shape[1::-1]
    return cv2.warpAffine(np.ascontiguousarray(small), shift, size, frame, borderMode=cv2.BORDER_TRANSPARENT)


class InMemory:
    """Frames as footage, at 25 a second."""

    def __init__(self, frames):
        self.pixels, self.frame_count = frames, len(frames)

    def frames(self, start=0):
        return (Page(index, index / 25, self.pixels[index], "RGB") for index in range(start, self.frame_count))


def write(path, frames, codec="libx264", pix_fmt="yuv420p", *, times_ms=None, audio=False, setup=None, **options):
    """``setup(container, stream)`` may add to the file before any frame is written."""
    with av.open(str(path), "w", container_options=options.pop("muxer_options", {})) as container:
        field_order = options.pop("field_order", None)
        quiet = {"libx265": {"x265-params": "log-level=none"}, "mjpeg": {"qmax": "3"}}.get(codec, {})
        quiet |= {"x264-params": "cpu-independent=1"} if codec == "libx264" else {}
        stream = container.add_stream(codec, 25, {"crf": "14", "preset": "veryfast"} | quiet | options)
        stream.height, stream.width = frames[0].shape[:2]
        stream.pix_fmt = pix_fmt
        base = stream.codec_context.time_base = Fraction(1, 1000 if times_ms else 25)
        sound = container.add_stream(audio, 48000, layout="mono") if audio else None
        if setup:
            setup(container, stream)
        for index, pixels in enumerate(frames):
            given = "gray16le" if pixels.ndim == 2 else "rgb24" if pixels.shape[2] == 3 else "rgba"
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), given).reformat(format=pix_fmt)
            frame.pts, frame.time_base = times_ms[index] if times_ms else index, base
            container.mux(stream.encode(_with_field_order(frame, field_order) if field_order else frame))
        container.mux(stream.encode(None))
        if sound:
            samples = np.zeros((1, 48000 * len(frames) // 25), np.float32)
            samples[0, 9600:9900] = 0.8  # a click at 0.2 s
            frame = av.AudioFrame.from_ndarray(samples, "fltp", "mono")
            frame.sample_rate, frame.pts = 48000, 0
            container.mux(sound.encode(frame) + sound.encode(None))


def _with_field_order(frame, order):
    graph = av.filter.Graph()
    source = graph.add_buffer(None, frame.width, frame.height, frame.format, time_base=frame.time_base)
    graph.link_nodes(source, graph.add("setfield", order), graph.add("buffersink"))
    graph.vpush(frame)
    return graph.vpull()


def shown(path):
    """Each frame, upright."""
    with av.open(str(path)) as container:
        return [np.rot90(frame.to_ndarray(format="rgb24"), frame.rotation // 90) for frame in container.decode(video=0)]


def facts(path):
    with av.open(str(path)) as container:
        stream = container.streams.video[0]
        frames = list(container.decode(stream))
        first = frames[0]
        return {
            "container": container.format.name,
            "times": sorted(round(frame.time, 5) for frame in frames),
            "size": (first.height, first.width) if first.rotation % 180 else (first.width, first.height),
            "aspect": stream.sample_aspect_ratio or 1,
            "colour": (first.colorspace, first.color_primaries, first.color_trc, first.color_range == 2),
            "bits": first.format.components[0].bits,
            "fields": first.interlaced_frame and ("bff" if stream.codec_context.field_order in (3, 5) else "tff"),
        }


def streams(path):
    with av.open(str(path)) as container:
        return sorted(stream.type for stream in container.streams)


def click_time(path):
    with av.open(str(path)) as container:
        for frame in container.decode(audio=0):
            samples = frame.to_ndarray()[0]
            loud = np.flatnonzero(np.abs(samples) > 0.3 * (32768 if samples.dtype == np.int16 else 1))
            if len(loud):
                return frame.time + loud[0] / frame.sample_rate
    return None
