"""Many PLS1 fits at once. A selection needs thousands, on rows that differ only in which are left out."""

import numpy as np

from assayd.arrays import Matrix, Vector

_EXHAUSTED = 1e-20  # of a score's square: what is left of it once the rank has run out


def pls_batch(centred: Matrix, references: Vector, masks: Matrix, count: int) -> tuple[Matrix, Matrix]:
    """One fit for each row of `masks`, which holds 1 for the rows to fit on and 0 for the others.

    With residuals f, each component has the direction r = X'f and the scores t = Xr, made orthogonal to
    the earlier ones on the fitted rows. Centring f and t stands in for centring X anew for each fit.

    Returns, for 1 to `count` components, every row's prediction, (fits, count, rows), and the
    coefficients, (fits, count, channels). Past the rank they repeat.
    """
    shares = masks / masks.sum(axis=1, keepdims=True)
    level = (shares @ references)[:, None]
    residuals = (references - level) * masks
    scores = np.zeros((len(masks), count, len(centred)))
    directions = np.zeros((len(masks), count, centred.shape[1]))
    loadings = np.zeros((len(masks), count, 1))
    for at in range(count):
        direction = residuals @ centred
        score = direction @ centred.T
        score -= np.vecdot(shares, score)[:, None]
        fitted = score * masks
        floor = _EXHAUSTED * np.vecdot(fitted, fitted)
        overlap = fitted[:, None] @ scores[:, :at].mT
        score -= (overlap @ scores[:, :at])[:, 0]
        direction -= (overlap @ directions[:, :at])[:, 0]
        fitted = score * masks
        square = np.vecdot(fitted, fitted)
        scale = np.where(square > floor, square, np.inf)[:, None] ** -0.5
        scores[:, at], directions[:, at] = score * scale, direction * scale
        loadings[:, at] = loading = np.vecdot(residuals, fitted)[:, None] * scale
        residuals -= fitted * (loading * scale)
    running_sum = np.tri(count) * loadings.mT
    return level[:, None] + running_sum @ scores, running_sum @ directions
