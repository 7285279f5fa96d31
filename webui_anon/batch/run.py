"""One run over many files: check what was asked, prepare the folders, do the files, and sum up."""

import logging
import multiprocessing
import os
import shutil
import threading
from collections.abc import Iterable
from concurrent.futures import CancelledError
from contextlib import ExitStack, closing
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from webui_anon.batch.inputs import list_inputs
from webui_anon.batch.lease import RunLease
from webui_anon.batch.output_folder import (
    checked_output,
    give_neutral_names,
    level_times,
    refuse_real_names,
    remove_emptied_folders,
)
from webui_anon.batch.plan import BatchPlan
from webui_anon.batch.process import process_file
from webui_anon.batch.resources import Resources
from webui_anon.batch.subjects import subjects_of
from webui_anon.batch.workers import WorkerSpec
from webui_anon.core.errors import cannot_write
from webui_anon.core.progress import Progress, Report, counted
from webui_anon.core.results import FileResult, RunResult
from webui_anon.methods.chriskos.mean_face import MeanFace
from webui_anon.methods.inpaint.payload import Recipe
from webui_anon.pipeline.context import Context
from webui_anon.runtime.atomic import remove_partial_files
from webui_anon.runtime.executors import Executor, Job, Threads, executor_for
from webui_anon.runtime.onnx import CPU, provider
from webui_anon.runtime.threads import CORES, MOST_THREADS
from webui_anon.settings.edits import Edits
from webui_anon.store.edits import EditStore
from webui_anon.store.fingerprints import Fingerprints
from webui_anon.store.manifest import compile_manifest
from webui_anon.store.records import Provenance, RunRecord
from webui_anon.store.workfolder import WorkFolder, work_folder_of

log = logging.getLogger(__name__)

_REAL_UPLOADS = "Real faces are uploaded to the WebUI (--init original)."
_THESIS_WARNING = " The thesis profile hides identity poorly: in the thesis, 90% of results still matched the original."
_SEEDED = (
    "--seed gives away how the faces were drawn: whoever guesses it and has a person's photo can draw that surrogate "
    "again, and so confirm who is shown. Leave it out for files that you share."
)
_FILES_AHEAD = 256  # so that one long video does not leave the other threads without work
_FILES_PER_WORKER = 24


class BatchRun:
    """Raises ConfigError for bad paths. Nothing is written until ``run``."""

    def __init__(self, resources: Resources, sources: list[Path], output: Path, on_progress: Report) -> None:
        self._resources, self._settings, self._on_progress = resources, resources.settings, on_progress
        self._output = checked_output(output, sources)
        self._private = WorkFolder(work_folder_of(self._output))
        inputs = list_inputs(sources, [self._output, self._private.path])
        self._work = WorkFolder(self._private.path / "dry-run") if self._settings.dry_run else self._private
        """Where this run's records go. A dry run must not replace real ones."""
        self._files = [each for each in inputs if not each.skipped_because]
        self._skipped = [FileResult(e.name, "skipped", e.skipped_because) for e in inputs if e.skipped_because]
        self._stopped = threading.Event()
        if self._settings.rename is None and not self._settings.dry_run:
            refuse_real_names(output, self._private.results())

    def run(self) -> RunResult:
        self._warn()
        resources, recipe = self._resources, self._resources.recipe()
        with ExitStack() as stack:
            inpainter = stack.enter_context(resources.connected(recipe, self._work))
            executor = stack.enter_context(executor_for(self._workers(), self._settings.scheduler))
            models, mean_face = resources.models, resources.mean_face(self._files)
            stack.enter_context(self._private.locked())
            try:
                lease = stack.enter_context(RunLease.taken(self._private.path))
                edits = self._prepare_folders(mean_face)
                secret = resources.seeded_secret() or self._private.secret()
                context = Context(self._settings, models, secret, mean_face, inpainter, partial(self._report, lease))
                plan = self._plan(context, recipe, edits, lease)
            except OSError as error:
                raise cannot_write(self._private.path, error) from error
            if self._settings.identity == "per-folder":
                context = replace(context, subjects=subjects_of(self._files, self._private, context))
            before = self._work.results()
            results = self._process(executor, plan, context, recipe)
            return self._summed_up(before, results, lease.made_with)

    def _warn(self) -> None:
        if self._settings.seed is not None and self._resources.analyses is None:  # a sweep is not for release anyway
            log.warning(_SEEDED)
        if self._settings.init == "original":
            log.warning(_REAL_UPLOADS + (_THESIS_WARNING if self._settings.profile == "thesis" else ""))

    def _workers(self) -> int:
        """Threads share one interpreter lock, so they cannot fill many cores. But a process is slow to start."""
        settings = self._settings
        light = settings.back_ends == ("default", "mesh", "cpu") and provider() == CPU and settings.method != "inpaint"
        allowed = light and not multiprocessing.current_process().daemon  # a daemon may start no process
        return settings.workers or (min(CORES, MOST_THREADS, len(self._files) // _FILES_PER_WORKER) if allowed else 1)

    def _report(self, lease: RunLease, progress: Progress) -> None:
        if self._stopped.is_set():
            raise CancelledError
        lease()
        self._on_progress(progress)

    def _prepare_folders(self, mean_face: MeanFace | None) -> Edits:
        """Returns the edits in force. They come first, since refusing them must leave the output untouched."""
        remove_partial_files(self._private.path)
        edits = EditStore(self._private).updated(self._settings, {each.name: each.path for each in self._files})
        if self._settings.dry_run:
            shutil.rmtree(self._work.path, ignore_errors=True)
        else:
            self._output.mkdir(parents=True, exist_ok=True)
            remove_partial_files(self._output)
        if mean_face:
            mean_face.save(self._work.path / "mean-face.npz")
        return edits

    def _plan(self, context: Context, recipe: Recipe | None, edits: Edits, lease: RunLease) -> BatchPlan:
        settings = self._settings
        run = self._work.store_run(_run_record(context, lease.made_with))
        fingerprints = Fingerprints.of(settings, recipe, context.secret, context.mean_face, lease.made_with)
        naming_secret = self._private.secret() if settings.rename else None  # never a seed, which can be guessed
        return BatchPlan(self._output, self._work, run, fingerprints, naming_secret, edits.by_file(), lease)

    def _process(
        self, executor: Executor, plan: BatchPlan, context: Context, recipe: Recipe | None
    ) -> list[FileResult]:
        """In the order of the inputs. However it ends, the manifest is brought up to date."""
        process = partial(process_file, plan, context, self._resources.analyses)
        job = Job(process, WorkerSpec.of(plan, context, recipe), process, _FILES_AHEAD)
        # By output name, so that the order in which files are made tells no more than their names do.
        files = [replace(each, path=each.path.absolute()) for each in sorted(self._files, key=plan.output_name)]
        results: dict[str, FileResult] = {}
        try:
            with closing(executor.map(job, files)) as done:
                for result in counted(done, len(files), self._on_progress):
                    results[result.file] = result
            if plan.naming_secret and not self._settings.dry_run:
                give_neutral_names(self._output, self._work, plan.naming_secret)
        finally:
            self._stopped.set()
            plan.lease.end()
            if not isinstance(executor, Threads):  # a killed worker leaves its partial file
                remove_partial_files(self._output)
            compile_manifest(self._work, plan.run, [*self._skipped, *_unstored(results.values(), self._work)])
        return [results[each.name] for each in self._files]

    def _summed_up(self, before: list[FileResult], results: list[FileResult], code: Provenance) -> RunResult:
        """Tidy the output folder, and find the outputs of other runs that the user should hear of."""
        records, own = self._work.records(), {each.file for each in results + self._skipped}
        recorded = [record.result for record in records]
        if not self._settings.dry_run:
            remove_emptied_folders(self._output, before)
            if self._settings.rename and (recorded != before or not all(each.resumed for each in results)):
                level_times(self._output, recorded)
        others = (file for file in recorded if file.file not in own and file.output)
        gone = [f for f in others if not os.path.exists(str(f.source)) and (self._output / str(f.output)).exists()]
        old_runs = {run for run in {each.run for each in records} if self._work.run(run).revision != code.revision}
        outdated = [record.result for record in records if record.run in old_runs and record.result.output]
        return RunResult(self._output, self._work.path, results + self._skipped, gone, outdated)


def _run_record(context: Context, made_with: Provenance) -> RunRecord:
    settings, recipe = context.settings, context.inpainter.recipe if context.inpainter else None
    payload = asdict(recipe) | {"units": [unit.model_dump() for unit in recipe.units]} if recipe else None
    selects = settings.identity_check and settings.method in ("surrogate", "inpaint")
    selected_by = context.models.embed.name if selects else None
    return RunRecord(settings=settings.public(), payload=payload, selected_by=selected_by, **made_with.model_dump())


def _unstored(results: Iterable[FileResult], work: WorkFolder) -> list[FileResult]:
    """The failures that left no record, or left the earlier one in place."""
    failed = (file for file in results if file.status == "failed")
    return [file for file in failed if not (record := work.record_of(file.file)) or record.result.reason != file.reason]
