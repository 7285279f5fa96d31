"""Open a video file, choose its stream, and hand its packets to the right decoder."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Disposition

from webui_anon.core.errors import MediaError
from webui_anon.media.boxes import Crop, matroska_crop, mov_crop

_DEMUXERS = "mov,matroska,avi,mpegts,mpeg,asf,flv,dv,mxf,ogg,rm,nut,wtv,ivf,yuv4mpegpipe,h264,hevc,m4v,mpegvideo"
# Without these, a playlist named like a video would make FFmpeg open other files, or the network.
_SAFE = {"format_whitelist": _DEMUXERS, "protocol_whitelist": "file"}


@contextmanager
def opened(path: Path) -> Iterator[InputContainer]:
    try:
        with av.open(f"file:{path}", container_options=_SAFE, metadata_errors="ignore") as container:
            yield container
    except av.FFmpegError as error:
        path.open("rb").close()  # a file that is gone or locked is not damaged
        raise MediaError(f"damaged, cut short, or not a picture or video ({error.strerror})") from error


def kind_of(container: InputContainer) -> str:
    return container.format.name.split(",")[0]


def real_streams(container: InputContainer) -> list[av.VideoStream]:
    """Without a cover picture, or a phone's extra track of a few stills."""
    streams = [stream for stream in container.streams.video if not stream.disposition & Disposition.attached_pic]
    most = max((stream.frames for stream in streams), default=0)
    return [stream for stream in streams if 2 * stream.frames >= most]


def main_stream(container: InputContainer) -> av.VideoStream:
    if not (streams := real_streams(container)):
        raise MediaError("holds no video")
    if streams[0].codec_context is None:
        raise MediaError("its video codec cannot be decoded")
    return streams[0]


def decoder_of(stream: av.VideoStream) -> av.VideoCodecContext:
    """FFmpeg's own VP8 and VP9 decoders pass over a WebM's transparency, which browsers show."""
    name = {"vp8": "libvpx", "vp9": "libvpx-vp9"}.get(stream.codec_context.name)
    if not name or {key.lower(): value for key, value in stream.metadata.items()}.get("alpha_mode") != "1":
        return stream.codec_context
    decoder = av.CodecContext.create(name, "r")
    assert isinstance(decoder, av.VideoCodecContext)
    return decoder


def rate_of(stream: av.VideoStream) -> Fraction:
    """Only a hint for encoders and players: each frame carries its own time."""
    rates = [rate for rate in (stream.average_rate, stream.guessed_rate) if rate]
    return min(rates, default=Fraction(25)).limit_denominator(1001)


def crop_of(path: Path, container: InputContainer, stream: av.VideoStream) -> Crop:
    with path.open("rb") as file:
        if kind_of(container) == "mov":
            return mov_crop(file, stream.index, (stream.width, stream.height))
        if kind_of(container) == "matroska":
            return matroska_crop(file, list(container.streams.video).index(stream))
    return Crop()
