"""Who can still be recognized: match rates, identification attacks, and the list of leaks."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar

import numpy as np

from webui_anon.core.arrays import Array
from webui_anon.core.faces import AgeGroup
from webui_anon.core.recognizer import Recognizer, distances
from webui_anon.evaluate.bench.calibration import FALSE_ACCEPTS, calibrate, calibration_group, stranger_pairs
from webui_anon.evaluate.bench.compare import Row
from webui_anon.evaluate.bench.intervals import estimate, interval, not_measured
from webui_anon.recognize.impostors import ImpostorStats

Key = TypeVar("Key", bound=Hashable)
_BINS = 40
_PROBES_AT_ONCE = 512
_TOO_FEW = "this recognizer has no shipped statistics, so it needs 30 people of an age group (70 for 0.1%)"
_NO_FOLDERS = "needs a folder per person, and two files of someone"


def grouped(rows: Iterable[Row], key: Callable[[Row], Key]) -> dict[Key, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return dict(groups)


def person_in_file(row: Row) -> tuple[str, int]:
    return row.file, row.original.face.person


def _sides(rows: list[Row]) -> tuple[Array, Array]:
    return np.array([row.original.embedding for row in rows]), np.array([row.embedding for row in rows])


def _by_age(rows: list[Row]) -> dict[AgeGroup, list[Row]]:
    """A person has one age group in a file, whatever single frames look like."""
    groups: dict[AgeGroup, list[Row]] = defaultdict(list)
    for own in grouped(rows, person_in_file).values():
        verdicts = [calibration_group(row.original.age_group) for row in own if row.original.age_group]
        groups[max(sorted(set(verdicts)), key=verdicts.count)] += own
    return groups


def _rate(name: str, outcomes: list[tuple[Row, bool]], why_not: str) -> dict[str, Any]:
    if not outcomes:
        return {name: None, f"{name}_note": f"not measured: {why_not}"}
    hits, units = [hit for _, hit in outcomes], [row.unit for row, _ in outcomes]
    return {name: float(np.mean(hits)), f"{name}_ci": interval(hits, units, is_share=True), f"{name}_n": len(hits)}


def match_rates(rows: list[Row], judge: Recognizer, shipped: ImpostorStats | None) -> dict[str, Any]:
    """Also sets each row's threshold. A destroyed face counts too, as read where the original was."""
    rows = [row for row in rows if row.distance is not None]
    outcomes: dict[float, list[tuple[Row, bool]]] = {share: [] for share in FALSE_ACCEPTS}
    groups, chance, fixed_chance = {}, [], []
    for group, members in _by_age(rows).items():
        (originals, outputs), units = _sides(members), [row.unit for row in members]
        found = calibrate(group, originals, units, shipped, by_cosine=judge.by_cosine)
        own = np.array([row.distance for row in members])
        for share, threshold in found.thresholds.items():
            outcomes[share] += [] if threshold is None else zip(members, (own < threshold).tolist(), strict=True)
        threshold = found.thresholds[FALSE_ACCEPTS[0]]
        for row in members:
            row.threshold = threshold
        if len(found.stranger_distances):
            fixed_chance.append((np.mean(found.stranger_distances < judge.fixed_threshold), len(members)))
        if threshold is not None and found.sources[FALSE_ACCEPTS[0]] == "data":
            others = stranger_pairs(outputs, originals, units, by_cosine=judge.by_cosine)
            chance.append((np.mean(others < threshold), len(members)))
        edges = np.linspace(0, 1.4 if judge.by_cosine else 1.2, _BINS + 1)
        groups[group] = {
            "faces": len(members),
            "people": found.people,
            **{f"threshold_at_{100 * share:g}_percent": found.thresholds[share] for share in FALSE_ACCEPTS},
            **{f"source_at_{100 * share:g}_percent": found.sources[share] for share in FALSE_ACCEPTS},
            "histogram": {
                "upper_edge": edges[-1],
                "outputs": np.histogram(own.clip(0, edges[-1]), edges)[0].tolist(),
                "strangers": np.histogram(found.stranger_distances.clip(0, edges[-1]), edges)[0].tolist(),
            },
        }

    def weighted(pairs: list[tuple[Any, int]]) -> float | None:
        return float(np.average([value for value, _ in pairs], weights=[n for _, n in pairs])) if pairs else None

    why_not = _TOO_FEW if rows else "no original face has a mesh"
    fixed = [(row, row.distance < judge.fixed_threshold) for row in rows if row.distance is not None]
    own_distances = [row.distance for row in rows if row.distance is not None]
    return {
        **_rate("match_rate", outcomes[0.01], why_not),
        "chance_rate": FALSE_ACCEPTS[0],
        "outputs_matching_others": weighted(chance),
        **_rate("match_rate_at_0_1_percent", outcomes[0.001], why_not),
        "fixed_threshold": judge.fixed_threshold,
        **_rate("fixed_threshold_match_rate", fixed, why_not),
        "fixed_threshold_chance_rate": weighted(fixed_chance),
        "distance": estimate(own_distances, [row.unit for row in rows]) if rows else not_measured(why_not),
        "calibration": groups,
    }


def identification(rows: list[Row], judge: Recognizer) -> dict[str, Any]:
    """Rank-1: the nearest of all *other* files shows the same person. A parrot's gallery is anonymized too."""
    files = list(grouped((row for row in rows if row.is_subject and row.distance is not None), person_in_file).values())
    subjects = [own[0] for own in files]
    people = np.unique([row.unit for row in subjects], return_inverse=True)[1]
    probes = np.flatnonzero(np.bincount(people)[people] > 1) if subjects else np.zeros(0, int)
    originals, outputs = (np.array([_sides(own)[side].mean(0) for own in files]) for side in (0, 1))

    def attack(name: str, probe_side: Array, gallery: Array) -> dict[str, Any]:
        outcomes: list[tuple[Row, bool]] = []
        for start in range(0, len(probes), _PROBES_AT_ONCE):
            chunk = probes[start : start + _PROBES_AT_ONCE]
            apart = distances(probe_side[chunk], gallery, by_cosine=judge.by_cosine)
            apart[np.arange(len(chunk)), chunk] = np.inf
            hits = (people[apart.argmin(1)] == people[chunk]).tolist()
            outcomes += zip((subjects[index] for index in chunk), hits, strict=True)
        return _rate(name, outcomes, _NO_FOLDERS)

    by_chance = (np.bincount(people)[people[probes]] - 1).mean() / (len(subjects) - 1) if len(probes) else None
    return {
        **attack("rank1_original", originals, originals),
        **attack("rank1", outputs, originals),
        **attack("parrot_rank1", outputs, outputs),
        "rank1_chance": by_chance,
        "people": len(set(people.tolist())),
    }


def _runs(frames: list[int]) -> list[list[int]]:
    """[1, 2, 3, 7] as [[1, 3], [7, 7]]."""
    return [[int(run[0]), int(run[-1])] for run in np.split(frames, np.flatnonzero(np.diff(frames) > 1) + 1)]


def leaks(rows: list[Row]) -> list[dict[str, Any]]:
    """One entry per person and file, worst first: unchanged faces, then by how far below the threshold."""

    def badness(row: Row) -> tuple[bool, float]:
        closeness = row.distance / row.threshold if row.distance is not None and row.threshold else 1
        return not row.unchanged, closeness

    entries = []
    for own in sorted(
        grouped((row for row in rows if row.leaks), person_in_file).values(), key=lambda own: min(map(badness, own))
    ):
        worst = min(own, key=badness)
        entries.append(
            {
                "file": worst.file,
                "person": worst.original.face.person,
                "kind": "unchanged" if worst.unchanged else "matches",
                "frame": worst.original.face.frame,
                "box": [round(float(value)) for value in worst.original.face.box],
                "distance": worst.distance,
                "threshold": worst.threshold,
                "faces": len(own),
                "unchanged_frames": _runs([r.original.face.frame for r in own if r.unchanged])
                if worst.unchanged
                else [],
                "frames": _runs([row.original.face.frame for row in own]),
            }
        )
    return entries
