"""Three routes to the same weighted PLS fit; which is quickest depends on the library's shape.

A route takes weights that sum to 1 and a query's scores. It returns the weighted means of the
targets and, for each group of targets, what each component adds to the prediction. The two quick
routes square the data, so they check their own precision and return None when it has run out.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assayd.arrays import Indices, Matrix, Vector
from assayd.calibration.factors import pls_components

Groups = Sequence[tuple[slice, int]]  # the targets that are fitted together, and their component count
Fit = tuple[Vector, list[Matrix]]

_CACHE_BYTES = 400_000  # a block of rows this large stays in a core's own cache between two passes
_NOISE = 1e-26  # a squared covariance this far below the targets' variance is rounding noise


class DirectRoute:
    """Two passes over the rows per component. It serves any shape and any weights."""

    def __init__(self, scores: Matrix, targets: Matrix) -> None:
        self._scores, self._targets = scores, targets

    def __call__(self, weights: Vector, query: Vector, groups: Groups, rows: Indices | None) -> Fit:
        scores = self._scores if rows is None else self._scores[rows]
        targets = self._targets if rows is None else self._targets[rows]
        means = weights.dot(targets)
        residuals = (targets - means).T
        weighted = residuals * weights
        moments = np.vstack([weights, weighted]).dot(scores)
        centre = moments[0]
        gradient = moments[1:] - weighted.sum(axis=1)[:, None] * centre
        size = max(_CACHE_BYTES // scores[0].nbytes, 16)
        blocks = [(scores[at : at + size], weights[at : at + size]) for at in range(0, len(scores), size)]

        def metric(direction: Vector) -> Vector:
            offset, total, product = centre.dot(direction), 0.0, np.zeros(len(direction))
            for block, block_weights in blocks:
                along = block.dot(direction)
                along -= offset
                total += along.dot(block_weights)
                along *= block_weights
                product += along.dot(block)
            product -= total * centre
            return product

        terms = []
        for group, count in groups:
            floor = _NOISE * float(np.vdot(weighted[group], residuals[group]))
            directions, loadings, _ = pls_components(gradient[group], count, metric, floor=floor)
            terms.append(directions.dot(query - centre)[:, None] * loadings)
        return means, terms


class CovarianceRoute:
    """One pass that forms the weighted covariance; for few axes. A compressed library uses float32.

    On principal axes each entry's rounding error is in proportion to its own two axes, so small
    axes are not drowned by large ones.
    """

    def __init__(self, scores: Matrix, targets: Matrix, compressed: bool) -> None:
        self._rank = scores.shape[1]
        self._columns: NDArray[Any] = np.empty(
            (self._rank + targets.shape[1], len(scores)), np.float32 if compressed else np.float64
        )
        self._columns[: self._rank], self._columns[self._rank :] = scores.T, targets.T
        self._variances = np.einsum("ij,ij->j", scores, scores) / len(scores)
        self._cancellation = 1e4 if compressed else 1e6
        self._size = max(_CACHE_BYTES // self._columns[:, 0].nbytes, 1024)

    def __call__(self, weights: Vector, query: Vector, groups: Groups, rows: Indices | None) -> Fit | None:
        rank, size = self._rank, self._size
        columns = self._columns if rows is None else self._columns.take(rows, axis=1)
        # The addend keeps products clear of subnormal numbers, which are slow.
        cast = (weights + 1e-24).astype(columns.dtype, copy=False)
        centre, roots = columns.dot(cast), np.sqrt(cast)
        for at in range(0, len(cast), size):
            block = columns[:, at : at + size] - centre[:, None]
            block *= roots[at : at + size]
            if at == 0:
                moments = block.dot(block.T)[:, :rank].astype(np.float64)
            else:
                moments += block.dot(block.T)[:, :rank]
        covariance, gradient = moments[:rank], moments[rank:]
        sizes, offset = covariance.diagonal() + self._variances, query - centre[:rank]
        terms = []
        for group, count in groups:
            directions, loadings, variances = pls_components(gradient[group], count, covariance.dot)
            lost = (directions * directions).dot(sizes) / variances
            if len(lost) < count or not lost[lost.argmax()] < self._cancellation:
                return None
            terms.append(directions.dot(offset)[:, None] * loadings)
        return centre[rank:], terms


class GramRoute:
    """The dual form on stored inner products; for many axes and few rows.

    The query rides along as one more row, of weight zero. The leading axes stay out of the stored
    products, whose rounding errors would otherwise drown the last components.
    """

    _LEADING = 12

    def __init__(self, scores: Matrix, targets: Matrix) -> None:
        from scipy.linalg.blas import dsymv

        self._multiply = dsymv  # reads half of what a general product reads
        self._scores, self._targets = scores, targets
        self._leading = scores[:, : self._LEADING].T.copy()
        rest = np.vstack([scores, np.zeros(scores.shape[1])])[:, self._LEADING :]
        self._products = (rest @ rest.T).T  # BLAS wants column order
        self._least_variance = 1e-6 * float(np.mean(rest[:, 0] ** 2))

    def __call__(self, weights: Vector, query: Vector, groups: Groups, rows: Indices | None) -> Fit | None:
        count_leading, products, multiply = self._LEADING, self._products, self._multiply
        padded = np.append(weights, 0.0)
        # EE'g = right' left g + products g. Of the two further rows, one centres and one serves the query.
        left, right = np.zeros((2, count_leading + 2, len(padded)))
        left[:count_leading, :-1], left[:count_leading, -1] = self._leading, query[:count_leading]
        left[:count_leading] -= left[:count_leading].dot(padded)[:, None]
        right[:count_leading] = left[:count_leading]
        left[-2], right[-2] = multiply(1.0, products, padded), -1
        left[-1, :-1], right[-1, -1] = self._scores[:, count_leading:] @ query[count_leading:], 1

        def lift(gradient: Vector) -> Vector:
            return multiply(1.0, products, gradient, 1.0, left.dot(gradient).dot(right), overwrite_y=1)

        means = weights.dot(self._targets)
        gradient = np.zeros((len(means), len(padded)))
        gradient[:, :-1] = (self._targets - means).T * weights
        terms = []
        for group, count in groups:
            scores, loadings, _ = pls_components(gradient[group], count, padded.__mul__, lift)
            # A loading is the reciprocal of the spectra's weighted variance along its component.
            if len(scores) < count or not np.abs(loadings).max() * self._least_variance < 1:
                return None
            terms.append(scores[:, -1:] * loadings)
        return means, terms


def quick_route(
    scores: Matrix, targets: Matrix, rows: int, components: int, compressed: bool
) -> CovarianceRoute | GramRoute | None:
    """The quickest route for a fit on `rows` of the library's rows; None for the direct one.

    The costs are measured microseconds; only their proportions matter.
    """
    rank = scores.shape[1]
    direct = components * (1.5e-4 * rows * rank + 4)
    covariance = (1.2e-5 if compressed else 2.6e-5) * rows * rank * (rank + 20)
    gram = components * (6e-5 * rows**2 + 5) + 40 if rows == len(scores) and rank > 32 else np.inf
    if covariance <= min(direct, gram):
        return CovarianceRoute(scores, targets, compressed)
    return GramRoute(scores, targets) if gram < direct else None
