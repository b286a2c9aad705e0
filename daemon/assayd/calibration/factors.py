"""The two decompositions that the models rest on: partial least squares and principal axes."""

from collections.abc import Callable

import numpy as np

from assayd.arrays import Matrix, Vector

Operator = Callable[[Vector], Vector]


def pls_components(
    gradient: Matrix, count: int, metric: Operator, lift: Operator | None = None, floor: float = 0.0
) -> tuple[Matrix, Matrix, Vector]:
    """Up to `count` PLS components of centred spectra E, targets F and weights W, without deflating E.

    Primal form: `gradient` is F'WE, `metric(r)` is E'WEr, and each direction r gives the scores Er.
    Dual form: `gradient` is F'W, `lift(g)` is EE'g, `metric(t)` is Wt, and the directions are the scores.
    `gradient` has a row per target and is used up; several rows give PLS2. It stops early when the
    squared covariance that is left falls to `floor`.

    Returns directions (components, size), target loadings (components, targets) and each t'Wt.
    """
    directions = np.zeros((count, gradient.shape[1]))
    duals = np.zeros((count, gradient.shape[1]))  # metric(direction) / t'Wt
    single = len(gradient) == 1
    first = gradient[0]
    loadings, variances = [], []
    for direction, dual in zip(directions, duals, strict=True):
        if single:
            raw = first if lift is None else lift(first)
        else:
            lifted = gradient if lift is None else np.array([lift(row) for row in gradient])
            raw = np.linalg.eigh(gradient.dot(lifted.T))[1][:, -1].dot(lifted)
        np.subtract(raw, duals.dot(raw).dot(directions), direction)
        weighted = metric(direction)
        variance = direction.dot(weighted)
        covariance = (first if single else gradient).dot(direction)
        if not (variance > 0 and (covariance if single else np.linalg.norm(covariance)) > floor):
            break
        np.divide(weighted, variance, dual)
        if single:
            first -= covariance * dual
        else:
            gradient -= covariance[:, None] * dual
        loadings.append(covariance / variance)
        variances.append(variance)
    found = len(variances)
    return directions[:found], np.array(loadings).reshape(found, len(gradient)), np.array(variances)


def principal_axes(centred: Matrix, count: int | None = None) -> tuple[Matrix, Vector]:
    """Orthonormal axes (as rows) that span the spectra, and the mean square along each, largest first.

    Asking for the first `count` only is several times quicker for a wide matrix.
    """
    rows, channels = centred.shape
    if rows > channels:
        squares, columns = np.linalg.eigh(centred.T @ centred)
        return columns.T[::-1][:count].copy(), squares[::-1][:count].clip(min=0) / rows
    if count is not None and count < rows:
        squares, columns = (part[..., ::-1][..., :count] for part in np.linalg.eigh(centred @ centred.T))
        if squares[-1] > 1e-11 * squares[0]:  # smaller ones are lost in the squaring
            return np.linalg.qr(centred.T @ columns)[0].T.copy(), squares / rows
    columns, lengths, _ = np.linalg.svd(centred.T, full_matrices=False)
    rank = min(max(int(np.count_nonzero(lengths > 1e-13 * lengths[0])), 1), count or rows)
    return columns.T[:rank].copy(), lengths[:rank] ** 2 / rows
