"""What the stages know of a file: a photo is a clip of one frame."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from webui_anon.core.arrays import Array, Image
from webui_anon.core.mask import Mask

MAX_PIXELS = 250_000_000
"""Per frame. Above the 200 megapixels of the largest phone cameras."""


class Frame(Protocol):
    @property
    def index(self) -> int: ...

    @property
    def time_s(self) -> float | None:
        """When the frame is shown; None for a photo or a page, which has no neighbours in time."""

    @property
    def pixels(self) -> Image:
        """Upright RGB. Never written to."""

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
        """What the output will lack or keep that a user should hear of."""

    def write(self, path: Path, edits: Iterable[Edit]) -> None:
        """Write one edit per frame, in order, in the file's own format and with nothing else in it."""
