"""When two embeddings of the default recognizer show the same person.

There is one rule: they do if their distance is under a limit. The limit depends on what a mistake would cost, so each
use has its own, and all of them are listed here.
"""

import math
from dataclasses import dataclass

import numpy as np

from webui_anon.core.arrays import Array
from webui_anon.core.recognizer import distances
from webui_anon.recognize.attributes import shipped_attributes
from webui_anon.recognize.impostors import shipped_impostors


@dataclass(frozen=True)
class SamePerson:
    """The limit is the lowest of those that are given."""

    pair_share: float | None = None
    """The false accept rate among pairs of strangers of the reference's age group. Infants are closer than adults."""
    own_share: float | None = None
    """The false accept rate among strangers of that age group who are compared with this very face."""
    distance: float = math.inf

    def limit(self, reference: Array) -> float:
        impostors, age_group, limits = shipped_impostors(), shipped_attributes()(reference)[0], [self.distance]
        if self.pair_share is not None:
            limits.append(impostors.threshold(age_group, self.pair_share))
        if self.own_share is not None:
            limits.append(impostors.threshold_for(reference, age_group, self.own_share))
        return min(limits)

    def matches(self, reference: Array, others: Array) -> Array:
        """For each of (N, D) embeddings, whether it shows the person of ``reference``."""
        return np.asarray(distances(reference[None], others)[0] < self.limit(reference))


WITHIN_CLIP = SamePerson(pair_share=0.002)
"""Re-identifies a track in one clip. Cautious, since a mistake gives two people one surrogate."""
ACROSS_FILES = SamePerson(distance=0.6)
"""Finds a folder's subject. Wide, since a child changes over a study: it tells a child from a parent, but not from
another child."""
FOR_COUNTING = SamePerson(distance=0.55)
"""Counts the people behind a mean face."""
LEAK = SamePerson(pair_share=0.01, own_share=0.01)
"""When ``verify`` reports that an output still shows the real person."""
STRICT, LENIENT = SamePerson(own_share=0.2), SamePerson(own_share=0.02)
"""The two standards of the identity check: a result must not match the real face.

Surrogates are cheap, so they are held to the first. WebUI results, and faces for which no draw meets the first, are
held to the second. Chosen with tests/benchmarks/surrogates.py.
"""
