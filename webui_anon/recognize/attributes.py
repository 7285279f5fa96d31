"""Apparent age group and gender, read from an identity embedding by linear models."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from webui_anon.core.arrays import Array
from webui_anon.core.faces import AGE_GROUPS, GENDERS, AgeGroup, Gender
from webui_anon.runtime.shipped import load_arrays


@dataclass(frozen=True)
class Attributes:
    """Each classifier is (129, classes): weights, then a row of intercepts."""

    age_weights: Array
    gender_weights: Array
    year_weights: Array
    """(129,), to the square root of the age."""

    def __call__(self, embedding: Array) -> tuple[AgeGroup, Gender]:
        features = np.append(embedding, 1)
        return AGE_GROUPS[(features @ self.age_weights).argmax()], GENDERS[(features @ self.gender_weights).argmax()]

    def age_probabilities(self, embedding: Array) -> dict[AgeGroup, float]:
        odds = np.exp(np.append(embedding, 1) @ self.age_weights)
        return dict(zip(AGE_GROUPS, (odds / odds.sum()).tolist(), strict=True))

    def age_years(self, embedding: Array) -> float:
        return max(float(np.append(embedding, 1) @ self.year_weights), 0) ** 2


@cache
def shipped_attributes() -> Attributes:
    return Attributes(**load_arrays("attributes"))
