"""What the stages know of a file: a photo is a clip of one frame."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from webui_anon.core.arrays import Array, Image
from webui_anon.core.mask import Mask

MAX_PIXELS = 250_000_000
"""Per frame. Above the 200 megapixels of the largest phone cameras."""
CHANGED = "the file changed while it was being read; run again"


@dataclass(frozen=True)
class Framing:
    """Frames have square pixels. Records and edits count in those of the output file, which may not be square."""

    stretch: tuple[float, float] = (1, 1)
    placements: tuple[tuple[float, float, float, float], ...] = ()
    """Only if frames are cropped or scaled: for each shape of frame, the scales and the offsets that take a place in
    the whole stored frame, at the size of the first one, to the output."""

    def shown(self, box: Sequence[float] | Array) -> Array:
        return np.multiply(box, self.stretch * 2)

    def stored(self, box: Sequence[float] | Array) -> Array:
        return np.divide(box, self.stretch * 2)

    def stored_size(self, shown: Sequence[int]) -> tuple[int, int]:
        return round(shown[0] / self.stretch[0]), round(shown[1] / self.stretch[1])


AS_STORED = Framing()


class Frame(Protocol):
    @property
    def index(self) -> int: ...

    @property
    def time_s(self) -> float | None:
        """When the frame is shown; None for a photo or a page, which has no neighbours in time."""

    @property
    def pixels(self) -> Image:
        """Upright RGB, as a viewer shows it. Never written to."""

    @property
    def grey(self) -> Array:
        """Upright uint8 brightness, which may be much cheaper than ``pixels``."""

    def set_aside(self) -> None:
        """Free what can be worked out again."""


@dataclass(frozen=True)
class Edit:
    """A frame and what replaces it. Only pixels that a mask touches are taken from the canvas."""

    frame: Frame
    canvas: Image | None = None
    masks: Sequence[Mask] = ()


class Footage(Protocol):
    @property
    def frame_count(self) -> int | None:
        """What the file claims, for progress only."""

    def frames(self, start: int = 0) -> Iterator[Frame]:
        """The displayed frames from that index on, afresh each time. Raises MediaError for a damaged file."""


class Clip(Footage, Protocol):
    @property
    def notes(self) -> Sequence[str]:
        """What the output lacks or keeps that a user should hear of. Complete once all frames were read."""

    @property
    def framing(self) -> Framing: ...

    @property
    def transparent(self) -> bool:
        """Whether what a viewer sees depends on what lies behind the picture."""

    @property
    def added_suffix(self) -> str:
        """For the output's name, if the file's own format cannot be written."""

    def write(self, path: Path, edits: Iterable[Edit]) -> None:
        """Write one edit per frame, in order, in the file's own format and with nothing else in it."""
