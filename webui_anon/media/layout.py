"""What an output must share with its input, and what it cannot."""

import struct
from dataclasses import dataclass
from fractions import Fraction

import av

from webui_anon.media.canvas import Canvas
from webui_anon.media.orientation import Orientation
from webui_anon.media.samples import BT709, FULL_RANGE, LIMITED_RANGE, is_full_range, is_grey, is_rgb, orientation_of
from webui_anon.media.yuv import Sampling

_USUAL_TAGS = frozenset((0, 2, 5, 6))  # unknown, or SD television's
_DYNAMIC_HDR = ("DYNAMIC_HDR_PLUS", "DOVI_METADATA", "DYNAMIC_HDR_VIVID")


@dataclass(frozen=True)
class Layout:
    muxer: str
    suffix: str
    codec: str
    """The input's codec."""
    size: tuple[int, int]
    sampling: Sampling
    time_base: Fraction
    rate: Fraction
    pixel_aspect: Fraction
    field_order: str | None
    colour_tags: tuple[int, int, int]
    """Matrix, primaries and transfer."""
    colour_range: int
    hdr10: tuple[str | None, str | None]
    """The mastering display and the light levels, as x264 and x265 take them."""


def muxer_for(demuxer: str, suffix: str) -> str | None:
    """For the input's own kind of file. None where FFmpeg cannot write that frame for frame."""
    own = {"mov": "mov" if suffix == ".mov" else "mp4", "matroska": "webm" if suffix == ".webm" else "matroska"}
    return (own | {"mpeg": "vob"} | {name: name for name in ("mpegts", "avi", "asf", "flv", "mxf")}).get(demuxer)


def _white_bits(peak: int) -> int:
    return max(peak.bit_length(), 8) if peak else 16


def needs_ffv1(first: av.VideoFrame, muxer: str | None, peak: int) -> bool:
    """Whether to write lossless FFV1, which alone keeps over 10 bits. Few players take it in MP4 or MOV, so there it is
    used only for 16-bit samples that use few of their bits."""
    return first.format.components[0].bits > 10 and (muxer in (None, "matroska", "avi") or _white_bits(peak) <= 14)


def sampling_for(first: av.VideoFrame, canvas: Canvas, muxer: str, peak: int) -> Sampling:
    kind, (width, height) = first.format, canvas.size
    interlaced = first.interlaced_frame and not (orientation_of(first) or Orientation()).swap
    depth, deep = kind.components[0].bits, needs_ffv1(first, muxer, peak)
    bits = 16 if deep else 10 if depth > 8 and muxer not in ("asf", "vob") else 8
    halves = not width % 2 and not height % (4 if interlaced else 2)  # H.264 cannot halve an odd side
    return Sampling(
        bits=bits,
        white_bits=_white_bits(peak) if deep else bits,
        chroma_step=0 if deep and is_grey(kind) else 2 if halves and not deep else 1,
        matrix_code=BT709 if is_rgb(kind) else first.colorspace,
        full_range=is_full_range(first) and (deep or not is_rgb(kind)) and muxer not in ("asf", "vob", "mxf"),
        interlaced=interlaced,
    )


def colour_range_for(first: av.VideoFrame, sampling: Sampling) -> int:
    return FULL_RANGE if sampling.full_range else LIMITED_RANGE if is_full_range(first) else first.color_range


def is_top_first(frame: av.VideoFrame) -> bool:
    """Only a filter can read a frame's field order, and many containers give none."""
    graph = av.filter.Graph()
    source = graph.add_buffer(None, frame.width, frame.height, frame.format, time_base=Fraction(1, 25))
    graph.link_nodes(source, graph.add("select", "eq(interlace_type,TOPFIRST)"), graph.add("buffersink"))
    graph.vpush(frame)
    try:
        return graph.vpull() is not None
    except av.BlockingIOError:
        return False


def hdr10_of(frame: av.VideoFrame) -> tuple[str | None, str | None]:
    display = levels = None
    if (data := frame.side_data.get("MASTERING_DISPLAY_METADATA")) is not None:
        numbers = struct.unpack_from("20i", bytes(data))  # fractions: x, y of red, green, blue and white; least, most
        values = [above / (under or 1) for above, under in zip(numbers[::2], numbers[1::2], strict=True)]
        red, green, blue, white = (f"({values[at] * 50000:.0f},{values[at + 1] * 50000:.0f})" for at in (0, 2, 4, 6))
        display = f"G{green}B{blue}R{red}WP{white}L({values[9] * 10000:.0f},{values[8] * 10000:.0f})"
    if (data := frame.side_data.get("CONTENT_LIGHT_LEVEL")) is not None:
        levels = "{},{}".format(*struct.unpack_from("2I", bytes(data)))
    return display, levels


def losses(first: av.VideoFrame, layout: Layout, encoder: str) -> list[str]:
    """What the output lacks of the input's colour, depth and fields."""
    kind, sampling, h26x = first.format, layout.sampling, encoder in ("libx264", "libx265")
    full_chroma = not is_grey(kind) and (is_rgb(kind) or kind.chroma_height(2) == 2)
    tagged = not is_rgb(kind) and not _USUAL_TAGS.issuperset(layout.colour_tags)
    found = {
        f"its {kind.components[0].bits} bits are written as {sampling.bits}": kind.components[0].bits > sampling.bits,
        "its colour is written at half resolution (4:2:0)": full_chroma and sampling.chroma_step == 2,
        "its colour tags are lost": tagged and layout.muxer in ("avi", "asf") and not h26x,
        "its HDR10 light levels are lost": any(layout.hdr10) and not h26x,
        "its Dolby Vision or HDR10+ data is lost": any(name in first.side_data for name in _DYNAMIC_HDR),
        "its colour profile is lost": "ICC_PROFILE" in first.side_data,
        "it is no longer marked as interlaced": first.interlaced_frame
        and (not layout.field_order or encoder in ("wmv2", "libvpx-vp9")),
    }
    return [note for note, holds in found.items() if holds]
