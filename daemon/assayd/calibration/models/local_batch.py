"""Weighted PLS1 for many queries at once, where matrix products take the place of many passes."""

import numpy as np

from assayd.arrays import Matrix, Vector
from assayd.calibration.models.local_fit import NOISE


def fit_together(
    scores: Matrix, target: Vector, weights: Matrix, queries: Matrix, count: int
) -> tuple[Vector, Matrix]:
    """A fit for each row of `weights` and `queries`: the means, and the terms (queries, components)."""
    means, centres = weights @ target, weights @ scores
    residuals = target - means[:, None]
    weighted = weights * residuals
    floors = NOISE * np.vecdot(weighted, residuals)
    gradients = weighted @ scores - weighted.sum(axis=1)[:, None] * centres
    offsets = queries - centres
    directions, duals = np.zeros((2, len(queries), count, scores.shape[1]))
    terms = np.zeros((len(queries), count))
    going = np.ones(len(queries), bool)
    for at in range(count):
        overlaps = np.vecdot(duals[:, :at], gradients[:, None])
        direction = gradients - (overlaps[:, None] @ directions[:, :at])[:, 0]
        along = np.matmul(direction, scores.T, out=weighted)
        along -= np.vecdot(centres, direction)[:, None]
        along *= weights
        products = along @ scores - along.sum(axis=1)[:, None] * centres
        variances, covariances = np.vecdot(direction, products), np.vecdot(direction, gradients)
        going &= (variances > 0) & (covariances > floors)
        reciprocals = np.divide(1, variances, out=np.zeros(len(queries)), where=going)
        directions[:, at], duals[:, at] = direction, products * reciprocals[:, None]
        gradients -= covariances[:, None] * duals[:, at]
        terms[:, at] = covariances * reciprocals * np.vecdot(direction, offsets)
    return means, terms
