"""An audit page for an ethics board. It holds no face, no input's name and no path of this machine."""

import json
import os
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

from webui_anon.report.pages import write_page
from webui_anon.review.finished import Finished
from webui_anon.review.verify import last_verified

_PATHS = ("models", "ca_bundle", "edits", "clear_edits", "mean_face", "payload")


def write_report(output: str | os.PathLike[str], page: str | os.PathLike[str] | None = None) -> Path:
    """Returns the page's path."""
    run = Finished(output)
    target = run.target(page, "report.html")
    outcomes: Counter[tuple[str, str]] = Counter()
    runs: list[dict[str, object]] = []
    for file in run.files:
        outcomes.update((line["status"], line["method"]) for line in run.work.faces_of(file.file))
        made_by = run.work.run_of(file.file)
        settings = {key: value for key, value in made_by["settings"].items() if key not in _PATHS}
        settings["seed"] = None if settings["seed"] is None else "fixed (withheld: it can reproduce the faces)"
        made_by |= {"settings": settings, "payload": made_by["payload"] and made_by["payload"] | {"notes": None}}
        if made_by not in runs:
            runs.append(made_by)
    sent: Counter[tuple[str, str, str]] = Counter()
    if run.work.requests_log.exists():
        with run.work.requests_log.open("rb") as log:
            sent.update((each["url"], each["init"], each["time"][:10]) for each in map(json.loads, log))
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
