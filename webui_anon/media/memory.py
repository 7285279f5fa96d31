"""Footage that is no file: an array, and other footage at another size."""

from collections.abc import Iterator
from dataclasses import dataclass

from webui_anon.core.arrays import Image
from webui_anon.core.clip import Footage
from webui_anon.core.geometry import resize
from webui_anon.media.page import Page


@dataclass(frozen=True)
class ArrayClip:
    image: Image
    frame_count = 1

    def frames(self, start: int = 0) -> Iterator[Page]:
        return iter([Page(0, None, self.image, "RGB")][start:])


@dataclass(frozen=True)
class ResizedFootage:
    source: Footage
    size: tuple[int, int]

    @property
    def frame_count(self) -> int | None:
        return self.source.frame_count

    def frames(self, start: int = 0) -> Iterator[Page]:
        for frame in self.source.frames(start):
            yield Page(frame.index, frame.time_s, resize(frame.pixels, self.size), "RGB")
