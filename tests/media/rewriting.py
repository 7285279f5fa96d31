"""Files written back with nothing replaced, and a crop added to one."""

import struct

from webui_anon.core.clip import RenderedFrame
from webui_anon.media.files import open_clip
from webui_anon.media.leftovers import leftovers


def rewritten(path, **options):
    """The clip, and its output with nothing replaced."""
    clip = open_clip(path, **options)
    result = path.with_name(f"out-{path.name}{clip.added_suffix}")
    clip.write(result, map(RenderedFrame, clip.frames()))
    assert leftovers(result, audio_kept=True) == []
    return clip, result


def with_clap(path, width, height, x, y):
    """Into the sample entry, so that each box around it grows."""
    content = bytearray(path.read_bytes())
    box = struct.pack(">I4s8i", 40, b"clap", width, 1, height, 1, x, 1, y, 1)
    at = content.rindex(b"avcC") - 4
    for kind in (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"avc1"):
        size_at = content.rindex(kind, 0, at) - 4
        content[size_at : size_at + 4] = (int.from_bytes(content[size_at : size_at + 4]) + 40).to_bytes(4)
    path.write_bytes(content[:at] + box + content[at:])
