"""An array as a clip of one frame."""

from collections.abc import Iterator
from dataclasses import dataclass

from webui_anon.core.arrays import Image
from webui_anon.media.page import Page


@dataclass(frozen=True)
class ArrayClip:
    image: Image
    frame_count = 1

    def frames(self) -> Iterator[Page]:
        yield Page(0, None, self.image, "RGB")
