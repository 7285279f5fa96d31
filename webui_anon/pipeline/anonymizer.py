"""The Python API, which the command line uses too."""

import hashlib
import logging
import multiprocessing
import os
import secrets
import shutil
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from webui_anon.core.arrays import Image
from webui_anon.core.errors import ConfigError, MediaError, NoFaceError, cannot_write
from webui_anon.media.files import open_clip
from webui_anon.media.memory import ArrayClip
from webui_anon.methods.chriskos.mean_face import MeanFace
from webui_anon.methods.inpaint.payload import Recipe, load_recipe
from webui_anon.methods.inpaint.protocol import Inpainter, Sharing
from webui_anon.pipeline.analyze import Analysis
from webui_anon.pipeline.clips import ClipJob, Context, planned_requests
from webui_anon.pipeline.edit_store import EditStore
from webui_anon.pipeline.errand import Errand, Presence, inpainter_for
from webui_anon.pipeline.files import FileRunner
from webui_anon.pipeline.inputs import Input, list_inputs
from webui_anon.pipeline.mean_faces import mean_face_for
from webui_anon.pipeline.models import Models
from webui_anon.pipeline.results import FileResult, ImageResult, Progress, RunResult, counted
from webui_anon.pipeline.resume import Basis
from webui_anon.pipeline.roles import seed_for
from webui_anon.pipeline.scene import Kit
from webui_anon.pipeline.sharing import (
    checked_output,
    give_neutral_names,
    level_times,
    refuse_real_names,
    remove_emptied_folders,
)
from webui_anon.pipeline.subjects import Subject, find_subject, folder_of
from webui_anon.pipeline.workfolder import WorkFolder, work_folder_of
from webui_anon.runtime.atomic import remove_partial_files
from webui_anon.runtime.executors import Job, Threads, executor_for
from webui_anon.runtime.onnx import CPU, provider
from webui_anon.runtime.threads import CORES, MOST_THREADS, ordered_map
from webui_anon.runtime.weights import ModelStore
from webui_anon.settings.load import with_environment
from webui_anon.settings.model import PROJECTIONS, Settings

log = logging.getLogger(__name__)

_REAL_UPLOADS = "Real faces are uploaded to the WebUI (--init original)."
_THESIS_WARNING = " The thesis profile hides identity poorly: in the thesis, 90% of results still matched the original."
_SEEDED = (
    "--seed gives away how the faces were drawn: whoever guesses it and has a person's photo can draw that surrogate "
    "again, and so confirm who is shown. Leave it out for files that you share."
)
PathLike = str | os.PathLike[str]
_FILES_AHEAD = 256  # so that one long video does not leave the other threads without work
_FILES_PER_WORKER = 24


@dataclass(frozen=True)
class Shared:
    """What anonymizers with different settings can have in common. Files must not change while it lives."""

    models: dict[tuple[Any, ...], Models] = field(default_factory=dict)
    analyses: dict[tuple[Any, ...], dict[Path, Analysis]] = field(default_factory=dict)
    servers: Sharing | None = None


class Anonymizer:
    """Holds settings and loaded models, for any number of calls.

    Bad settings, missing models and a wrongly set up server raise ConfigError before anything is written.
    """

    def __init__(
        self,
        settings: Settings | None = None,
        *,
        download_bar: Callable[[str], Any] | None = None,
        shared: Shared | None = None,
    ) -> None:
        self.settings = settings = with_environment(settings or Settings())
        self._store = ModelStore(settings.models, download_bar)
        self._back_ends = settings.detector, settings.landmarks, settings.device
        self._sharing = shared.servers if shared else None
        self._models = shared.models if shared else {}
        self._analyses = shared.analyses.setdefault((*self._back_ends, settings.whole_image), {}) if shared else None

    @property
    def models(self) -> Models:
        if self._back_ends not in self._models:
            self._models[self._back_ends] = Models(self._store, *self._back_ends)
        return self._models[self._back_ends]

    def planned_requests(self, inputs: Sequence[Input]) -> int:
        """How many requests a run would send if none needed a retry. It analyzes every file to find out."""
        if self.settings.method != "inpaint":
            return 0
        context = Context(self.settings, self.models, Kit(self.settings.mask, {}), None, b"", analyses=self._analyses)

        def count(source: Input) -> int:
            with suppress(MediaError, OSError):
                job = ClipJob(context, open_clip(source.path), source.name, source.path)
                return planned_requests(job.analyze(), self.settings)
            return 0

        return sum(ordered_map(count, inputs))

    def run(
        self,
        source: PathLike | Sequence[PathLike],
        output: PathLike,
        on_progress: Callable[[Progress], None] = lambda _: None,
    ) -> RunResult:
        """Anonymize files or folders into ``output``. A file that fails is in the result, and raises nothing."""
        sources = [Path(each) for each in ([source] if isinstance(source, str | os.PathLike) else source)]
        target = checked_output(Path(output), sources)
        private = WorkFolder(work_folder_of(target))
        inputs = list_inputs(sources, [target, private.path])
        work = WorkFolder(private.path / "dry-run") if self.settings.dry_run else private
        todo = [each for each in inputs if not each.skipped_because]
        skipped = [FileResult(each.name, "skipped", each.skipped_because) for each in inputs if each.skipped_because]
        stopped = threading.Event()
        if self.settings.rename is None and not self.settings.dry_run:
            refuse_real_names(Path(output), private.results())

        def report(progress: Progress) -> None:
            if stopped.is_set():
                raise CancelledError
            presence()
            on_progress(progress)

        if self.settings.seed is not None and self._analyses is None:  # a sweep's outputs are not for release anyway
            log.warning(_SEEDED)
        if self.settings.init == "original":
            log.warning(_REAL_UPLOADS + (_THESIS_WARNING if self.settings.profile == "thesis" else ""))
        recipe, workers = self._recipe(), self._workers(todo)
        with ExitStack() as stack:
            inpainter = stack.enter_context(self._inpainter(recipe, work))
            executor = stack.enter_context(executor_for(workers, self.settings.scheduler))
            models, mean_face = self.models, self._mean_face(todo)
            stack.enter_context(private.held())
            try:
                presence = stack.enter_context(Presence.announced(private.path))
                remove_partial_files(private.path)
                edits = EditStore(private).updated(self.settings, todo).by_file()
                if self.settings.dry_run:
                    shutil.rmtree(work.path, ignore_errors=True)
                else:
                    target.mkdir(parents=True, exist_ok=True)
                    remove_partial_files(target)
                if mean_face:
                    mean_face.save(work.path / "mean-face.npz")
                kit, secret = Kit.of(self.settings, mean_face), self._seeded() or private.secret()
                context = Context(self.settings, models, kit, inpainter, secret, report, analyses=self._analyses)
                description = self._description(inpainter) | presence.made_with
                run = work.store_run(description)
                naming_secret = private.secret() if self.settings.rename else None  # never a seed, which can be guessed
            except OSError as error:
                raise cannot_write(private.path, error) from error
            if self.settings.identity == "per-folder":
                context = replace(context, subjects=self._subjects(todo, private, context))
            basis = Basis.of(self.settings, recipe, secret, mean_face, description)
            runner = FileRunner(context, target, work, run, basis, naming_secret, edits, presence.confirm)
            job = Job(runner, Errand.of(runner, recipe, mean_face, presence), runner, _FILES_AHEAD)
            earlier, results = work.results(), dict[str, FileResult]()
            # By output name, so that the order in which files are made tells no more than their names.
            placed = [replace(each, path=each.path.absolute()) for each in sorted(todo, key=runner.name_for)]
            try:
                with closing(executor.map(job, placed)) as done:
                    for result in counted(done, len(todo), on_progress):
                        results[result.file] = result
                if naming_secret and not self.settings.dry_run:
                    give_neutral_names(target, work, naming_secret)
            finally:
                stopped.set()
                presence.end()
                if not isinstance(executor, Threads):  # what killed workers left
                    remove_partial_files(target)
                work.compile(run, [*skipped, *_unstored(results.values(), work)])
            recorded = work.results()
            if not self.settings.dry_run:
                remove_emptied_folders(target, earlier)
                if naming_secret and (recorded != earlier or not all(file.resumed for file in results.values())):
                    level_times(target, recorded)
            return _concluded(target, work, recorded, [results[each.name] for each in todo] + skipped)

    def _workers(self, files: list[Input]) -> int:
        """Threads share one interpreter, and so never fill many cores; but a process takes half a second to start."""
        settings = self.settings
        light = self._back_ends == ("default", "mesh", "cpu") and provider() == CPU and settings.method != "inpaint"
        free = light and not multiprocessing.current_process().daemon  # the caller's own worker may start no process
        return settings.workers or (min(CORES, MOST_THREADS, len(files) // _FILES_PER_WORKER) if free else 1)

    def image(self, image: Image) -> ImageResult:
        """Anonymize an upright RGB uint8 array. Raises NoFaceError rather than hand back a picture untouched."""
        image = np.asarray(image)
        if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or not image.size:
            raise MediaError(f"An image must be uint8 of shape (H, W, 3), not {image.dtype} of shape {image.shape}.")
        if self.settings.dry_run or self.settings.edits:
            raise ConfigError("A dry run and edits belong to an output folder, so they need run().")
        with self._inpainter(self._recipe(), None) as inpainter:
            context = Context(
                self.settings,
                self.models,
                Kit.of(self.settings, self._mean_face([])),
                inpainter,
                self._seeded() or secrets.token_bytes(32),
            )
            job = ClipJob(context, ArrayClip(np.ascontiguousarray(image)), "")
            analysis = job.analyze()
            if not analysis.people and self.settings.no_face == "hold":
                raise NoFaceError('No face was found, so one may have been missed. no_face="copy" returns the picture.')
            (edit,) = job.edits(analysis)
        return ImageResult(image.copy() if edit.canvas is None else edit.canvas, job.results)

    def _mean_face(self, files: list[Input]) -> MeanFace | None:
        return mean_face_for(files, self.models, self.settings) if self.settings.uses(*PROJECTIONS) else None

    def _recipe(self) -> Recipe | None:
        return load_recipe(self.settings) if self.settings.method == "inpaint" else None

    def _subjects(self, files: list[Input], work: WorkFolder, context: Context) -> dict[str, Subject]:
        """A subject is stored once chosen, so that files added to a study later get the same face."""
        folders = defaultdict(list)
        for each in files:
            folders[folder_of(each.name)].append(each)
        drawn_by = seed_for(context.secret, "subjects", self.settings.age_group)
        stored = work.subjects(drawn_by)
        new = sorted(folders.keys() - stored.keys())
        found = ordered_map(
            lambda name: find_subject(folders[name], self.models, context.kit, self.settings, context.secret), new
        )
        stored |= {name: subject.as_json() for name, subject in zip(new, found, strict=True) if subject}
        if not self.settings.dry_run:
            work.store_subjects(drawn_by, stored)
        return {name: Subject.from_json(subject) for name, subject in stored.items()}

    def _seeded(self) -> bytes | None:
        return None if self.settings.seed is None else hashlib.sha256(f"seed {self.settings.seed}".encode()).digest()

    @contextmanager
    def _inpainter(self, recipe: Recipe | None, work: WorkFolder | None) -> Iterator[Inpainter | None]:
        inpainter = inpainter_for(self.settings, recipe, work, self._sharing)
        with closing(inpainter) if inpainter else nullcontext():
            yield inpainter

    def _description(self, inpainter: Inpainter | None) -> dict[str, Any]:
        recipe = inpainter and asdict(inpainter.recipe) | {
            "units": [unit.model_dump() for unit in inpainter.recipe.units]
        }
        selects = self.settings.identity_check and self.settings.method in ("surrogate", "inpaint")
        selected_by = self.models.embed.name if selects else None
        return {"settings": self.settings.public(), "payload": recipe, "selected_by": selected_by}


def _concluded(output: Path, work: WorkFolder, recorded: list[FileResult], files: list[FileResult]) -> RunResult:
    """With what the user should hear of the outputs of other runs."""
    own = {file.file for file in files}
    others = (file for file in recorded if file.file not in own and file.output)
    gone = [file for file in others if not os.path.exists(str(file.source)) and (output / str(file.output)).exists()]
    return RunResult(output, work.path, files, gone, [file for file in work.made_by_other_code() if file.output])


def _unstored(results: Iterable[FileResult], work: WorkFolder) -> list[FileResult]:
    """The failures that left no record, or left the one before."""
    failed = (file for file in results if file.status == "failed")
    return [file for file in failed if not (earlier := work.earlier(file.file)) or earlier[0].reason != file.reason]


def anonymize(source: PathLike | Sequence[PathLike], output: PathLike, settings: Settings | None = None) -> RunResult:
    """Anonymize files or folders into the folder ``output``."""
    return Anonymizer(settings).run(source, output)


def anonymize_image(image: Image, settings: Settings | None = None) -> ImageResult:
    """Anonymize one RGB array. For many, keep an ``Anonymizer``, which loads the models once."""
    return Anonymizer(settings).image(image)
