"""A file as the pipeline's job: reading it, its cache and edits, writing its output, and storing its record."""

import os
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from webui_anon.analysis.analyze import Analysis
from webui_anon.analysis.backdrop import open_as_seen
from webui_anon.batch.inputs import Input
from webui_anon.batch.plan import BatchPlan
from webui_anon.core.clip import CHANGED, Clip, RenderedFrame
from webui_anon.core.errors import MediaError, reason_of
from webui_anon.core.results import FaceResult, FileResult
from webui_anon.identity.subject import folder_of
from webui_anon.media.files import open_clip
from webui_anon.pipeline.context import Context
from webui_anon.pipeline.edits import with_edits
from webui_anon.pipeline.job import ClipJob
from webui_anon.runtime.atomic import atomic_path
from webui_anon.store.binding import analysis_name, check_edits
from webui_anon.store.cache import ClipCache
from webui_anon.store.fingerprints import digest, edits_digest
from webui_anon.store.provenance import sha256_of
from webui_anon.store.records import FaceRecord, FileRecord
from webui_anon.store.workfolder import WorkFolder, work_folder_of

_NOTHING = Analysis([], [], {}, (0, 0))
_NO_FACE = "no face was found, so one may have been missed"
_ONLY_DOUBTFUL = "nothing in it is certainly a face, so one may have been missed"
_VANISHED = "it vanished while it was being read"


class FileJob(ClipJob):
    _clip: Clip
    _output_name: str

    def __init__(self, plan: BatchPlan, context: Context, source: Input, analyses: dict[Path, Analysis] | None) -> None:
        super().__init__(source.name)
        self.source, self.settings, self.edits = source, context.settings, plan.edits_of(source)
        subject = context.subjects.get(folder_of(source.name))
        self.fingerprint = digest(plan.fingerprints.output, subject and subject.spec)
        self.result = FileResult(
            source.name, "failed", source=os.path.abspath(source.path), edits=edits_digest(self.edits)
        )
        """What is known of the file so far."""
        self.outcome = self.result
        """What was last recorded."""
        self._plan, self._models, self._analyses = plan, context.models, {} if analyses is None else analyses
        self._analysis, self._notes = _NOTHING, tuple[str, ...]()

    def hash_input(self, *, has_earlier_output: bool) -> None:
        try:
            if self.source.unreadable_because:
                raise MediaError(self.source.unreadable_because)
            self.result = replace(self.result, input_sha256=sha256_of(self.source.path))
        except (OSError, MediaError) as error:
            reason = "it vanished before it was read" if isinstance(error, FileNotFoundError) else reason_of(error)
            raise MediaError(reason + "; its earlier output stays" * has_earlier_output) from error

    def read(self) -> Clip:
        settings, fingerprints = self.settings, self._plan.fingerprints

        def open_on(backdrop: int | None) -> Clip:
            path, sound, damaged = self.source.path, settings.audio == "keep", settings.accept_damaged
            return open_clip(path, keep_audio=sound, crf=settings.crf, accept_damaged=damaged, backdrop=backdrop)

        self._clip, self._backdrop = open_as_seen(open_on, self._models)
        self._output_name = self._free_name(self._clip.added_suffix)
        if not settings.dry_run:
            analyzed = digest(fingerprints.analysis, self.result.input_sha256)
            self.cache = ClipCache(self._plan.work.cache_of(self.name), analyzed, fingerprints.keyframes)
        return self._clip

    def _free_name(self, added_suffix: str) -> str:
        name = self._plan.output_name(self.source) + added_suffix
        if added_suffix and os.path.lexists(f"{self.source.path}{added_suffix}"):
            raise MediaError(f"its output would be named like {self.name}{added_suffix}; rename either")
        if not self.settings.dry_run and os.path.lexists(target := self._plan.output / name):
            raise MediaError(f"{target} exists and was not written for this input; move it, or choose another output")
        return name

    def cached_analysis(self) -> Analysis | None:
        if analysis := self._analyses.get(self.source.path) or (self.cache.analysis() if self.cache else None):
            self._analyses[self.source.path] = analysis
        return analysis

    def keep_analysis(self, analysis: Analysis) -> None:
        self._confirm_input()
        self._analyses[self.source.path] = analysis
        if self.cache and analysis.times_s:
            self.cache.store_analysis(analysis)

    def apply_edits(self, analysis: Analysis) -> Analysis:
        framing = self._clip.framing
        analysis = self._analysis = replace(analysis, framing=framing)
        name = analysis_name(str(self.result.input_sha256), analysis)
        self.result = replace(
            self.result,
            frames=len(analysis.frames),
            people=analysis.people,
            size=framing.stored_size(analysis.size),
            analysis=name,
            backdrop=self._backdrop,
        )
        check_edits(self.edits, self.result, {face.track for face in analysis.faces})
        places = partial(
            WorkFolder(work_folder_of(self._plan.output)).places, self.name
        )  # the real one in a dry run too
        self._analysis, self._notes = with_edits(analysis, name, self.edits, places)
        return self._analysis

    def hold_back(self) -> None:
        reason = _ONLY_DOUBTFUL if self._analysis.faces else _NO_FACE
        faces = [FaceResult(face, "none", "held_back", reason) for face in self._analysis.faces]
        self.record(faces, status="held_back", reason=reason)

    def write(self, frames: Iterator[RenderedFrame]) -> None:
        if self.settings.dry_run:
            deque(frames, 0)
            self._record_rendered(status="dry_run", notes=self._notes)
            return
        with atomic_path(self._plan.output / self._output_name) as scratch:
            self._clip.write(scratch, frames)
            self._confirm_input()
            notes, sha256 = (*self._clip.notes, *self._notes), sha256_of(scratch)
            self._record_rendered(status="written", output=self._output_name, output_sha256=sha256, notes=notes)

    def fail(self, error: Exception) -> None:
        reason = self._change_of_input() or reason_of(error)
        try:
            self.record([FaceResult(face, "none", "failed", reason) for face in self._analysis.faces], reason=reason)
        except OSError:  # on a full disk, the record cannot be stored either
            self.outcome = replace(self.result, reason=reason)

    def _record_rendered(self, **changes: Any) -> None:
        shares = self.tally.patched_shares
        patched = {"patched_share": round(fmean(shares), 4), "worst_patched_share": round(max(shares), 4)}
        self.record(self.tally.faces, **patched, **changes)

    def record(self, faces: list[FaceResult], **changes: Any) -> None:
        """Store the file's record, with those fields of its result changed."""
        counts = dict(Counter(str(face.status) for face in faces))
        resembling = sum(face.method != "cover" and not face.check.passed for face in faces if face.check)
        outcome = replace(self.result, faces=counts, resembling=resembling, requests=self.tally.requests, **changes)
        self._plan.lease.confirm()
        record = FileRecord.of(outcome, self._analysis, self._plan.run, self.fingerprint)
        self._plan.work.store(record, (FaceRecord.of(self.name, face, self._analysis) for face in faces))
        self.outcome = outcome

    def _change_of_input(self) -> str | None:
        try:
            return None if sha256_of(self.source.path) == self.result.input_sha256 else CHANGED
        except OSError as error:
            return _VANISHED if isinstance(error, FileNotFoundError) else reason_of(error)

    def _confirm_input(self) -> None:
        """Masks that were made for one recording would leave another bare."""
        self._plan.lease.confirm()
        if change := self._change_of_input():
            raise MediaError(change)
