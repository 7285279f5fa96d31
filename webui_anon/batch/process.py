"""One input file to its output and its record. Whatever goes wrong fails this file alone, and writes no output."""

import logging
from concurrent.futures import CancelledError
from dataclasses import replace
from pathlib import Path

from webui_anon.analysis.analyze import Analysis
from webui_anon.batch.file_job import FileJob
from webui_anon.batch.inputs import Input
from webui_anon.batch.plan import BatchPlan
from webui_anon.batch.resume import reusable, withdraw
from webui_anon.core.errors import MediaError, reason_of
from webui_anon.core.results import FileResult
from webui_anon.pipeline.clip import anonymize_clip
from webui_anon.pipeline.context import Context

log = logging.getLogger(__name__)


def process_file(
    plan: BatchPlan,
    context: Context,
    analyses: dict[Path, Analysis] | None,
    source: Input,
    lost_because: str | None = None,
) -> FileResult:
    """``analyses`` is a sweep's cache. With ``lost_because``, no worker finished the file, and it fails untried."""
    job = FileJob(plan, context, source, analyses)
    try:
        earlier = plan.work.record_of(source.name)
        job.hash_input(has_earlier_output=bool(earlier and earlier.result.output))
        if earlier and (result := reusable(plan, job, earlier)):
            return result
        if earlier:
            withdraw(plan, earlier.result)
            job.record([], reason="the run was stopped before this file was done")
    except (OSError, MediaError) as error:  # whatever an earlier run made of this name stays, with its record
        return replace(job.result, reason=reason_of(error))
    try:
        if lost_because:
            job.record([], reason=lost_because)
        else:
            anonymize_clip(job, context)
    except CancelledError:
        raise
    except Exception as error:
        log.debug(f"{source.name} failed", exc_info=True)
        job.fail(error)
    return job.outcome
