"""One quick pass over a video, for what must be known before its first frame is searched.

All packets are read, but as a rule only keyframes are decoded, since only there can the picture change its shape.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np

from webui_anon.media.canvas import Shape
from webui_anon.media.clock import Clock
from webui_anon.media.container import decoder_of, kind_of, main_stream, opened, rate_of
from webui_anon.media.damage import Damage, Demuxed, structural_damage
from webui_anon.media.orientation import Orientation
from webui_anon.media.samples import alpha_of, may_be_underfilled, orientation_of, peak_of

_RESIZE_ANYWHERE = ("vp9", "av1")
_EVERY = 12  # frames between two that are decoded, if all are keyframes


@dataclass
class Inventory:
    clock: Clock
    damage: Damage = field(default_factory=Damage)
    count: int = 0
    aspects: dict[Shape, Fraction] = field(default_factory=dict)
    """Each shape of frame, the first one first, and the aspect of its pixels."""
    aspect_changes: bool = False
    """Whether the pixel aspect changes while the frame size does not."""
    peak: int = 0
    """The highest 16-bit sample, where the frames may not fill their depth."""
    transparent: bool = False
    _turn: Orientation = field(default_factory=Orientation)

    def see(self, frame: av.VideoFrame, aspect: Fraction) -> None:
        self._turn = orientation_of(frame) or self._turn
        self.aspect_changes |= self.aspects.setdefault(Shape(frame.width, frame.height, self._turn), aspect) != aspect
        self.peak = max(self.peak, peak_of(frame)) if may_be_underfilled(frame.format) else 0
        self.transparent = self.transparent or alpha_of(frame) is not None


def take_inventory(path: Path, first: av.VideoFrame) -> Inventory:
    with opened(path) as container:
        stream, kind = main_stream(container), kind_of(container)
        base, decoder = stream.time_base or Fraction(1, 90000), decoder_of(stream)
        found = Inventory(Clock(base, max(round(1 / (rate_of(stream) * base)), 1), kind in ("mpegts", "mpeg")))
        given = stream.sample_aspect_ratio
        outranking = given if given != stream.codec_context.sample_aspect_ratio else None  # the container's own
        decode_all = stream.codec_context.codec.canonical_name in _RESIZE_ANYWHERE or may_be_underfilled(first.format)
        times: list[tuple[int, int]] = []
        corrupt, ends_corrupt, end_s, slot, due = 0, False, 0.0, 0, 0
        for packet in (packet for packet in container.demux() if packet.size):
            end = (packet.pts or packet.dts or 0) + (packet.duration or 1)
            end_s = max(end_s, end * float(packet.time_base or 0))
            if packet.stream.index != stream.index:
                continue
            if kind != "avi":  # which stores no times
                found.clock.add(packet)
            times += [] if packet.pts is None else [(len(found.clock.parts) - 1, packet.pts)]
            corrupt, ends_corrupt, slot = corrupt + packet.is_corrupt, packet.is_corrupt, (packet.dts or 0) + 1
            if decode_all or (packet.is_keyframe and found.count >= due):
                for frame in _decoded(decoder, packet, alone=not decode_all):
                    found.see(frame, outranking or decoder.sample_aspect_ratio or given or Fraction(1))
                due = found.count + _EVERY
            found.count, due = found.count + 1, due * packet.is_keyframe
        if not found.aspects:
            found.see(first, given or Fraction(1))
        joins = max(len(found.clock.parts) - 1, 0)  # a transport stream's counters break at each
        running = np.add([pts for _, pts in times], [found.clock.offsets[part] for part, _ in times]).tolist()
        read = Demuxed(running, found.count, max(corrupt - joins, 0), ends_corrupt, end_s, slot)
        found.damage = structural_damage(path, container, stream, read)
    return found


def _decoded(decoder: av.VideoCodecContext, packet: "av.Packet[Any]", *, alone: bool) -> list[av.VideoFrame]:
    frames = []
    with suppress(av.FFmpegError):  # damage is counted when every frame is decoded
        frames += decoder.decode(packet)
        frames += decoder.decode(None) if alone else []
    if alone:
        decoder.flush_buffers()
    return frames
