"""From a decoder's frame, in any pixel format, to the planes that we work on."""

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from webui_anon.core.arrays import Array
from webui_anon.media.orientation import Orientation
from webui_anon.media.yuv import Sampling

BT709, FULL_RANGE, LIMITED_RANGE = 1, 2, 1
_UNMARKED_ALPHA = ("pal8", "ya8", "ya16le", "ya16be")


def is_rgb(kind: av.VideoFormat) -> bool:
    return kind.is_rgb or kind.has_palette


def is_grey(kind: av.VideoFormat) -> bool:
    return len(kind.components) <= 2 and not kind.has_palette


def is_full_range(frame: av.VideoFrame) -> bool:
    usually = is_rgb(frame.format) or is_grey(frame.format) or frame.format.name.startswith("yuvj")
    return frame.color_range == FULL_RANGE or (usually and frame.color_range != LIMITED_RANGE)


def may_be_underfilled(kind: av.VideoFormat) -> bool:
    """Lab cameras store 10 or 12 bits of grey or RGB in 16."""
    return kind.components[0].bits > 10 and (is_rgb(kind) or is_grey(kind))


def peak_of(frame: av.VideoFrame) -> int:
    return int(frame.to_ndarray(format="gray16le" if is_grey(frame.format) else "rgb48le").max())


def orientation_of(frame: av.VideoFrame) -> Orientation | None:
    """None if the frame does not say, in which case it lies like the one before."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return None
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    swap = abs(b) > abs(a)
    return Orientation(swap, *(-1 if value < 0 else 1 for value in ((b, c) if swap else (d, a))))


def alpha_of(frame: av.VideoFrame) -> Array | None:
    """None if nothing is transparent, or if all is: some cameras leave an unused channel at 0."""
    if not any(each.is_alpha for each in frame.format.components) and frame.format.name not in _UNMARKED_ALPHA:
        return None
    alpha = frame.to_ndarray(format="rgba")[..., 3]
    return alpha if alpha.min() < 255 and alpha.any() else None


def plane_arrays(frame: av.VideoFrame) -> list[Array]:
    """Views of a frame's planes, without the padding of their rows."""
    kind = np.dtype(np.uint8 if frame.format.components[0].bits == 8 else "<u2")
    return [
        np.frombuffer(memoryview(plane), kind).reshape(plane.height, -1)[:, : plane.width] for plane in frame.planes
    ]


def planes_of(frame: av.VideoFrame, sampling: Sampling, converter: VideoReformatter) -> list[Array]:
    """What is transparent turns black, as in a player."""
    alpha, full = alpha_of(frame), is_full_range(frame)
    if frame.format.name.replace("yuvj", "yuv") != sampling.pixel_format or full != sampling.full_range:
        frame = converter.reformat(
            frame,
            format=sampling.pixel_format,
            dst_colorspace=BT709 if is_rgb(frame.format) else None,
            src_color_range=FULL_RANGE if full else LIMITED_RANGE,
            dst_color_range=FULL_RANGE if sampling.full_range else LIMITED_RANGE,
        )
    planes = plane_arrays(frame)
    if alpha is None:
        return planes
    shares = (cv2.resize(alpha, plane.shape[::-1], interpolation=cv2.INTER_AREA) / np.float32(255) for plane in planes)
    return [
        np.rint(plane * share + black * (1 - share)).astype(plane.dtype)
        for plane, share, black in zip(planes, shares, sampling.black, strict=False)
    ]
