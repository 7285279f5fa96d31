"""``results.csv`` and ``report.html`` of a sweep."""

import csv
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from webui_anon.core.arrays import evenly_spaced
from webui_anon.core.clip import FALLBACK_SUFFIX
from webui_anon.core.geometry import face_crop
from webui_anon.evaluate.bench.metrics import METRICS, VIDEO_METRICS
from webui_anon.media.files import open_clip
from webui_anon.report.pages import write_page
from webui_anon.runtime.tables import write_csv

_GRID_FACES, _THUMB_PX = 6, 144
_GRID_FRAMES = 100  # of a video, only the start is decoded again


def best_trade_offs(scores: list[tuple[float, float] | None]) -> list[bool]:
    """True for each (privacy, utility) that no other beats in one without losing in the other."""
    known = [each for each in scores if each]
    return [
        each is not None and not any(other != each and other[0] >= each[0] and other[1] >= each[1] for other in known)
        for each in scores
    ]


def _figures(summary: dict[str, Any]) -> dict[str, Any]:
    identity, scores = summary["identity"], summary["scores"]
    kept = [score for name, score in scores.items() if name != "privacy" and score is not None]
    return {
        **{key: summary["faces"][key] for key in ("detected", "paired", "covered", "unpaired", "unchanged")},
        **{key: summary["mapping"][key] for key in ("correctly_mapped", "incorrectly_mapped")},
        **{key: identity[key] for key in ("match_rate", "fixed_threshold_match_rate", "rank1", "parrot_rank1")},
        "collateral": summary["collateral"]["changed_share"],
        "distance": identity["distance"]["mean"],
        **{metric.key: summary[metric.section][metric.key]["mean"] for metric in (*METRICS, *VIDEO_METRICS)},
        **{f"{name}_score": score for name, score in scores.items()},
        "utility_score": round(float(np.mean(kept)), 1) if kept else None,
    }


def _faces_to_show(folder: Path) -> list[dict[str, str]]:
    with (folder / "bench" / "faces.csv").open(encoding="utf-8") as file:
        rows = [
            row for row in csv.DictReader(file) if row["state"] != "unmeasurable" and int(row["frame"]) < _GRID_FRAMES
        ]
    rows.sort(key=lambda row: float(row["x1"]) - float(row["x2"]))
    return evenly_spaced(rows[: max(len(rows) // 2, _GRID_FACES)], _GRID_FACES)


def _thumbnail(folder: Path, face: dict[str, str]) -> bytes | None:
    names = (folder / "out" / name for name in (face["file"], face["file"].removeprefix("'")))  # see runtime/tables.py
    path = next((path for name in names for path in (name, Path(f"{name}{FALLBACK_SUFFIX}")) if path.is_file()), None)
    if path is None:
        return None
    frame = next(islice((clip := open_clip(path)).frames(), int(face["frame"]), None))
    box = clip.framing.shown([float(face[key]) for key in ("x1", "y1", "x2", "y2")])
    crop = face_crop(frame.pixels, box, _THUMB_PX)
    return cv2.imencode(".jpg", crop[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 88])[1].tobytes()


def write_results(folder: Path, results: list[dict[str, Any]]) -> None:
    figures = [_figures(each["summary"]) if each["summary"] else {} for each in results]
    scores = [(own.get("privacy_score"), own.get("utility_score")) for own in figures]
    best = best_trade_offs(
        [None if privacy is None or utility is None else (privacy, utility) for privacy, utility in scores]
    )
    rows = [
        {
            "point": each["label"],
            **each["values"],
            **{key: each[key] for key in ("status", "reason", "requests", "folder")},
        }
        | own
        | {"best_trade_off": marked}
        for each, own, marked in zip(results, figures, best, strict=True)
    ]
    varied = dict.fromkeys(key for each in results for key in each["values"])
    write_csv(folder / "results.csv", list(dict.fromkeys(["point", *varied, *max(rows, key=len)])), rows)

    working = [folder / each["folder"] for each in results if each["summary"]]
    faces = _faces_to_show(working[0]) if working else []
    points = [
        each | {"row": row, "faces": [_thumbnail(folder / each["folder"], face) for face in faces if each["summary"]]}
        for each, row in zip(results, rows, strict=True)
    ]
    write_page(
        folder / "report.html",
        "sweep.html",
        points=points,
        metrics=[asdict(each) for each in (*METRICS, *VIDEO_METRICS)],
    )
