"""What a worker in another process, or on another machine, needs to do a run's files just as the run would."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Self

from webui_anon.analysis.models import ModelCache
from webui_anon.batch.inputs import Input
from webui_anon.batch.plan import BatchPlan
from webui_anon.batch.process import process_file
from webui_anon.batch.resources import Resources, SharedCache
from webui_anon.core.results import FileResult
from webui_anon.identity.subject import Subject
from webui_anon.methods.chriskos.mean_face import MeanFace
from webui_anon.methods.inpaint.payload import Recipe
from webui_anon.methods.inpaint.protocol import ServerLocks
from webui_anon.pipeline.context import Context
from webui_anon.settings.model import Settings

_MODELS = ModelCache()
"""A cluster's worker outlives a run."""


@dataclass(frozen=True)
class WorkerSpec:
    """A run's plan, and the parts of its context that can be pickled. The worker loads the rest itself."""

    plan: BatchPlan
    settings: Settings
    recipe: Recipe | None
    checkpoints: tuple[str, ...] | None
    secret: bytes
    mean_face: MeanFace | None
    subjects: Mapping[str, Subject]

    @classmethod
    def of(cls, plan: BatchPlan, context: Context, recipe: Recipe | None) -> Self:
        settings, checkpoints = (
            context.settings.for_a_worker(),
            context.inpainter.checkpoints if context.inpainter else None,
        )
        return cls(plan, settings, recipe, checkpoints, context.secret, context.mean_face, context.subjects)

    def __call__(self) -> Callable[[Input], FileResult]:
        """Runs in the worker."""
        lease = self.plan.lease
        lease.check_worker()
        shared = SharedCache(_MODELS, server_locks=ServerLocks(lease.server_locks, self.checkpoints))
        resources = Resources(self.settings, shared=shared)
        models, inpainter = resources.models, resources.connect(self.recipe, self.plan.work)
        context = Context(resources.settings, models, self.secret, self.mean_face, inpainter, lease, self.subjects)
        return partial(process_file, self.plan, context, None)
