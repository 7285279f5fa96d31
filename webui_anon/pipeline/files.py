"""One input file to its output and its record. Whatever goes wrong fails this file alone, and writes nothing."""

import logging
import os
from collections import Counter, deque
from collections.abc import Callable, Mapping
from concurrent.futures import CancelledError
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from webui_anon.core.clip import CHANGED, Clip
from webui_anon.core.errors import MediaError, reason_of
from webui_anon.media.files import open_clip
from webui_anon.pipeline.analyze import Analysis
from webui_anon.pipeline.backdrop import as_seen
from webui_anon.pipeline.clips import ClipJob, Context
from webui_anon.pipeline.edited import analysis_name, check, edited
from webui_anon.pipeline.inputs import Input
from webui_anon.pipeline.kept import Kept
from webui_anon.pipeline.names import neutral_name
from webui_anon.pipeline.results import FaceResult, FileResult
from webui_anon.pipeline.resume import Basis, digest, edits_digest, is_held_back, stands
from webui_anon.pipeline.subjects import folder_of
from webui_anon.pipeline.workfolder import WorkFolder, sha256_of, work_folder_of
from webui_anon.runtime.atomic import atomic_path
from webui_anon.settings.edits import NO_EDITS, Edits

log = logging.getLogger(__name__)

_NOTHING = Analysis([], [], {}, (0, 0))
_NO_FACE = "no face was found, so one may have been missed"
_ONLY_DOUBTFUL = "nothing in it is certainly a face, so one may have been missed"
_VANISHED = "it vanished while it was being read"


@dataclass(frozen=True)
class FileRunner:
    context: Context
    output: Path
    work: WorkFolder
    run: str
    basis: Basis
    naming_secret: bytes | None
    """Set when outputs get neutral names."""
    edits: Mapping[str, Edits]
    """By file."""
    confirm_run: Callable[[], None]
    """Raises CancelledError if nothing more may be stored."""

    def name_for(self, source: Input) -> str:
        return neutral_name(source.name, self.naming_secret) if self.naming_secret else source.name

    def __call__(self, source: Input, lost_because: str | None = None) -> FileResult:
        """With ``lost_because``, for a file that no worker finished: it fails without another try."""
        subject = self.context.subjects.get(folder_of(source.name))
        basis = digest(self.basis.output, subject and subject.identity)
        return _Attempt(self, source, self.edits.get(source.name, NO_EDITS), basis).outcome(lost_because)

    def is_whole(self, earlier: FileResult) -> bool:
        """Whether the output of that result is there, as it was written."""
        path = self.output / str(earlier.output)
        return (
            bool(earlier.output)
            and path.is_file()
            and not path.is_symlink()
            and sha256_of(path) == earlier.output_sha256
        )

    def withdraw(self, earlier: FileResult) -> None:
        """Remove our own earlier output, which must not stand as this run's result. Anything else there stays."""
        self.confirm_run()
        self.work.keep_places(earlier)
        if self.is_whole(earlier):
            (self.output / str(earlier.output)).unlink()


class _Attempt:
    """One file in one run."""

    def __init__(self, runner: FileRunner, source: Input, edits: Edits, basis: str) -> None:
        self._runner, self._source, self._edits, self._basis = runner, source, edits, basis
        self._work, self._settings, self._name = runner.work, runner.context.settings, runner.name_for(source)
        self._result = FileResult(source.name, "failed", source=os.path.abspath(source.path), edits=edits_digest(edits))
        self._analysis = _NOTHING
        self._job: ClipJob | None = None

    def outcome(self, lost_because: str | None) -> FileResult:
        try:
            if settled := self._settled():
                return settled
        except (OSError, MediaError) as error:  # whatever an earlier run made of this name stays, with its record
            return replace(self._result, reason=reason_of(error))
        try:
            return self._stored([], reason=lost_because) if lost_because else self._made()
        except CancelledError:
            raise
        except Exception as error:
            log.debug(f"{self._source.name} failed", exc_info=True)
            reason = self._change_of_input() or reason_of(error)
        try:
            faces = [FaceResult(face, "none", "failed", reason) for face in self._analysis.faces]
            return self._stored(faces, reason=reason)
        except OSError:  # a full disk takes the record too
            return replace(self._result, reason=reason)

    def _settled(self) -> FileResult | None:
        """The earlier result, if it still stands; else it is withdrawn. Raises if it must stay and this file fail."""
        earlier, basis = self._work.earlier(self._source.name) or (None, None)
        try:
            if self._source.unreadable_because:
                raise MediaError(self._source.unreadable_because)
            result = self._result = replace(self._result, input_sha256=sha256_of(self._source.path))
        except (OSError, MediaError) as error:
            reason = "it vanished before it was read" if isinstance(error, FileNotFoundError) else reason_of(error)
            raise MediaError(reason + "; its earlier output stays" * bool(earlier and earlier.output)) from error
        if earlier is None:
            return None
        if earlier.input_sha256 != result.input_sha256:
            self._refuse_namesake(earlier)
        elif basis == self._basis and stands(earlier, self._settings, self._edits) and self._is_in_place(earlier):
            if earlier.source != result.source:
                self._runner.confirm_run()
                self._work.amend(result.file, source=result.source)
            return replace(earlier, source=result.source, resumed=True, requests=0)
        self._runner.withdraw(earlier)
        self._stored([], reason="the run was stopped before this file was done")
        return None

    def _is_in_place(self, earlier: FileResult) -> bool:
        return not earlier.output or (earlier.output.startswith(self._name) and self._runner.is_whole(earlier))

    def _refuse_namesake(self, earlier: FileResult) -> None:
        """An edited input has its old place, and a moved one its old content. With neither, it is another file."""
        same_place = os.path.realpath(earlier.source or "") == os.path.realpath(self._source.path)
        if not same_place and earlier.output and os.path.lexists(self._runner.output / earlier.output):
            raise MediaError(
                f"the output of this name was made from another file, {earlier.source}, and is kept. To have both, run "
                "on a folder that holds both or choose another output. To replace it, `webui-anon forget` it first"
            )

    def _change_of_input(self) -> str | None:
        try:
            return None if sha256_of(self._source.path) == self._result.input_sha256 else CHANGED
        except OSError as error:
            return _VANISHED if isinstance(error, FileNotFoundError) else reason_of(error)

    def _confirm_input(self) -> None:
        """Masks that were made for one recording would leave another bare."""
        self._runner.confirm_run()
        if change := self._change_of_input():
            raise MediaError(change)

    def _free_name(self, clip: Clip) -> str:
        name = self._name + clip.added_suffix
        if clip.added_suffix and os.path.lexists(f"{self._source.path}{clip.added_suffix}"):
            raise MediaError(f"its output would be named like {self._source.name}{clip.added_suffix}; rename either")
        if not self._settings.dry_run and os.path.lexists(target := self._runner.output / name):
            raise MediaError(f"{target} exists and was not written for this input; move it, or choose another output")
        return name

    def _made(self) -> FileResult:
        runner, source, settings, edits = self._runner, self._source, self._settings, self._edits

        def open_on(backdrop: int | None) -> Clip:
            sound, damaged = settings.audio == "keep", settings.accept_damaged
            return open_clip(source.path, keep_audio=sound, crf=settings.crf, accept_damaged=damaged, backdrop=backdrop)

        clip, backdrop = as_seen(open_on, runner.context.models)
        name, content = self._free_name(clip), str(self._result.input_sha256)
        analyzed = digest(runner.basis.analysis, content)
        kept = None if settings.dry_run else Kept(self._work.cache_of(source.name), analyzed, runner.basis.keyframes)
        job = self._job = ClipJob(runner.context, clip, source.name, source.path, kept)
        analysis = self._analysis = replace(job.analyze(self._confirm_input), framing=clip.framing)
        size = clip.framing.stored_size(analysis.size)
        result = replace(self._result, frames=len(analysis.frames), people=analysis.people, size=size)
        result = self._result = replace(result, analysis=analysis_name(content, analysis), backdrop=backdrop)
        check(edits, result, {face.track for face in analysis.faces})
        places = partial(WorkFolder(work_folder_of(runner.output)).places, source.name)  # also in a dry run
        analysis, notes = edited(analysis, str(result.analysis), edits, places)
        self._analysis = analysis
        if is_held_back(result.people, settings, edits):
            reason = _ONLY_DOUBTFUL if analysis.faces else _NO_FACE
            faces = [FaceResult(face, "none", "held_back", reason) for face in analysis.faces]
            return self._stored(faces, status="held_back", reason=reason)
        if settings.dry_run:
            deque(job.edits(analysis), 0)
            return self._stored(job.results, status="dry_run", notes=notes, **_patched(job))
        with atomic_path(runner.output / name) as scratch:
            clip.write(scratch, job.edits(analysis))
            self._confirm_input()
            written = {"output": name, "output_sha256": sha256_of(scratch), "notes": (*clip.notes, *notes)}
            return self._stored(job.results, status="written", **written, **_patched(job))

    def _stored(self, faces: list[FaceResult], **changes: Any) -> FileResult:
        counts = dict(Counter(str(face.status) for face in faces))
        requests = self._job.requests if self._job else 0
        resembling = sum(face.method != "cover" and not face.check.passed for face in faces if face.check)
        final = replace(self._result, faces=counts, resembling=resembling, requests=requests, **changes)
        self._runner.confirm_run()
        self._work.store(final, faces, self._analysis, run=self._runner.run, basis=self._basis)
        return final


def _patched(job: ClipJob) -> dict[str, float]:
    return {"patched_share": round(fmean(job.patched), 4), "worst_patched_share": round(max(job.patched), 4)}
