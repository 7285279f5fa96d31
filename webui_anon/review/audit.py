"""An audit page for an ethics board. It holds no face, no input's name and no path of this machine."""

import os
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

from webui_anon.report.pages import write_page
from webui_anon.review.findings import last_verified
from webui_anon.review.finished import FinishedRun
from webui_anon.store.records import RunRecord

_PATHS = ("models", "ca_bundle", "edits", "clear_edits", "mean_face", "payload")


def _publishable(run: RunRecord) -> RunRecord:
    """Without paths, the seed, and notes that may name a file."""
    settings = {key: value for key, value in run.settings.items() if key not in _PATHS}
    settings["seed"] = None if settings["seed"] is None else "fixed (withheld: it can reproduce the faces)"
    return run.model_copy(update={"settings": settings, "payload": run.payload and run.payload | {"notes": None}})


def write_report(output: str | os.PathLike[str], page: str | os.PathLike[str] | None = None) -> Path:
    """Returns the page's path."""
    run = FinishedRun(output)
    target = run.target(page, "report.html")
    outcomes: Counter[tuple[str, str]] = Counter()
    runs: list[RunRecord] = []
    for file in run.files:
        outcomes.update((line.status, line.method) for line in run.work.faces_of(file.file))
        if (made_by := _publishable(run.made_by(file))) not in runs:
            runs.append(made_by)
    sent = Counter((each.url, each.init, each.time[:10]) for each in run.work.requests_log.read())
    verified, findings = last_verified(run)
    write_page(
        target,
        "audit.html",
        today=datetime.now(UTC).date(),
        files=run.files,
        numbers={file.file: number for number, file in enumerate(run.files, 1)},
        written=[file for file in run.files if file.output],
        outcomes=outcomes,
        runs=runs,
        edits=[(kind, entry.model_dump()) for kind, entry in run.edits.entries()],
        sent=sent,
        verified=len(verified),
        findings=Counter(finding.kind for finding in findings),
    )
    return target
