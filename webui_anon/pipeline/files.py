"""One input file to its output and its record. Whatever goes wrong fails this file alone, and writes nothing."""

import logging
import os
from collections import Counter, deque
from collections.abc import Iterable, Mapping
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import fmean

from webui_anon.core.errors import MediaError, reason_of
from webui_anon.media.files import open_clip
from webui_anon.pipeline.analyze import Analysis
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

    def __call__(self, source: Input) -> FileResult:
        settings, subject = self.context.settings, self.context.subjects.get(folder_of(source.name))
        name = neutral_name(source.name, self.naming_secret) if self.naming_secret else source.name
        target, basis = self.output / name, digest(self.basis.output, subject and subject.identity)
        edits = self.edits.get(source.name, NO_EDITS)
        result = FileResult(source.name, "failed", source=os.path.abspath(source.path), edits=edits_digest(edits))
        job, analysis = None, _NOTHING

        def stored(faces: list[FaceResult], **changes: object) -> FileResult:
            counts = dict(Counter(face.status for face in faces))
            resembling = sum(face.method != "cover" and not face.check.passed for face in faces if face.check)
            final = replace(result, faces=counts, resembling=resembling, requests=job.requests if job else 0, **changes)  # type: ignore[arg-type]
            self.work.store(final, faces, analysis, run=self.run, basis=basis)
            return final

        try:
            earlier, earlier_basis = self.work.earlier(source.name) or (None, None)
            input_sha256, unreadable_because = _fingerprint(source)
            result = replace(result, input_sha256=input_sha256)
            if earlier:
                same = input_sha256 and (earlier_basis, earlier.input_sha256) == (basis, input_sha256)
                if same and stands(earlier, settings, edits) and (not earlier.output or self._is_at(earlier, name)):
                    if earlier.source != result.source:
                        self.work.amend(source.name, source=result.source)
                    return replace(earlier, resumed=True, requests=0)
                self._withdraw(earlier)
                stored([], reason="the run was stopped before this file was done")
            if unreadable_because:
                raise MediaError(unreadable_because)
            if not settings.dry_run and os.path.lexists(target):
                raise MediaError(
                    f"{target} exists and was not written by webui-anon; move it, or choose another output"
                )
            clip = open_clip(source.path, keep_audio=settings.audio == "keep", crf=settings.crf)
            analyzed = digest(self.basis.analysis, result.input_sha256)
            kept = None if settings.dry_run else Kept(self.work.cache_of(source.name), analyzed, self.basis.keyframes)
            job = ClipJob(self.context, clip, source.name, source.path, kept)
            analysis = job.analyze()
            result = replace(result, frames=len(analysis.frames), people=analysis.people, size=analysis.size)
            result = replace(result, analysis=analysis_name(str(input_sha256), analysis))
            check(edits, result, {face.track for face in analysis.faces})
            places = partial(WorkFolder(work_folder_of(self.output)).places, source.name)  # also in a dry run
            analysis, notes = edited(analysis, str(result.analysis), edits, places)
            if is_held_back(result.people, settings, edits):
                reason = _ONLY_DOUBTFUL if analysis.faces else _NO_FACE
                faces = [FaceResult(face, "none", "held_back", reason) for face in analysis.faces]
                return stored(faces, status="held_back", reason=reason)
            if settings.dry_run:
                deque(job.edits(analysis), 0)
                return stored(job.results, status="dry_run", notes=notes, **_patched(job))
            with atomic_path(target) as scratch:
                clip.write(scratch, job.edits(analysis))
                written = {"output": name, "output_sha256": sha256_of(scratch), "notes": (*clip.notes, *notes)}
                return stored(job.results, status="written", **written, **_patched(job))
        except CancelledError:
            raise
        except Exception as error:
            reason = reason_of(error)
            log.debug(f"{source.name} failed", exc_info=True)
        try:
            return stored([FaceResult(face, "none", "failed", reason) for face in analysis.faces], reason=reason)
        except OSError:  # a full disk takes the record too
            return replace(result, reason=reason)

    def _is_at(self, earlier: FileResult, name: str) -> bool:
        """Whether the output of that result lies under this name, as it was written."""
        path = self.output / name
        return (
            earlier.output == name
            and path.is_file()
            and not path.is_symlink()
            and sha256_of(path) == earlier.output_sha256
        )

    def _withdraw(self, earlier: FileResult) -> None:
        """Remove our own earlier output, which must not stand as this run's result. Anything else there stays."""
        self.work.keep_places(earlier)
        if earlier.output and self._is_at(earlier, earlier.output):
            (self.output / earlier.output).unlink()

    def lost(self, source: Input, reason: str) -> FileResult:
        """For a file that no worker finished."""
        if earlier := self.work.earlier(source.name):
            self._withdraw(earlier[0])
        result = FileResult(source.name, "failed", reason, source=os.path.abspath(source.path))
        self.work.store(result, [], _NOTHING, run=self.run, basis="")
        return result


def _patched(job: ClipJob) -> dict[str, float]:
    return {"patched_share": round(fmean(job.patched), 4), "worst_patched_share": round(max(job.patched), 4)}


def remove_emptied_folders(output: Path, earlier: Iterable[FileResult]) -> None:
    """Once all files are done. A folder's name may be a person's, as after a change to ``--rename``."""
    for folder in sorted({each for file in earlier for each in Path(file.output or "").parents[:-1]}, reverse=True):
        with suppress(OSError):
            (output / folder).rmdir()


def _fingerprint(source: Input) -> tuple[str | None, str | None]:
    """The input's hash, or why it cannot be read."""
    try:
        return (None, source.unreadable_because) if source.unreadable_because else (sha256_of(source.path), None)
    except OSError as error:
        return None, reason_of(error)
