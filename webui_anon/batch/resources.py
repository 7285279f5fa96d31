"""What one set of settings needs before any clip can be done: models, payload, servers and mean face."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from webui_anon.analysis.analyze import Analysis
from webui_anon.analysis.models import ModelCache, Models
from webui_anon.batch.inputs import Input
from webui_anon.batch.mean_faces import mean_face_for
from webui_anon.methods.chriskos.mean_face import MeanFace
from webui_anon.methods.inpaint.payload import Recipe, load_recipe
from webui_anon.methods.inpaint.protocol import Inpainter, ServerLocks
from webui_anon.settings.load import with_environment
from webui_anon.settings.model import PROJECTIONS, Settings
from webui_anon.store.workfolder import WorkFolder


@dataclass(frozen=True)
class SharedCache:
    """What several anonymizers have in common, as in a sweep. Files must not change while it lives."""

    models: ModelCache = field(default_factory=ModelCache)
    analyses: dict[tuple[object, ...], dict[Path, Analysis]] = field(default_factory=dict)
    """By the settings that decide an analysis, and then by file."""
    server_locks: ServerLocks | None = None


class Resources:
    def __init__(
        self, settings: Settings, download_bar: Callable[[str], Any] | None = None, shared: SharedCache | None = None
    ) -> None:
        self.settings, self._download_bar, self._shared = (
            with_environment(settings),
            download_bar,
            shared or SharedCache(),
        )
        key = *settings.back_ends, settings.whole_image
        self.analyses = shared.analyses.setdefault(key, {}) if shared else None
        """Set within a sweep, whose points all have the same analyses."""

    @property
    def models(self) -> Models:
        return self._shared.models.get(self.settings, self._download_bar)

    def recipe(self) -> Recipe | None:
        return load_recipe(self.settings) if self.settings.method == "inpaint" else None

    def mean_face(self, files: Sequence[Input]) -> MeanFace | None:
        return mean_face_for(files, self.models, self.settings) if self.settings.uses(*PROJECTIONS) else None

    def seeded_secret(self) -> bytes | None:
        """With ``--seed``, what stands in for the work folder's secret."""
        return None if self.settings.seed is None else hashlib.sha256(f"seed {self.settings.seed}".encode()).digest()

    def connect(self, recipe: Recipe | None, work: WorkFolder | None) -> Inpainter | None:
        if recipe is None:
            return None
        from webui_anon.methods.inpaint.webui import DryRun, WebUI  # a CPU run loads no HTTP library

        if work and self.settings.dry_run:
            return DryRun(recipe, work.path / "requests")
        return WebUI(self.settings, recipe, work.requests_log if work else None, self._shared.server_locks)

    def connected(self, recipe: Recipe | None, work: WorkFolder | None) -> AbstractContextManager[Inpainter | None]:
        inpainter = self.connect(recipe, work)
        return closing(inpainter) if inpainter else nullcontext()
