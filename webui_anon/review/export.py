"""CSV files for analysis and for coding tools."""

import os
from collections.abc import Iterator
from pathlib import Path

from webui_anon.review.finished import Finished, Line, by_track, spans
from webui_anon.runtime.atomic import make_folder
from webui_anon.runtime.tables import write_csv

_FRAME_COLUMNS = (
    *("file", "frame", "time_s", "track", "person", "sighting", "status", "yaw", "pitch", "roll"),
    *("gaze_x", "gaze_y", "left_eye_openness", "right_eye_openness", "mouth_openness"),
)
_SPAN_COLUMNS = ("file", "track", "person", "kind", "onset_ms", "offset_ms", "first_frame", "last_frame")


def _untrusted(line: Line) -> str | None:
    if line["method"] == "cover":
        return "covered"
    return "bridged" if line["sighting"] == "bridged" and line["method"] != "none" else None


def export(output: str | os.PathLike[str], folder: str | os.PathLike[str] | None = None) -> Path:
    """Write ``frames.csv`` and ``spans.csv`` for the files that were written. Returns their folder."""
    run = Finished(output)
    target = run.target(folder, "export")
    written = [file for file in run.files if file.output]

    def frames() -> Iterator[Line]:
        for file in written:
            for line in run.work.faces_of(file.file):
                if line["sighting"] != "drawn" and line["status"] != "ignored":
                    yield line | (line["pose"] or {}) | (line["expression"] or {}) | {"file": file.output}

    def stretches() -> Iterator[Line]:
        for file in written:
            tracks = by_track(line for line in run.work.faces_of(file.file) if "time_s" in line).values()
            found = [span for track in tracks for span in spans(track, _untrusted)]
            for kind, (first, *rest) in sorted(found, key=lambda span: span[1][0]["frame"]):
                last = rest[-1] if rest else first
                times = {"onset_ms": round(1000 * first["time_s"]), "offset_ms": round(1000 * last["end_s"])}
                ends = {"first_frame": first["frame"], "last_frame": last["frame"]}
                yield first | times | ends | {"file": file.output, "kind": kind}

    make_folder(target)
    write_csv(target / "frames.csv", _FRAME_COLUMNS, frames())
    write_csv(target / "spans.csv", _SPAN_COLUMNS, stretches())
    return target
