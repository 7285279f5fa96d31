"""Run and measure one point of a sweep, in the sweep's own process or in a worker."""

import json
import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from webui_anon.batch.anonymizer import Anonymizer
from webui_anon.batch.lease import RunLease
from webui_anon.batch.resources import SharedCache
from webui_anon.core.errors import AnonError
from webui_anon.evaluate.bench.run import Benchmark
from webui_anon.evaluate.sweep.points import Point
from webui_anon.methods.inpaint.protocol import ServerLocks
from webui_anon.runtime.atomic import mark_not_for_release, write_text
from webui_anon.settings.model import Settings
from webui_anon.store.records import Record

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
NOT_FOR_RELEASE_BECAUSE = (
    "A sweep made this, to compare settings. By default its faces have a known seed and no identity check, and some "
    "settings hide identity poorly. Its work folders hold real faces. Use `webui-anon run` for files to share."
)
Task = tuple[Point, Path]


class PointRecord(Record):
    """``point.json``. It is stored only for a point that worked, so a failed one is run again."""

    format_version: int = FORMAT_VERSION
    requests: int
    status: Literal["ok", "failed"]
    reason: str | None = None
    summary: dict[str, Any] | None = None
    """The benchmark's ``summary.json``."""


Outcome = tuple[Path, PointRecord]


def failed(task: Task, reason: str, requests: int = 0) -> Outcome:
    log.warning(f"{task[0].label} failed. {reason}")
    return task[1], PointRecord(requests=requests, status="failed", reason=reason)


@dataclass(frozen=True)
class PointRunner:
    """Faces are found, and originals read, once for all the points that it is given."""

    benchmark: Benchmark
    shared: SharedCache
    report: Callable[[object], None]

    @classmethod
    def in_worker(cls, source: Path, base: Settings, judges: dict[str, Any], lease: RunLease) -> "PointRunner":
        lease.check_worker()
        shared = SharedCache(server_locks=ServerLocks(lease.server_locks))
        return cls(Benchmark(source, anonymizer=Anonymizer(base, shared=shared), **judges), shared, lease)

    def __call__(self, task: Task) -> Outcome:
        (point, place), requests = task, 0
        try:
            mark_not_for_release(place / "out", NOT_FOR_RELEASE_BECAUSE)
            anonymizer = Anonymizer(point.settings, shared=self.shared)
            run = anonymizer.run(self.benchmark.original, place / "out", self.report)
            requests = sum(file.requests for file in run.files)
            for file in run.with_status("failed"):
                return failed(task, f"{file.file}: {file.reason}", requests)
            summary = self.benchmark.compare(run.output, place / "bench", on_progress=self.report).summary
        except AnonError as error:
            return failed(task, str(error), requests)
        for each in summary["files"]["failed"]:
            return failed(task, f"{each['file']}: {each['reason']}", requests)
        record = PointRecord(requests=requests, status="ok", summary=summary)
        write_text(place / "point.json", json.dumps(record.model_dump()))
        return place, record
