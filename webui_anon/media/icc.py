"""A colour profile that gives the same colours, and names no owner, device, serial number or date."""

import struct

_HEADER_BYTES = 128
_COLOUR_TAGS = frozenset(
    b"""wtpt bkpt chad chrm lumi cicp rXYZ gXYZ bXYZ rTRC gTRC bTRC kTRC gamt A2B0 A2B1 A2B2 B2A0 B2A1 B2A2
    D2B0 D2B1 D2B2 B2D0 B2D1 B2D2""".split()
)
_NUMERIC_TYPES = (b"XYZ ", b"curv", b"para", b"sf32", b"chrm", b"cicp", b"mft1", b"mft2", b"mAB ", b"mBA ", b"mpet")
_KEPT_OF_HEADER = (8, 24), (36, 40), (64, 80)  # version, class and colour spaces; the signature; intent and illuminant
_DATE = struct.pack(">6H", 2000, 1, 1, 0, 0, 0)


def _required_tags(name: bytes, version: int) -> dict[bytes, bytes]:
    """A profile must have a description and a copyright. Both get the name of its colour space."""
    if version >= 4:
        wide = name.decode("latin-1").encode("utf-16-be")
        return dict.fromkeys(
            (b"desc", b"cprt"), struct.pack(">4s4xII4sII", b"mluc", 1, 12, b"enUS", len(wide), 28) + wide
        )
    description = struct.pack(">4s4xI", b"desc", len(name) + 1) + name + bytes(79)
    return {b"desc": description, b"cprt": b"text" + bytes(4) + name + b"\0"}


def without_text(profile: bytes) -> bytes | None:
    """Rebuilt from the tags that hold its colours. None if it is no profile, and so gives no colours."""
    count = int.from_bytes(profile[_HEADER_BYTES : _HEADER_BYTES + 4])
    table = profile[_HEADER_BYTES + 4 :][: 12 * count]
    if profile[36:40] != b"acsp" or not count or len(table) < 12 * count:
        return None
    tags = _required_tags(profile[16:20].strip(), profile[8])
    for name, start, size in struct.iter_unpack(">4sII", table):
        if name in _COLOUR_TAGS and (content := profile[start : start + size]).startswith(_NUMERIC_TYPES):
            tags[name] = content
    places, body, first = {}, b"", _HEADER_BYTES + 4 + 12 * len(tags)
    for content in dict.fromkeys(tags.values()):  # equal curves are stored once
        places[content], body = first + len(body), body + content + bytes(-len(content) % 4)
    header = bytearray(_HEADER_BYTES)
    header[:4], header[24:36] = (first + len(body)).to_bytes(4), _DATE
    for start, stop in _KEPT_OF_HEADER:
        header[start:stop] = profile[start:stop]
    entries = (struct.pack(">4sII", name, places[content], len(content)) for name, content in tags.items())
    return b"".join([header, len(tags).to_bytes(4), *entries, body])
