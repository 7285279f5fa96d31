"""A sweep from checking its points to its table and report. Each point is stored as it ends, so a sweep resumes."""

import hashlib
import json
import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from webui_anon.bench.run import Benchmark
from webui_anon.core.errors import AnonError, ConfigError, WebUIError
from webui_anon.methods.inpaint.payload import CHECKPOINT, Recipe, load_recipe
from webui_anon.methods.inpaint.preflight import preflight
from webui_anon.methods.inpaint.webui import client_for
from webui_anon.pipeline.anonymizer import Anonymizer, Shared
from webui_anon.pipeline.inputs import Input, list_inputs
from webui_anon.pipeline.results import Progress
from webui_anon.pipeline.workfolder import provenance, sha256_of
from webui_anon.runtime.atomic import make_folder, write_text
from webui_anon.settings.model import Settings
from webui_anon.sweep.points import Point
from webui_anon.sweep.results import write_results

log = logging.getLogger(__name__)

FORMAT_VERSION = 1


def _checked_recipes(points: list[Point]) -> list[Recipe | None]:
    """Each point's payload, checked against its server's lists if that is up. If it is not, its points fail later."""
    recipes, down = [], False
    for point in points:
        settings = point.settings
        try:
            recipes.append(recipe := load_recipe(settings) if settings.method == "inpaint" else None)
            if recipe and not down:
                preflight(client_for(settings), recipe, settings.model_family)
        except ConfigError as error:
            raise ConfigError(f"At {point.label}: {error}") from None
        except WebUIError:
            down = True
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
    on_progress: Callable[[Progress], None] = lambda _: None
    download_bar: Callable[[str], Any] | None = None

    def run(self) -> list[dict[str, Any]]:
        """One entry per point, in the order given: its ``values``, ``status`` and, if it worked, ``summary``."""
        if self.folder.resolve().is_relative_to(self.source.resolve()) or self.source.resolve().is_relative_to(
            self.folder.resolve()
        ):
            raise ConfigError(f"The sweep's folder {self.folder} and its input must not lie in one another.")
        inputs = [each for each in list_inputs([self.source]) if not each.skipped_because]
        recipes = _checked_recipes(self.points)
        shared = Shared()
        anonymizers = [
            Anonymizer(point.settings, download_bar=self.download_bar, shared=shared) for point in self.points
        ]
        for each in anonymizers:
            each.models  # noqa: B018  # a missing model is found now, not hours in
        benchmark = Benchmark(self.source, anonymizer=anonymizers[0], **self.judges)
        benchmark.reader  # noqa: B018
        make_folder(self.folder)
        self.folder.chmod(0o700)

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
        outcomes = {}
        # Points that share checkpoints run one after another, since a load takes longer than a face.
        for done, (place, index) in enumerate(sorted(todo.items(), key=lambda entry: _checkpoints(recipes[entry[1]]))):
            self.on_progress(Progress(None, "points", done, len(todo)))
            outcomes[place] = self._run_point(self.points[index], anonymizers[index], benchmark, place)
        results = [
            {"label": point.label, "values": point.values, "folder": place.relative_to(self.folder).as_posix()}
            | (outcomes.get(place) or json.loads((place / "point.json").read_bytes()))
            for point, place in zip(self.points, places, strict=True)
        ]
        write_results(self.folder, results)
        return results

    def _place(self, settings: Settings, recipe: Recipe | None, context: list[Any]) -> Path:
        """Named for all that decides a point's result. The server's address and patience are not among that."""
        what = {
            key: value
            for key, value in settings.public().items()
            if key not in ("url", "timeout", "ca_bundle", "models", "allow_plain_http")
        }
        digest = hashlib.sha256(json.dumps([what, repr(recipe), context], sort_keys=True).encode()).hexdigest()
        return self.folder / "points" / digest[:12]

    def _announce(self, anonymizers: list[Anonymizer], inputs: list[Input]) -> None:
        requests = sum(each.planned_requests(inputs) for each in anonymizers)
        log.info(f"{len(anonymizers)} of {len(self.points)} points to run, with {requests} requests to the WebUI.")

    def _run_point(self, point: Point, anonymizer: Anonymizer, benchmark: Benchmark, place: Path) -> dict[str, Any]:
        outcome: dict[str, Any] = {"format_version": FORMAT_VERSION, "requests": 0}
        try:
            run = anonymizer.run(self.source, place / "out")
            outcome["requests"] = sum(file.requests for file in run.files)
            failures = [f"{file.file}: {file.reason}" for file in run.with_status("failed")]
            summary = None if failures else benchmark.compare(run.output, place / "bench").summary
            failures += [f"{each['file']}: {each['reason']}" for each in summary["files"]["failed"]] if summary else []
        except AnonError as error:
            failures, summary = [str(error)], None
        if failures:
            log.warning(f"{point.label} failed. {failures[0]}")
            return outcome | {"status": "failed", "reason": failures[0], "summary": None}
        outcome |= {"status": "ok", "reason": None, "summary": summary}
        write_text(place / "point.json", json.dumps(outcome))
        return outcome
