"""What a worker in another process, or on another machine, needs to do a run's files just as the run would."""

import secrets
import socket
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path
from typing import Any

from webui_anon.core.errors import AnonError, ConfigError
from webui_anon.methods.chriskos.mean_face import MeanFace
from webui_anon.methods.inpaint.payload import Recipe
from webui_anon.methods.inpaint.protocol import Inpainter, Sharing
from webui_anon.pipeline.clips import Context
from webui_anon.pipeline.files import FileRunner
from webui_anon.pipeline.models import Models
from webui_anon.pipeline.scene import Kit
from webui_anon.pipeline.subjects import Subject
from webui_anon.pipeline.workfolder import WorkFolder, provenance
from webui_anon.runtime.weights import ModelStore
from webui_anon.settings.load import with_environment
from webui_anon.settings.model import Settings

_LOOK_EVERY_S = 0.2


def inpainter_for(
    settings: Settings, recipe: Recipe | None, work: WorkFolder | None, sharing: Sharing | None
) -> Inpainter | None:
    if recipe is None:
        return None
    from webui_anon.methods.inpaint.webui import DryRun, WebUI  # a CPU run loads no HTTP library

    if work and settings.dry_run:
        return DryRun(recipe, work.path / "requests")
    return WebUI(settings, recipe, work.requests_log if work else None, sharing)


@dataclass
class Presence:
    """A file that lasts as long as a run. It shows a worker that it sees the run's folders, and is still wanted."""

    path: Path
    made_with: dict[str, Any]
    looked_at: float = 0

    @classmethod
    @contextmanager
    def announced(cls, folder: Path) -> Iterator["Presence"]:
        for earlier in folder.glob("running-*"):  # of a run that was killed, whose workers may still be at it
            earlier.unlink()
        presence = cls(folder.absolute() / f"running-{secrets.token_hex(8)}", provenance())
        presence.path.touch()
        try:
            yield presence
        finally:
            presence.withdraw()

    def withdraw(self) -> None:
        self.path.unlink(missing_ok=True)

    def end(self) -> None:
        """If the work folder has gone, that is the cause of whatever else went wrong."""
        if not self.path.exists():
            raise AnonError(
                f"The work folder {self.path.parent} was moved or deleted during the run. "
                "Put it back beside the output folder, and the same command continues."
            )
        self.withdraw()

    @property
    def turns(self) -> Path:
        return self.path.with_name("turns")

    def check_worker(self) -> None:
        worker, own = f"The worker on {socket.gethostname()}", provenance()
        if not self.path.exists():
            raise ConfigError(f"{worker} does not see {self.path.parent}. It needs the same folders at the same paths.")
        if own != self.made_with:
            theirs = self.made_with["versions"].items()
            other = [f"{name} {own['versions'].get(name)}, not {its}" for name, its in theirs - own["versions"].items()]
            raise ConfigError(
                f"{worker} has {'; '.join(other) or 'other code or models'}, so its results would differ."
            )

    def confirm(self) -> None:
        """Ends the work, by raising, once the run is over or its work folder has gone."""
        if not self.path.exists():
            raise CancelledError
        self.looked_at = time.monotonic()

    def __call__(self, _: object = None) -> None:
        """``confirm``, cheap enough for every frame."""
        if abs(time.monotonic() - self.looked_at) > _LOOK_EVERY_S:
            self.confirm()


@cache
def _models(folder: Path | None, *back_ends: str) -> Models:
    """A cluster's worker outlives a run."""
    return Models(ModelStore(folder), *back_ends)


@dataclass(frozen=True)
class Errand:
    """A FileRunner without what cannot be pickled."""

    settings: Settings
    recipe: Recipe | None
    checkpoints: tuple[str, ...] | None
    secret: bytes
    mean_face: MeanFace | None
    subjects: Mapping[str, Subject]
    rest: dict[str, Any]
    """The runner's fields besides its context."""
    presence: Presence

    @classmethod
    def of(cls, runner: FileRunner, recipe: Recipe | None, mean_face: MeanFace | None, presence: Presence) -> "Errand":
        context = runner.context
        rest = {each.name: getattr(runner, each.name) for each in fields(runner) if each.name != "context"}
        checkpoints = context.inpainter.checkpoints if context.inpainter else None
        settings = context.settings.for_a_worker()
        return cls(settings, recipe, checkpoints, context.secret, mean_face, context.subjects, rest, presence)

    def __call__(self) -> FileRunner:
        self.presence.check_worker()
        settings = with_environment(self.settings)
        models = _models(settings.models, settings.detector, settings.landmarks, settings.device)
        sharing = Sharing(self.presence.turns, self.checkpoints)
        inpainter = inpainter_for(settings, self.recipe, self.rest["work"], sharing)
        kit = Kit.of(settings, self.mean_face)
        return FileRunner(
            Context(settings, models, kit, inpainter, self.secret, self.presence, self.subjects), **self.rest
        )
