"""Carry over the numbers that say how a picture's samples are shown, where its encoder would not."""

import io
import struct
from collections.abc import Iterator
from pathlib import Path

from webui_anon.media.boxes import picture_properties

_PNG_SIZES = {b"gAMA": 4, b"cHRM": 32, b"sRGB": 1, b"cICP": 4, b"mDCV": 24, b"cLLI": 8, b"pHYs": 9}
_PNG_HEAD = 33  # the signature and IHDR


def _png_chunks(content: bytes) -> Iterator[bytes]:
    at = _PNG_HEAD
    while at + 8 <= len(content):
        size, kind = struct.unpack_from(">I4s", content, at)
        if kind == b"IDAT":
            return
        if _PNG_SIZES.get(kind) == size:
            yield content[at : at + size + 12]
        at += size + 12


def _with_avif_codes(encoded: bytes, original: bytes) -> bytes:
    """The primaries and the transfer curve. The matrix and the range are the encoder's own."""

    def place(content: bytes) -> int | None:
        starts = (box.start for box in picture_properties(io.BytesIO(content), b"colr"))
        return next((start + 4 for start in starts if content.startswith(b"nclx", start)), None)

    source, target = place(original), place(encoded)
    return encoded[:target] + original[source : source + 4] + encoded[target + 4 :] if source and target else encoded


def with_colour_tags(encoded: bytes, original: Path, kind: str) -> bytes:
    if kind == "PNG":
        return b"".join([encoded[:_PNG_HEAD], *_png_chunks(original.read_bytes()), encoded[_PNG_HEAD:]])
    return _with_avif_codes(encoded, original.read_bytes()) if kind == "AVIF" else encoded
