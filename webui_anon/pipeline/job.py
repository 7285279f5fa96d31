"""What the pipeline needs of whoever gives it a clip: a file of a batch, or an array."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field

from webui_anon.analysis.analyze import Analysis
from webui_anon.core.clip import Footage, RenderedFrame
from webui_anon.core.results import FaceResult
from webui_anon.settings.edits import NO_EDITS, Edits
from webui_anon.store.cache import ClipCache


@dataclass
class Tally:
    """What has been done to a clip so far. It is recorded even if the clip then fails."""

    faces: list[FaceResult] = field(default_factory=list)
    patched_shares: list[float] = field(default_factory=list)
    """Of each frame, the share under patches."""
    requests: int = 0


class ClipJob(ABC):
    """The defaults are those of a clip without a work folder."""

    cache: ClipCache | None = None
    edits: Edits = NO_EDITS

    def __init__(self, name: str) -> None:
        self.name, self.tally = name, Tally()

    @abstractmethod
    def read(self) -> Footage: ...

    def cached_analysis(self) -> Analysis | None:
        return None

    def keep_analysis(self, analysis: Analysis) -> None:  # noqa: B027
        """So that a later run need not repeat it."""

    def apply_edits(self, analysis: Analysis) -> Analysis:
        return analysis

    @abstractmethod
    def hold_back(self) -> None:
        """No face is certain, so nothing may be written."""

    @abstractmethod
    def write(self, frames: Iterator[RenderedFrame]) -> None: ...
