"""Routes to the same weighted PLS fit for one query; which is quickest depends on the library's shape.

A route takes weights that sum to 1. One that squares the data or works in float32 checks its own
precision, and returns None when that has run out.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from assayd.arrays import Indices, Matrix, Vector
from assayd.blas import symmetric_product
from assayd.calibration.factors import Operator, pls_components
from assayd.calibration.models.library import Library

Groups = Sequence[tuple[slice, int]]  # the targets that are fitted together, and their component count
Floats = NDArray[Any]  # of either width

NOISE = 1e-26  # a squared covariance this far below the targets' variance is rounding noise
_CACHE_BYTES = 450_000  # a block of rows this large stays in a core's own cache between two passes
_SMALL_PRODUCT = 900_000  # multiplications; up to here OpenBLAS may multiply without copying its operands


class Query(NamedTuple):
    """A spectrum on the axes of a route's library.

    Where that has a tail, `outside` is the spectrum's own, and `along` its product with each row's.
    """

    scores: Vector
    outside: Floats = np.empty(0)
    along: Floats = np.empty(0)


class Components(NamedTuple):
    """Directions and target loadings. `gain` sums the reciprocals of the rows' variance along the former."""

    directions: Matrix
    loadings: Matrix
    gain: float


class Fit(NamedTuple):
    """The targets' weighted means and, for each group, what each component adds to them.

    Routes that serve a compressed library also give each group's `models`.
    """

    means: Vector
    terms: list[Matrix]
    models: Sequence[Components] = ()


class Route:
    """Fits on a library's rows, or on those numbered `rows`."""

    def __init__(self, library: Library, targets: Matrix) -> None:
        self.library, self._targets = library, targets

    def __call__(self, weights: Vector, query: Query, groups: Groups, rows: Indices | None) -> Fit | None:
        raise NotImplementedError


def _checked_fit(
    means: Vector, gradient: Matrix, metric: Operator, offset: Vector, groups: Groups, blur: Vector
) -> Fit | None:
    """The fit, unless a component's variance is below what `blur` allows along each axis."""
    terms, models = [], []
    for group, count in groups:
        directions, loadings, variances = pls_components(gradient[group], count, metric)
        squares = directions * directions / variances[:, None]
        lost = squares.dot(blur)
        if len(lost) < count or not lost[lost.argmax()] < 1:
            return None
        terms.append(directions.dot(offset)[:, None] * loadings)
        models.append(Components(directions, loadings, float(np.add.reduce(squares, axis=None))))
    return Fit(means, terms, models)


def _moments(scores: Floats, targets: Matrix, weights: Vector) -> tuple[Vector, Vector, Matrix, Operator]:
    """The targets' and the scores' weighted means, F'WE, and E'WE as two passes over the rows."""
    means = weights.dot(targets)
    weighted = (targets - means).T * weights
    cast = _cast(weights, scores)
    centre = cast.dot(scores).astype(np.float64)
    gradient = np.array([row.dot(scores) - row.sum() * centre for row in _cast(weighted, scores)])
    size = max(_CACHE_BYTES // scores[0].nbytes, 16)
    blocks = [(scores[at : at + size], cast[at : at + size]) for at in range(0, len(scores), size)]

    def metric(direction: Vector) -> Vector:
        offset, total, product = float(centre.dot(direction)), 0.0, np.zeros(len(direction))
        narrowed = direction.astype(scores.dtype, copy=False)
        for block, block_weights in blocks:
            along = block.dot(narrowed)
            along -= offset
            total += float(along.dot(block_weights))
            along *= block_weights
            product += along.dot(block)
        product -= total * centre
        return product

    return means, centre, gradient, metric


def _cast(weights: Vector, like: Floats) -> Floats:
    """Weights in another array's type. In float32, the addend keeps products from being slow subnormals."""
    return weights if like.dtype == np.float64 else (weights + 1e-20).astype(np.float32)


class SureRoute(Route):
    """Two passes over the rows per component. It serves any weights, and stops where the rank runs out."""

    def __call__(self, weights: Vector, query: Query, groups: Groups, rows: Indices | None) -> Fit:
        own = slice(None) if rows is None else rows
        scores, targets, place = self.library.scores[own], self._targets[own], query.scores
        if self.library.tail is not None:
            scores, place = np.hstack([scores, self.library.tail[own]]), np.hstack([place, query.outside])
        means, centre, gradient, metric = _moments(scores, targets, weights)
        variances = weights.dot((targets - means) ** 2)
        terms = []
        for group, count in groups:
            floor = NOISE * float(variances[group].sum())
            directions, loadings, _ = pls_components(gradient[group], count, metric, floor=floor)
            terms.append(directions.dot(place - centre)[:, None] * loadings)
        return Fit(means, terms)


class SingleRoute(Route):
    """The same passes in float32; for many rows on many axes."""

    def __init__(self, library: Library, targets: Matrix) -> None:
        super().__init__(library, targets)
        self._scores = library.scores.astype(np.float32)
        self._blur = 1e-5 * _mean_squares(library.scores)

    def __call__(self, weights: Vector, query: Query, groups: Groups, rows: Indices | None) -> Fit | None:
        own = slice(None) if rows is None else rows
        means, centre, gradient, metric = _moments(self._scores[own], self._targets[own], weights)
        return _checked_fit(means, gradient, metric, query.scores - centre, groups, self._blur)


def _mean_squares(scores: Matrix) -> Vector:
    squares: Vector = np.einsum("ij,ij->j", scores, scores) / len(scores)
    return squares


class CovarianceRoute(Route):
    """One pass that forms the weighted covariance; for few axes.

    On principal axes each entry's rounding error is in proportion to its own two axes, so small
    axes are not drowned by large ones.
    """

    def __init__(self, library: Library, targets: Matrix) -> None:
        super().__init__(library, targets)
        scores, compressed = library.scores, library.leftover is not None
        self._rank = rank = scores.shape[1]
        self._columns: Floats = np.empty(
            (rank + targets.shape[1], len(scores)), np.float32 if compressed else np.float64
        )
        self._columns[:rank], self._columns[rank:] = scores.T, targets.T
        self._variances = _mean_squares(scores)
        self._precision = 1e-4 if compressed else 1e-6
        self._size = max(_CACHE_BYTES // self._columns[:, 0].nbytes, 1024)

    def __call__(self, weights: Vector, query: Query, groups: Groups, rows: Indices | None) -> Fit | None:
        rank = self._rank
        columns = self._columns if rows is None else self._columns.take(rows, axis=1)
        centre, moments = self._covariance(columns, _cast(weights, columns))
        blur = self._precision * (moments.diagonal() + self._variances)
        return _checked_fit(
            centre[rank:], moments[rank:], moments[:rank].dot, query.scores - centre[:rank], groups, blur
        )

    def _covariance(self, columns: Floats, weights: Floats) -> tuple[Floats, Matrix]:
        """The weighted means of axes and targets, and the covariance of each with the axes."""
        centre, roots = columns.dot(weights), np.sqrt(weights)
        for at in range(0, len(weights), self._size):
            block = columns[:, at : at + self._size] - centre[:, None]
            block *= roots[at : at + self._size]
            if at == 0:
                moments = block.dot(block.T)[:, : self._rank].astype(np.float64)
            else:
                moments += block.dot(block.T)[:, : self._rank]
        return centre, moments


class BufferRoute(CovarianceRoute):
    """Centre and weigh the rows once, and apply their covariance unformed; for rows that fit the cache."""

    def __call__(self, weights: Vector, query: Query, groups: Groups, rows: Indices | None) -> Fit | None:
        rank, width = self._rank, self._columns.dtype
        columns = self._columns if rows is None else self._columns.take(rows, axis=1)
        cast = _cast(weights, columns)
        centre = columns.dot(cast)
        block = columns - centre[:, None]
        block *= np.sqrt(cast)
        scores = block[:rank]
        return _checked_fit(
            centre[rank:],
            np.array([scores.dot(row) for row in block[rank:]], np.float64),
            lambda direction: scores.dot(direction.astype(width).dot(scores)).astype(np.float64),
            query.scores - centre[:rank],
            groups,
            self._precision**1.5 * self._variances,
        )


class RefinedRoute(CovarianceRoute):
    """Fit on the leading axes, add the few directions of the tail that matter to this query, and fit again.

    Those are the query's own, and the tail's covariance with the residuals that each component was fitted
    to. That takes two passes over the tail, where the whole fit takes two a component. It uses all rows.
    """

    def __call__(self, weights: Vector, query: Query, groups: Groups, rows: Indices | None) -> Fit | None:
        rank, columns = self._rank, self._columns
        cast = _cast(weights, columns)
        centre, moments = self._covariance(columns, cast)
        covariance, gradient = moments[:rank], moments[rank:]
        mixtures = []  # of the columns, each giving some residuals
        for group, count in groups:
            directions, loadings, _ = pls_components(gradient[group].copy(), count, covariance.dot)
            for fitted in range(count):
                mixtures.append(np.eye(len(gradient), len(columns), rank)[group])
                mixtures[-1][:, :rank] = -loadings[:fitted].T.dot(directions[:fitted])
        residuals = np.vstack(mixtures).astype(np.float32).dot(columns)
        residuals -= residuals.dot(cast)[:, None]
        residuals *= cast
        added, place = self._tail_columns(query, residuals)

        means = added.dot(cast)
        added -= means[:, None]
        weighted = added * cast
        crossed = weighted.dot(columns.T).astype(np.float64) - weighted.sum(axis=1)[:, None] * centre
        count = len(added)
        whole = np.empty((rank + count, rank + count))
        whole[:rank, :rank], whole[rank:, rank:] = covariance, weighted.dot(added.T)
        whole[rank:, :rank], whole[:rank, rank:] = crossed[:, :rank], crossed[:, :rank].T
        blur = self._precision * whole.diagonal()
        blur[:rank] += self._precision * self._variances
        offset = np.concatenate([query.scores - centre[:rank], place - means])
        return _checked_fit(
            centre[rank:], np.hstack([gradient, crossed[:, rank:].T]), whole.dot, offset, groups, blur
        )

    def _tail_columns(self, query: Query, residuals: Floats) -> tuple[Floats, Vector]:
        """The rows' and the query's scores on orthonormal directions in the tail, the query's own first."""
        tail = self.library.tail
        assert tail is not None
        basis, triangle = np.linalg.qr(np.vstack([query.outside, residuals.dot(tail)], dtype=np.float64).T)
        first = query.along / float(triangle[0, 0] or 1)
        others = np.ascontiguousarray(basis[:, 1:], np.float32)
        size = max(_SMALL_PRODUCT // others.size, 32)
        scores = np.empty((len(tail), others.shape[1]), np.float32)
        for at in range(0, len(tail), size):
            np.dot(tail[at : at + size], others, scores[at : at + size])
        return np.vstack([first, scores.T]), triangle[:, 0]


class GramRoute(Route):
    """The dual form on stored inner products; for many axes and few rows. It uses all rows.

    The query rides along as one more row, of weight zero. The leading axes stay out of the stored
    products, whose rounding errors would otherwise drown the last components.
    """

    _LEADING = 12

    def __init__(self, library: Library, targets: Matrix) -> None:
        super().__init__(library.cut(self._LEADING, np.float64), targets)
        self._leading = self.library.scores.T.copy()
        rest = np.vstack([library.scores, np.zeros(len(library.axes))])[:, self._LEADING :]
        self._multiply = symmetric_product(rest @ rest.T)
        self._least_variance = 1e-6 * float(np.mean(rest[:, 0] ** 2))

    def __call__(self, weights: Vector, query: Query, groups: Groups, rows: Indices | None) -> Fit | None:
        leading, multiply = self._LEADING, self._multiply
        padded = np.zeros(len(weights) + 1)
        padded[:-1] = weights
        # EE'g = right' left g + products g. Of the two further rows, one centres and one serves the query.
        left, right = np.zeros((2, leading + 2, len(padded)))
        left[:leading, :-1], left[:leading, -1] = self._leading, query.scores
        left[:leading] -= left[:leading].dot(padded)[:, None]
        right[:leading] = left[:leading]
        left[-2], right[-2] = multiply(padded, left[-2]), -1
        left[-1, :-1], right[-1, -1] = query.along, 1

        def lift(gradient: Vector) -> Vector:
            return multiply(gradient, left.dot(gradient).dot(right))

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
        return Fit(means, terms)


def route_costs(
    rows: int, rank: int, channels: int, components: int, single: bool
) -> dict[type[Route], float]:
    """Measured microseconds for a fit by each route that suits; only their proportions matter."""
    size = rows * rank * (4 if single else 8)
    costs: dict[type[Route], float] = {
        CovarianceRoute: 3.3e-6 * size * (rank + 30) + 1.4e-4 * components * rank**2,
        SingleRoute if single else SureRoute: (components + 1) * (4.5e-5 * size + 7),
    }
    if size < 1.5 * _CACHE_BYTES:
        costs[BufferRoute] = (components + 3) * (2.5e-5 * size + 2)
    if not single and rank > 32 and rows <= 1.5 * rank:
        costs[GramRoute] = (components + 1) * (8e-5 * rows**2 + 4) + 2e-4 * rows * channels
    return costs
