"""A sweep from checking its points to its table and report. Each point is stored as it ends, so a sweep resumes."""

import logging
import os
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from webui_anon.batch.anonymizer import Anonymizer
from webui_anon.batch.inputs import Input, list_inputs
from webui_anon.batch.lease import RunLease
from webui_anon.batch.output_folder import refuse_inside_an_output
from webui_anon.batch.resources import SharedCache
from webui_anon.core.errors import ConfigError
from webui_anon.core.progress import Report, counted
from webui_anon.evaluate.bench.run import Benchmark
from webui_anon.evaluate.sweep.points import Point
from webui_anon.evaluate.sweep.results import write_results
from webui_anon.evaluate.sweep.runner import NOT_FOR_RELEASE_BECAUSE, PointRecord, PointRunner, Task, failed
from webui_anon.methods.inpaint.payload import CHECKPOINT, Recipe, load_recipe
from webui_anon.methods.inpaint.servers import Servers
from webui_anon.runtime.atomic import mark_not_for_release
from webui_anon.runtime.executors import Job, executor_for
from webui_anon.settings.model import Settings
from webui_anon.store.fingerprints import digest
from webui_anon.store.provenance import provenance, sha256_of
from webui_anon.store.workfolder import locked

log = logging.getLogger(__name__)


def _checked_recipes(points: list[Point]) -> list[Recipe | None]:
    """Each point's payload, checked against its server's lists if that is up. If it is not, its points fail later."""
    recipes, down = [], False
    for point in points:
        settings = point.settings
        try:
            recipes.append(recipe := load_recipe(settings) if settings.method == "inpaint" else None)
            if recipe and not down:
                down = not Servers(settings, recipe).up()
        except ConfigError as error:
            raise ConfigError(f"At {point.label}: {error}") from None
    return recipes


def _checkpoints(recipe: Recipe | None) -> tuple[str, str]:
    fields = recipe.fields if recipe else {}
    return str(fields.get("override_settings", {}).get(CHECKPOINT, "")), fields.get("refiner_checkpoint", "")


@dataclass
class Sweep:
    source: Path
    folder: Path
    points: list[Point]
    judges: dict[str, Any]
    """The arguments of the Benchmark that scores every point."""
    on_progress: Report = lambda _: None
    download_bar: Callable[[str], Any] | None = None

    def run(self) -> list[dict[str, Any]]:
        """One entry per point, in the order given: its ``values``, ``status`` and, if it worked, ``summary``."""
        if self.folder.resolve().is_relative_to(self.source.resolve()) or self.source.resolve().is_relative_to(
            self.folder.resolve()
        ):
            raise ConfigError(f"The sweep's folder {self.folder} and its input must not lie in one another.")
        refuse_inside_an_output(self.folder, "real faces and weak results")
        inputs = [each for each in list_inputs([self.source.absolute()]) if not each.skipped_because]
        recipes = _checked_recipes(self.points)
        shared = SharedCache()
        anonymizers = [
            Anonymizer(point.settings, download_bar=self.download_bar, shared=shared) for point in self.points
        ]
        for each in anonymizers:
            each.models  # noqa: B018  # a missing model is found now, not hours in
        benchmark = Benchmark(self.source.absolute(), anonymizer=anonymizers[0], **self.judges)
        benchmark.reader  # noqa: B018

        context = [
            repr(self.judges),
            provenance(),
            [(each.name, each.unreadable_because or sha256_of(each.path)) for each in inputs],
        ]
        places = [
            self._place(point.settings, recipe, context) for point, recipe in zip(self.points, recipes, strict=True)
        ]
        todo = {place: index for index, place in enumerate(places) if not (place / "point.json").exists()}
        self._announce([anonymizers[index] for index in todo.values()], inputs)
        # Points that share checkpoints run one after another, since a load takes longer than a face.
        order = sorted(todo.values(), key=lambda index: _checkpoints(recipes[index]))
        outcomes = self._run([(self.points[index], places[index]) for index in order], benchmark, shared)
        results = [
            {"label": point.label, "values": point.values, "folder": place.relative_to(self.folder).as_posix()}
            | dict(outcomes.get(place.absolute()) or PointRecord.parse((place / "point.json").read_bytes()))
            for point, place in zip(self.points, places, strict=True)
        ]
        write_results(self.folder, results)
        return results

    def _place(self, settings: Settings, recipe: Recipe | None, context: list[Any]) -> Path:
        """A point's folder, named by a digest of all that decides its result. The server's address and timeout do
        not."""
        return self.folder / "points" / digest(settings.deciding(), repr(recipe), context)[:12]

    def _announce(self, anonymizers: list[Anonymizer], inputs: list[Input]) -> None:
        requests = sum(each.planned_requests(inputs) for each in anonymizers)
        log.info(f"{len(anonymizers)} of {len(self.points)} points to run, with {requests} requests to the WebUI.")

    def _run(self, tasks: list[Task], benchmark: Benchmark, shared: SharedCache) -> dict[Path, PointRecord]:
        """Workers take whole points, so that measuring is spread too."""
        base = self.points[0].settings
        tasks = [(replace(point, settings=point.settings.for_a_worker()), place.absolute()) for point, place in tasks]
        judges = {name: Path(value).absolute() if _is_file(value) else value for name, value in self.judges.items()}
        with (
            executor_for(base.workers or 1, base.scheduler) as executor,
            locked(self.folder, self.folder / "points"),
            RunLease.taken(self.folder) as lease,
        ):
            mark_not_for_release(self.folder, NOT_FOR_RELEASE_BECAUSE)
            elsewhere = partial(PointRunner.in_worker, self.source.absolute(), base.for_a_worker(), judges, lease)
            job = Job(PointRunner(benchmark, shared, lease), elsewhere, failed, 1)
            with closing(executor.map(job, tasks)) as outcomes:
                return dict(counted(outcomes, len(tasks), self.on_progress, "points"))


def _is_file(value: object) -> bool:
    return isinstance(value, str | Path) and os.path.isfile(value)
