"""Copy a file's sound, on the video's clock."""

from collections.abc import Iterator
from typing import Any

import av
from av.container import InputContainer, OutputContainer

from webui_anon.core.errors import MediaError
from webui_anon.media.clock import Clock

_PRIMING_PACKETS = 2  # a decoder needs these before the first sound that it plays
_TIMED_IN_AVI = ("pcm", "mp3", "mp2")
"""An AVI times sound by counting it, which FFmpeg gets wrong for other codecs. Those are decoded."""


def audio_packets(source: InputContainer, output: OutputContainer, clock: Clock) -> Iterator["av.Packet[Any]"]:
    """Add the source's audio streams now, and give their packets later, less any that an edit list hides."""
    copies: dict[int, av.AudioStream] = {}
    decoded = set()
    try:
        for stream in source.streams.audio:
            if output.format.name == "avi" and not stream.codec_context.name.startswith(_TIMED_IN_AVI):
                decoded.add(stream.index)
                copies[stream.index] = output.add_stream("pcm_s16le", stream.rate, layout=stream.layout.name)
            else:
                copies[stream.index] = output.add_stream_from_template(stream)
    except ValueError as error:
        raise MediaError(f"its audio cannot be copied ({error}); leave out --audio keep") from error

    def packets() -> Iterator["av.Packet[Any]"]:
        position, latest = 0, dict[int, int]()
        for packet in source.demux(*source.streams.audio):
            index, position = packet.stream.index, packet.pos or position
            if packet.dts is None or not clock.set(packet, position):
                continue
            priming = -_PRIMING_PACKETS * (packet.duration or 0) <= packet.dts < 0
            if (packet.is_discard and not priming) or packet.dts <= latest.get(index, packet.dts - 1):
                continue  # where parts were joined, the sound of one outlasts its last frame
            latest[index] = packet.dts
            if index in decoded:
                sounds = (each for each in packet.decode() if isinstance(each, av.AudioFrame))
                yield from (each for sound in sounds for each in copies[index].encode(sound))
            else:
                packet.stream = copies[index]
                yield packet

    return packets() if copies else iter(())
