"""CSV files for analysis and for coding tools."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from webui_anon.review.finished import FinishedRun, by_track, spans
from webui_anon.runtime.atomic import make_folder
from webui_anon.runtime.tables import write_csv
from webui_anon.store.records import FaceRecord

_FRAME_COLUMNS = (
    *("file", "frame", "time_s", "track", "person", "sighting", "status", "yaw", "pitch", "roll"),
    *("gaze_x", "gaze_y", "left_eye_openness", "right_eye_openness", "mouth_openness"),
)
_SPAN_COLUMNS = ("file", "track", "person", "kind", "onset_ms", "offset_ms", "first_frame", "last_frame")


def _untrusted(line: FaceRecord) -> str | None:
    if line.method == "cover":
        return "covered"
    return "bridged" if line.sighting == "bridged" and line.method != "none" else None


def export(output: str | os.PathLike[str], folder: str | os.PathLike[str] | None = None) -> Path:
    """Write ``frames.csv`` and ``spans.csv`` for the files that were written. Returns their folder."""
    run = FinishedRun(output)
    target = run.target(folder, "export")
    written = [file for file in run.files if file.output]

    def frames() -> Iterator[dict[str, Any]]:
        for file in written:
            for line in run.work.faces_of(file.file):
                if line.sighting != "drawn" and line.status != "ignored":
                    yield dict(line) | dict(line.pose or ()) | dict(line.expression or ()) | {"file": file.output}

    def stretches() -> Iterator[dict[str, Any]]:
        for file in written:
            tracks = by_track(line for line in run.work.faces_of(file.file) if line.time_s is not None).values()
            found = [span for track in tracks for span in spans(track, _untrusted)]
            for kind, lines in sorted(found, key=lambda span: span[1][0].frame):
                first, last = lines[0], lines[-1]
                times = {"onset_ms": round(1000 * (first.time_s or 0)), "offset_ms": round(1000 * (last.end_s or 0))}
                ends = {"first_frame": first.frame, "last_frame": last.frame}
                yield dict(first) | times | ends | {"file": file.output, "kind": kind}

    make_folder(target)
    write_csv(target / "frames.csv", _FRAME_COLUMNS, frames())
    write_csv(target / "spans.csv", _SPAN_COLUMNS, stretches())
    return target
