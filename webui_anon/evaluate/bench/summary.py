"""From rows to the figures of ``summary.json``."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from webui_anon.core.arrays import Array
from webui_anon.core.faces import AGE_GROUPS
from webui_anon.core.geometry import extent, longer_side
from webui_anon.core.landmarks import Landmarks, Part
from webui_anon.core.recognizer import Recognizer
from webui_anon.evaluate.bench import thesis
from webui_anon.evaluate.bench.compare import Row
from webui_anon.evaluate.bench.intervals import estimate, not_measured
from webui_anon.evaluate.bench.metrics import METRICS, VIDEO_METRICS, compare_faces
from webui_anon.evaluate.bench.privacy import grouped, identification, leaks, match_rates, person_in_file
from webui_anon.evaluate.bench.scores import scores
from webui_anon.recognize.impostors import ImpostorStats

_FEWEST_FRAMES = 5
_RANDOM_PAIRS = 500
_TIMELINE_POINTS = 300
_SIZES = {40: "under 40 px", 80: "40-79 px", 160: "80-159 px", np.inf: "160 px or more"}
_TURNS = {15: "frontal (under 15°)", 35: "turned (15-35°)", np.inf: "near profile (over 35°)"}


def counts(rows: list[Row]) -> dict[str, Any]:
    states = Counter(row.state for row in rows)
    measurable = len(rows) - states["unmeasurable"]
    return {
        "detected": len(rows),
        **{state: states[state] for state in ("paired", "covered", "unpaired", "unmeasurable")},
        "destroyed_share": (states["covered"] + states["unpaired"]) / measurable if measurable else None,
        "unchanged": sum(row.unchanged for row in rows),
        "leaking": sum(row.leaks for row in rows),
    }


def _sections(values: list[dict[str, float]], units: list[str], metrics: Any) -> dict[str, dict[str, Any]]:
    sections: dict[str, dict[str, Any]] = {}
    for metric in metrics:
        pairs = [(each[metric.key], unit) for each, unit in zip(values, units, strict=True) if metric.key in each]
        figure = estimate(*zip(*pairs, strict=True), is_share=metric.is_share) if pairs else not_measured(metric.absent)
        sections.setdefault(metric.section, {})[metric.key] = figure
    return sections


def _tracked_points(mesh: Landmarks) -> Array:
    """The thesis's 98 if SPIGA gave them; else the classic 68, since the dense mesh is mostly cheek."""
    return (mesh[Part.SIXTY_EIGHT] if mesh.named is mesh else mesh.named.skin)[:, :2]


def _over_time(rows: list[Row]) -> dict[str, float]:
    """The thesis's video statistics of one person, over the frames in which they are paired."""
    pairs = [(row.original, row.anonymized) for row in rows if row.state == "paired" and row.anonymized]
    if len(pairs) < _FEWEST_FRAMES:
        return {}
    values, points = {}, []
    for side, readings in zip(("original", "anonymized"), zip(*pairs, strict=True), strict=True):
        values[f"identity_variance_{side}"] = thesis.identity_variance(np.array([each.embedding for each in readings]))
        points.append(np.array([_tracked_points(each.face.landmarks) for each in readings]))
    correlation = thesis.landmark_correlation(*points)
    return values if correlation is None else values | {"landmark_correlation": correlation}


def _timeline(rows: list[Row]) -> list[dict[str, Any]]:
    """The worst value of each stretch of frames, so that one bare frame in an hour still shows."""
    step = -(-len(rows) // _TIMELINE_POINTS)
    stretches = (rows[start : start + step] for start in range(0, len(rows), step))
    worst = (
        min(own, key=lambda row: (not row.unchanged, np.inf if row.distance is None else row.distance))
        for own in stretches
    )
    return [
        {"frame": row.original.face.frame, "distance": row.distance, "state": row.state, "leaks": row.leaks}
        for row in worst
    ]


def _baseline(rows: list[Row], judge: Recognizer) -> dict[str, Any]:
    """The same statistics between the originals of random different people (thesis 5.1.1)."""
    people = list(grouped((row for row in rows if row.distance is not None), lambda row: row.unit).values())
    random, values, units = np.random.default_rng(0), [], []
    for _ in range(min(_RANDOM_PAIRS, len(people) * (len(people) - 1))):
        a, b = (people[index][random.integers(len(people[index]))] for index in random.choice(len(people), 2, False))
        values.append(
            compare_faces(a.original, b.original, by_cosine=judge.by_cosine, fixed_threshold=judge.fixed_threshold)
        )
        units.append(a.unit)
    if not values:
        return not_measured("needs two people")
    return _sections(values, units, [metric for metric in METRICS if metric.key in values[0]])


def _breakdown(rows: list[Row], names: list[str], key: Callable[[Row], str | None]) -> list[dict[str, Any]]:
    groups, table = grouped(rows, key), []
    for name in (name for name in names if name in groups):
        own = groups[name]
        judged = [row for row in own if row.matches is not None]
        matches = [float(bool(row.matches)) for row in judged]
        entry: dict[str, Any] = {"group": name, "faces": counts(own)}
        entry["match_rate"] = (
            estimate(matches, [row.unit for row in judged], is_share=True) if judged else not_measured("no mesh")
        )
        for metric in ("pose_error_deg", "eye_openness_error", "mouth_openness_error", "gaze_error", "seam"):
            known = [row.values[metric] for row in own if metric in row.values]
            entry[metric] = float(np.mean(known)) if known else None
        table.append(entry)
    return table


def _band(value: float, bands: dict[Any, str]) -> str:
    return next(name for limit, name in bands.items() if value < limit)


def _turn(row: Row) -> str | None:
    mesh = row.original.face.landmarks
    return _band(abs(mesh.pose.yaw), _TURNS) if mesh else None


def summarize(
    rows: list[Row], collateral: dict[str, Any], judge: Recognizer, shipped: ImpostorStats | None
) -> dict[str, Any]:
    identity = match_rates(rows, judge, shipped) | identification(rows, judge)
    summary: dict[str, Any] = {"leaks": leaks(rows), "faces": counts(rows), "collateral": collateral}
    summary |= _sections([row.values for row in rows], [row.unit for row in rows], METRICS)
    summary["identity"] = identity | summary["identity"]

    people = [own for own in grouped(rows, person_in_file).values() if len(own) > 1]
    over_time = [_over_time(own) for own in people]
    summary["temporal"] |= _sections(over_time, [own[0].unit for own in people], VIDEO_METRICS)["temporal"]
    summary["people_in_video"] = [
        {"file": own[0].file, "person": own[0].original.face.person, "faces": counts(own), **values}
        | {"threshold": max((row.threshold or 0) for row in own) or None, "timeline": _timeline(own)}
        for own, values in zip(people, over_time, strict=True)
    ]
    correct = sum(row.anonymized is not None for row in rows)
    boxes = np.mean([extent(row.original.face.box) for row in rows], 0).tolist() if rows else None
    summary["mapping"] = {
        "correctly_mapped": correct,
        "incorrectly_mapped": len(rows) - correct,
        "mean_box_size": boxes,
    }
    summary["random_pairs"] = _baseline(rows, judge)
    summary["breakdowns"] = {
        "face_size": _breakdown(
            rows, list(_SIZES.values()), lambda row: _band(longer_side(row.original.face.box), _SIZES)
        ),
        "pose": _breakdown(rows, list(_TURNS.values()), _turn),
        "age_group": _breakdown(rows, list(AGE_GROUPS), lambda row: row.original.age_group),
    }
    return {"scores": scores(summary)} | summary
