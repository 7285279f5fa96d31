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
FALLBACK_SUFFIX = ".mkv"
"""Added to the name of a video whose own container cannot be written."""
CHANGED = "the file changed while it was being read; run again"


@dataclass(frozen=True)
class Framing:
    """Converts boxes between frames as they are searched and as they are stored.

    Frames are searched with square pixels. Records and edits use the output file's pixels, which may not be square.
    """

    stretch: tuple[float, float] = (1, 1)
    placements: tuple[tuple[float, float, float, float], ...] = ()
    """Set only if frames are cropped or scaled. For each frame size in the file: the (x scale, y scale, x offset, y
    offset) from the uncropped stored frame, at the size of the first one, to the output."""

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

    def free_pixels(self) -> None:
        """Free the cached RGB pixels. They are computed again if they are needed."""


@dataclass(frozen=True)
class RenderedFrame:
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

    def write(self, path: Path, frames: Iterable[RenderedFrame]) -> None:
        """Write every frame, in order, in the file's own format and without any metadata."""
