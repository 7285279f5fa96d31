"""One input file to its output and its record. Whatever goes wrong fails this file alone, and writes nothing."""

import logging
from collections import Counter, deque
from concurrent.futures import CancelledError
from dataclasses import dataclass, replace
from pathlib import Path

from webui_anon.core.errors import MediaError, reason_of
from webui_anon.media.files import open_clip
from webui_anon.pipeline.analyze import Analysis
from webui_anon.pipeline.clips import ClipJob, Context
from webui_anon.pipeline.inputs import Input
from webui_anon.pipeline.results import FaceResult, FileResult
from webui_anon.pipeline.workfolder import WorkFolder, sha256_of
from webui_anon.runtime.atomic import atomic_path

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FileRunner:
    context: Context
    output: Path
    work: WorkFolder
    run: str

    def __call__(self, source: Input) -> FileResult:
        settings, target = self.context.settings, self.output / source.name
        result, analysis = FileResult(source.name, "failed"), Analysis([], [], {}, (0, 0))
        job = None

        def stored(faces: list[FaceResult], **changes: object) -> FileResult:
            counts = dict(Counter(face.status for face in faces))
            resembling = sum(face.method != "cover" and not face.check.passed for face in faces if face.check)
            final = replace(result, faces=counts, resembling=resembling, requests=job.requests if job else 0, **changes)  # type: ignore[arg-type]
            self.work.store(final, faces, analysis.times_s, self.run)
            return final

        try:
            if not settings.dry_run:
                self._clear(target, source.name)
            if source.unreadable_because:
                raise MediaError(source.unreadable_because)
            result = replace(result, input_sha256=sha256_of(source.path))
            clip = open_clip(source.path, keep_audio=settings.audio == "keep", crf=settings.crf)
            job = ClipJob(self.context, clip, source.name, source.path)
            analysis = job.analyze()
            people = len({face.person for face in analysis.faces})
            result = replace(result, frames=len(analysis.frames), people=people)
            if not people and settings.no_face == "hold":
                return stored([], status="held_back", reason="no face was found, so one may have been missed")
            if settings.dry_run:
                deque(job.edits(analysis), 0)
                return stored(job.results, status="dry_run")
            with atomic_path(target) as scratch:
                clip.write(scratch, job.edits(analysis))
                return stored(job.results, status="written", output_sha256=sha256_of(scratch), notes=tuple(clip.notes))
        except CancelledError:
            raise
        except Exception as error:
            reason = reason_of(error)
            log.debug(f"{source.name} failed", exc_info=True)
        try:
            return stored([FaceResult(face, "none", "failed", reason) for face in analysis.faces], reason=reason)
        except OSError:  # a full disk takes the record too
            return replace(result, reason=reason)

    def _clear(self, target: Path, name: str) -> None:
        """Remove our own earlier output, which must not stand as this run's result. Anything else there stays."""
        if target.is_symlink() or target.exists():
            if (
                target.is_symlink()
                or not target.is_file()
                or sha256_of(target) != self.work.earlier_output_sha256(name)
            ):
                raise MediaError(
                    f"{target} exists and was not written by webui-anon; move it, or choose another output"
                )
            target.unlink()
