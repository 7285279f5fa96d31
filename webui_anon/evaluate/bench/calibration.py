"""Thresholds at which a known share of strangers is accepted, for each age group.

They come from the strangers within the data when there are enough, and from shipped statistics otherwise.
"""

from dataclasses import dataclass

import numpy as np

from webui_anon.core.arrays import Array, evenly_spaced
from webui_anon.core.faces import AgeGroup
from webui_anon.core.recognizer import distances
from webui_anon.recognize.impostors import ImpostorStats

FALSE_ACCEPTS = (0.01, 0.001)
_FEWEST_PEOPLE = {0.01: 30, 0.001: 70}  # 435 and 2,415 pairs: a few accepted pairs at each rate
_MOST_FACES = 1500
_SUSPECT = 0.05
"""If the data's threshold is lower than the shipped one by this much, its "strangers" probably include one person many
times. The shipped one is then used."""


def calibration_group(age_group: AgeGroup) -> AgeGroup:
    """Adults of all ages are about equally far apart, and pooling them gives more pairs."""
    return "adult" if age_group == "senior" else age_group


@dataclass(frozen=True)
class GroupCalibration:
    people: int
    thresholds: dict[float, float | None]
    sources: dict[float, str]
    stranger_distances: Array
    """A sample from the source of the 1% threshold. Empty if there is none."""


def stranger_pairs(a: Array, b: Array, units: list[str], *, by_cosine: bool) -> Array:
    """Distances from each of ``a`` to each of ``b`` that is of another unit, from an even sample of both."""
    keep = evenly_spaced(range(len(a)), _MOST_FACES)
    codes = np.unique(units, return_inverse=True)[1][keep]
    return distances(a[keep], b[keep], by_cosine=by_cosine)[codes[:, None] != codes]


def calibrate(
    group: AgeGroup, embeddings: Array, units: list[str], shipped: ImpostorStats | None, *, by_cosine: bool
) -> GroupCalibration:
    """``shipped`` is None for a recognizer that it does not describe."""
    people = len(set(units))
    within = stranger_pairs(embeddings, embeddings, units, by_cosine=by_cosine)
    thresholds: dict[float, float | None] = {}
    sources = {}
    for share in FALSE_ACCEPTS:
        known = shipped.threshold(group, share) if shipped else None
        own = float(np.quantile(within, share)) if people >= _FEWEST_PEOPLE[share] else None
        if own is not None and (known is None or own > known - _SUSPECT):
            thresholds[share], sources[share] = own, "data"
        else:
            thresholds[share], sources[share] = known, "shipped" if shipped else "too few people"
    if sources[FALSE_ACCEPTS[0]] != "data":
        within = np.array([shipped.threshold(group, share) for share in np.arange(0.5, 1000) / 1000] if shipped else [])
    return GroupCalibration(people, thresholds, sources, within)
