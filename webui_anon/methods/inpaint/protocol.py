"""What the pipeline needs of a WebUI, or of a dry run that stands in for one."""

from dataclasses import dataclass
from typing import Protocol

from webui_anon.core.arrays import Image
from webui_anon.methods.inpaint.payload import Recipe
from webui_anon.methods.inpaint.upload import Upload


@dataclass(frozen=True)
class Attempt:
    """How asking for one face ended."""

    result: Image | None
    requests: int
    failure: str | None = None


class Inpainter(Protocol):
    @property
    def recipe(self) -> Recipe: ...

    def paint(self, upload: Upload, seed: int, name: str, attempts: int) -> Attempt:
        """Ask at most ``attempts`` times. ``name`` tells the face apart within the run."""

    def close(self) -> None: ...
