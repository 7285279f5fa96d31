"""Fit the statistics of strangers. FairFace shows each person once, so any two of its pictures are strangers."""

import numpy as np

from webui_anon.core.faces import AGE_GROUPS
from webui_anon.core.recognizer import distances
from webui_anon.fitting.donors import Donor
from webui_anon.fitting.shape import signed
from webui_anon.recognize.attributes import Attributes
from webui_anon.recognize.impostors import SHARES, ImpostorStats


def fit_impostors(donors: list[Donor], attributes: Attributes) -> ImpostorStats:
    """Grouped by the classifier's verdict, not the label, since that is how the statistics are looked up."""
    quantiles, means, spreads = [], [], []
    for group in AGE_GROUPS:
        members = np.array([donor.embedding for donor in donors if attributes(donor.embedding)[0] == group], float)
        quantiles.append(np.quantile(distances(members, members)[np.triu_indices(len(members), 1)], SHARES))
        means.append(members.mean(0))
        variances, axes = np.linalg.eigh(np.cov(members.T))
        spreads.append(np.sqrt(variances.clip(0))[:, None] * signed(axes.T))
    return ImpostorStats(np.array(quantiles, np.float32), np.array(means, np.float32), np.array(spreads, np.float16))
