"""Means with 95% confidence intervals. People or tracks are resampled, since their frames are not independent."""

from collections.abc import Sequence
from typing import Any

import numpy as np

_RESAMPLES = 1000
_Z = 1.96


def interval(values: Sequence[float], units: Sequence[str], *, is_share: bool = False) -> list[float] | None:
    """A percentile bootstrap of the mean. None for a single unit, which says nothing about others."""
    _, unit_of = np.unique(units, return_inverse=True)
    sums, counts = np.bincount(unit_of, values), np.bincount(unit_of)
    count = len(counts)
    if count < 2:
        return None
    if is_share and sums.sum() in (0, len(values)):
        # Every resample would agree, and claim certainty. Wilson's interval over the units does not.
        reach = _Z**2 / (count + _Z**2)
        return [0.0, reach] if sums.sum() == 0 else [1 - reach, 1.0]
    random = np.random.default_rng(0)
    means = [
        sums[picks].sum() / counts[picks].sum()
        for picks in (random.integers(0, count, count) for _ in range(_RESAMPLES))
    ]
    return np.quantile(means, [0.025, 0.975]).tolist()


def estimate(values: Sequence[float], units: Sequence[str], *, is_share: bool = False) -> dict[str, Any]:
    """The thesis's averaging: a plain mean over faces, which for a yes-or-no measure is a share."""
    spread = {} if is_share else {"std": float(np.std(values))}
    return {
        "mean": float(np.mean(values)),
        **spread,
        "ci": interval(values, units, is_share=is_share),
        "n": len(values),
    }


def not_measured(why: str) -> dict[str, Any]:
    return {"mean": None, "status": "not measured", "why": why}
