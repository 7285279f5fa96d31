"""Fit the age group and gender classifiers."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from webui_anon.core.arrays import Array
from webui_anon.core.faces import AGE_GROUPS, GENDERS
from webui_anon.fitting.donors import Donor
from webui_anon.recognize.attributes import Attributes

_RIDGE = 0.05


def _logistic(features: Array, classes: Array) -> Array:
    wanted = np.eye(classes.max() + 1)[classes]
    mean = features.mean(0)
    design = np.column_stack([features - mean, np.ones(len(features))])
    # Half-way to equal classes, so that the small child and teen groups are still predicted.
    weights = (wanted @ np.sqrt(wanted.mean() / wanted.mean(0)))[:, None]

    def loss(flat: Array) -> tuple[float, Array]:
        matrix = flat.reshape(design.shape[1], -1)
        logs = log_softmax(design @ matrix, axis=1)
        gradient = design.T @ (weights * (np.exp(logs) - wanted)) + 2 * _RIDGE * matrix
        return -(weights * wanted * logs).sum() + _RIDGE * (matrix**2).sum(), gradient.ravel()

    start = np.zeros(design.shape[1] * wanted.shape[1])
    matrix = minimize(loss, start, jac=True, method="L-BFGS-B").x.reshape(design.shape[1], -1)
    matrix[-1] -= mean @ matrix[:-1]
    return np.asarray(matrix, np.float32)


def fit_attributes(donors: list[Donor]) -> Attributes:
    embeddings = np.array([donor.embedding for donor in donors], float)
    design = np.column_stack([embeddings, np.ones(len(donors))])
    roots = np.sqrt([donor.age_years for donor in donors])
    years = np.linalg.solve(design.T @ design + _RIDGE * np.eye(design.shape[1]), design.T @ roots)
    return Attributes(
        _logistic(embeddings, np.array([AGE_GROUPS.index(donor.age_group) for donor in donors])),
        _logistic(embeddings, np.array([GENDERS.index(donor.gender) for donor in donors])),
        years.astype(np.float32),
    )
