"""What the pipeline needs of a WebUI, or of a dry run that stands in for one."""

from dataclasses import dataclass
from pathlib import Path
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


@dataclass(frozen=True)
class ServerLocks:
    """How several processes use the same servers."""

    folder: Path
    """For the lock files by which they take turns."""
    checkpoints: tuple[str, ...] | None = None
    """What all servers must have, if that is known."""


class Inpainter(Protocol):
    @property
    def recipe(self) -> Recipe: ...

    @property
    def checkpoints(self) -> tuple[str, ...] | None:
        """The titles of the checkpoint and any refiner, once a server has named them."""

    def paint(self, upload: Upload, seed: int, name: str, attempts: range) -> Attempt:
        """Ask until a reply is sound, at most once for each number in ``attempts``. ``name`` names the face."""

    def give_up(self, cause: str) -> None:
        """Tell the user, once for each cause, that a face takes the fallback."""

    def close(self) -> None: ...
