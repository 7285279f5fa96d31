"""What becomes of the result that an earlier run made of a file: it is reused, withdrawn, or protected."""

import os
from dataclasses import replace

from webui_anon.batch.file_job import FileJob
from webui_anon.batch.inputs import Input
from webui_anon.batch.plan import BatchPlan
from webui_anon.core.errors import MediaError
from webui_anon.core.results import FileResult
from webui_anon.pipeline.clip import is_held_back
from webui_anon.settings.edits import Edits
from webui_anon.settings.model import Settings
from webui_anon.store.fingerprints import edits_digest
from webui_anon.store.provenance import sha256_of
from webui_anon.store.records import FileRecord


def reusable(plan: BatchPlan, job: FileJob, earlier: FileRecord) -> FileResult | None:
    """The earlier result, if nothing that decides it has changed. Raises MediaError if it is another file's."""
    before, now = earlier.result, job.result
    if before.input_sha256 != now.input_sha256:
        _refuse_namesake(plan, before, job.source)
        return None
    in_place = not before.output or (
        before.output.startswith(plan.output_name(job.source)) and _is_intact(plan, before)
    )
    if not (earlier.basis == job.fingerprint and is_up_to_date(before, job.settings, job.edits) and in_place):
        return None
    if before.source != now.source:
        plan.lease.confirm()
        plan.work.amend(now.file, source=now.source)
    return replace(before, source=now.source, resumed=True, requests=0)


def is_up_to_date(earlier: FileResult, settings: Settings, edits: Edits) -> bool:
    """For a result with this run's fingerprint and input. A failure or a fallback is tried again."""
    wanted = "held_back" if is_held_back(earlier.people, settings, edits) else "written"
    return earlier.status == wanted and earlier.edits == edits_digest(edits) and not earlier.faces.get("fallback")


def withdraw(plan: BatchPlan, earlier: FileResult) -> None:
    """Remove an outdated output, so that it cannot pass for this run's. A file that someone has changed stays."""
    plan.lease.confirm()
    plan.work.keep_places(earlier)
    if _is_intact(plan, earlier):
        (plan.output / str(earlier.output)).unlink()


def _is_intact(plan: BatchPlan, earlier: FileResult) -> bool:
    path = plan.output / str(earlier.output)
    return (
        bool(earlier.output) and path.is_file() and not path.is_symlink() and sha256_of(path) == earlier.output_sha256
    )


def _refuse_namesake(plan: BatchPlan, earlier: FileResult, source: Input) -> None:
    """New content at the old path is an edited input. At a new path, it is another file of the same name."""
    same_place = os.path.realpath(earlier.source or "") == os.path.realpath(source.path)
    if not same_place and earlier.output and os.path.lexists(plan.output / earlier.output):
        raise MediaError(
            f"the output of this name was made from another file, {earlier.source}, and is kept. To have both, run "
            "on a folder that holds both or choose another output. To replace it, `webui-anon forget` it first"
        )
