"""Read crops, lengths and colour codes from a file's own structure, since FFmpeg and Pillow do not report them.

MP4, MOV, HEIF and AVIF are trees of *boxes*; Matroska and WebM are trees of *elements*.
"""

import struct
from collections.abc import Callable, Iterator
from typing import BinaryIO, NamedTuple

_BEFORE_CHILDREN = {b"meta": 4, b"stsd": 8}
_BEFORE_VIDEO_CHILDREN = 78
SEGMENT, _TRACKS, _TRACK, _VIDEO = b"\x18\x53\x80\x67", b"\x16\x54\xae\x6b", b"\xae", b"\xe0"
_PIXEL_CROPS = b"\x54\xcc", b"\x54\xbb", b"\x54\xdd", b"\x54\xaa"
_CLUSTER = b"\x1f\x43\xb6\x75"


class Crop(NamedTuple):
    """The stored pixels that players hide, at each edge."""

    left: int = 0
    top: int = 0
    right: int = 0
    bottom: int = 0


class Node(NamedTuple):
    kind: bytes
    start: int
    end: int
    """Where its content starts and ends. -1 if the file does not say."""

    def content(self, file: BinaryIO) -> bytes:
        file.seek(self.start)
        return file.read(min(self.end - self.start, 256))


Children = Callable[[BinaryIO, Node], Iterator[Node]]
WHOLE = Node(b"", 0, 1 << 62)


def boxes(file: BinaryIO, parent: Node) -> Iterator[Node]:
    at = parent.start + _BEFORE_CHILDREN.get(parent.kind, 0)
    while at < parent.end and file.seek(at) == at and len(head := file.read(16)) >= 8:
        size, header = (int.from_bytes(head[8:]), 16) if head[:4] == b"\0\0\0\1" else (int.from_bytes(head[:4]), 8)
        end = min(at + size, parent.end) if size >= header else parent.end
        yield Node(head[4:8], at + header, end)
        at = end


def elements(file: BinaryIO, parent: Node) -> Iterator[Node]:
    """A Matroska file's elements, up to its first frames. The leading zeros of a number's first byte give its width."""
    at = parent.start
    while (at < parent.end or parent.end < 0) and file.seek(at) == at and len(head := file.read(12)) > 4:
        kind = head[: min(9 - head[0].bit_length(), 4)]
        width = min(9 - head[len(kind)].bit_length(), 8)
        unknown = (1 << 7 * width) - 1
        size, start = int.from_bytes(head[len(kind) :][:width]) & unknown, at + len(kind) + width
        yield Node(kind, start, -1 if size == unknown else start + size)
        if size == unknown or kind == _CLUSTER:
            return
        at = start + size


def below(file: BinaryIO, children: Children, parent: Node, *path: bytes) -> list[Node]:
    if not path:
        return [parent]
    own = [node for node in children(file, parent) if node.kind == path[0]]
    return [found for node in own for found in below(file, children, node, *path[1:])]


def clean_aperture(content: bytes, size: tuple[int, int]) -> Crop:
    """From a ``clap`` box: four fractions, for the size of what shows and its offset from the middle."""
    numbers = struct.unpack(">8i", content.ljust(32, b"\0")[:32])
    width, height, x, y = (above / (under or 1) for above, under in zip(numbers[::2], numbers[1::2], strict=True))
    left, top = max(int((size[0] - width) / 2 + x), 0), max(int((size[1] - height) / 2 + y), 0)
    crop = Crop(left, top, max(size[0] - left - round(width), 0), max(size[1] - top - round(height), 0))
    return crop if min(width, height) >= 1 else Crop()


def mov_crop(file: BinaryIO, track: int, size: tuple[int, int]) -> Crop:
    for trak in below(file, boxes, WHOLE, b"moov", b"trak")[track : track + 1]:
        for descriptions in below(file, boxes, trak, b"mdia", b"minf", b"stbl", b"stsd"):
            for entry in list(boxes(file, descriptions))[:1]:
                for clap in below(file, boxes, entry._replace(start=entry.start + _BEFORE_VIDEO_CHILDREN), b"clap"):
                    return clean_aperture(clap.content(file), size)
    return Crop()


def matroska_crop(file: BinaryIO, video_track: int) -> Crop:
    for video in below(file, elements, WHOLE, SEGMENT, _TRACKS, _TRACK, _VIDEO)[video_track : video_track + 1]:
        values = {node.kind: int.from_bytes(node.content(file)) for node in elements(file, video)}
        return Crop(*(values.get(kind, 0) for kind in _PIXEL_CROPS))
    return Crop()


def picture_properties(file: BinaryIO, kind: bytes) -> list[Node]:
    """Of a HEIF or AVIF file."""
    return below(file, boxes, WHOLE, b"meta", b"iprp", b"ipco", kind)
