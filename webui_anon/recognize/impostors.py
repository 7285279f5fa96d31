"""Impostor statistics: how far apart the default recognizer puts different people, by age group."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from webui_anon.core.arrays import Array
from webui_anon.core.faces import AGE_GROUPS, AgeGroup
from webui_anon.core.recognizer import distances
from webui_anon.runtime.shipped import load_arrays

SHARES = np.linspace(0, 1, 1001)
_COHORT = 1000


@dataclass(frozen=True)
class ImpostorStats:
    quantiles: Array
    """(groups, SHARES): the distances between different people of one age group."""
    means: Array
    spreads: Array
    """With ``means``, a Gaussian of each group's embeddings: ``mean + normal @ spread``."""

    def threshold(self, age_group: AgeGroup, share: float) -> float:
        """The distance that this share of pairs of strangers comes under."""
        return float(np.interp(share, SHARES, self.quantiles[AGE_GROUPS.index(age_group)]))

    @cached_property
    def _cohorts(self) -> Array:
        """Invented embeddings, so that no real person's need be shipped."""
        draws = np.random.default_rng(0).standard_normal((_COHORT, self.spreads.shape[1]), np.float32)
        return self.means[:, None] + draws @ self.spreads.astype(float)

    def threshold_for(self, embedding: Array, age_group: AgeGroup, share: float) -> float:
        """The distance from this one face that this share of strangers of its age group comes under."""
        return float(np.quantile(distances(embedding[None], self._cohorts[AGE_GROUPS.index(age_group)]), share))


@cache
def shipped_impostors() -> ImpostorStats:
    return ImpostorStats(**load_arrays("strangers"))
