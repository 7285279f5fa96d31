"""``OUT.work/review.html``, and the pictures that it loads one at a time from ``OUT.work/review/``."""

import os
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image

from webui_anon.core.arrays import Image
from webui_anon.core.clip import Clip, Frame
from webui_anon.core.errors import MediaError, reason_of
from webui_anon.core.geometry import face_crop, longer_side, no_larger_than
from webui_anon.core.progress import Report, counted
from webui_anon.core.results import FileResult
from webui_anon.media.files import open_clip
from webui_anon.report.pages import write_page
from webui_anon.review.findings import Finding, last_verified
from webui_anon.review.finished import FinishedRun, by_track, spans
from webui_anon.review.moments import moments_of
from webui_anon.runtime.threads import ordered_map
from webui_anon.store.binding import is_for_input
from webui_anon.store.records import FaceRecord

_FRAME_PX, _FACE_PX = 1280, 128


def write_review(output: str | os.PathLike[str], on_progress: Report = lambda _: None) -> Path:
    """Write the review page, which holds real faces. Returns its path."""
    run = FinishedRun(output)
    folder, page = run.work.path / "review", run.work.path / "review.html"
    verified, findings = last_verified(run)
    found = defaultdict(list)
    for finding in findings:
        found[finding.file].append(finding)
    analyses = {file.file: file.analysis for file in run.files}
    with run.work.locked():
        page.unlink(missing_ok=True)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        described = ordered_map(lambda each: _described(run, *each, found[each[1].file]), enumerate(run.files))
        files = list(counted(described, len(run.files), on_progress))
        edits = [
            {"kind": kind, "entry": entry.model_dump(), "stale": not is_for_input(entry, analyses.get(entry.file))}
            for kind, entry in run.edits.entries()
        ]
        write_page(
            page,
            "review.html",
            name=run.output.name,
            data={"files": files, "edits": edits},
            unverified=sum(bool(file.output) and file.file not in verified for file in run.files),
            strays=[finding.file for finding in findings if finding.kind == "foreign"],
        )
    return page


def _appearance(line: FaceRecord) -> str:
    if line.status in ("kept", "ignored", "failed"):
        return str(line.status)
    if line.decision == "doubtful":
        return "doubtful"
    return "bridged" if line.sighting == "bridged" else "covered" if line.method == "cover" else "replaced"


def _described(run: FinishedRun, number: int, file: FileResult, findings: list[Finding]) -> dict[str, Any]:
    tracks = by_track(run.work.faces_of(file.file))
    moments = moments_of(file, tracks, run.records[file.file].rejected, findings)
    best = {
        track: max(lines, key=lambda line: (line.pose is not None, line.score))
        for track, lines in tracks.items()
        if track >= 0
    }
    shown: dict[int, dict[str, Any]] = {
        frame: {"faces": []} for frame in {each.frame for each in moments} | {line.frame for line in best.values()}
    }
    for track, lines in tracks.items():
        for line in lines:
            if line.frame in shown:
                shown[line.frame]["faces"].append({"track": track, "box": line.box, "look": _appearance(line)})
    sides: dict[str, Callable[[], Clip]] = {"before": lambda: run.original(file)}
    sides |= {"after": lambda: open_clip(run.output / str(file.output))} if file.output else {}
    missing = (
        {} if file.output else {"after": "Held back: not written" if file.status == "held_back" else "Not written"}
    )
    for side, opened in sides.items():
        try:
            for frame in _wanted(clip := opened(), shown):
                prefix, pixels = run.work.path / "review" / f"{number}-{side}", frame.pixels
                size = clip.framing.stored_size(pixels.shape[1::-1])
                shown[frame.index] |= {"size": size, "stretch": clip.framing.stretch, "time_s": frame.time_s}
                _save(no_larger_than(pixels, _FRAME_PX), f"{prefix}-f{frame.index}.jpg")
                for face in shown[frame.index]["faces"]:
                    if face["track"] in best and best[face["track"]].frame == frame.index:
                        _save(
                            face_crop(pixels, clip.framing.shown(face["box"]), _FACE_PX),
                            f"{prefix}-t{face['track']}.jpg",
                        )
        except (MediaError, OSError) as error:
            missing[side] = f"Cannot be shown: {reason_of(error)}"
    return {
        **{key: getattr(file, key) for key in ("file", "status", "analysis", "frames")},
        "missing": missing,
        "shown": shown,
        "moments": [asdict(each) for each in moments],
        "tracks": [
            {"track": track, "person": line.person, "frame": line.frame, "meshed": line.pose is not None}
            | {"weight": round(sum(longer_side(np.array(each.box)) * each.score for each in tracks[track]))}
            | {
                "spans": [
                    (appearance, part[0].frame, part[-1].frame)
                    for appearance, part in spans(tracks[track], _appearance)
                ]
            }
            for track, line in best.items()
        ],
    }


def _wanted(clip: Clip, frames: dict[int, Any]) -> Iterator[Frame]:
    return (frame for frame in islice(clip.frames(), max(frames, default=-1) + 1) if frame.index in frames)


def _save(pixels: Image, path: str) -> None:
    PIL.Image.fromarray(pixels).save(path, quality=85)
