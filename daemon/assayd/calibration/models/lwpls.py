"""Locally weighted PLS (Kim, Kano et al. 2011): a weighted PLS model fitted anew for each spectrum."""

import math
from functools import cached_property
from typing import Self

import numpy as np
from msgspec.structs import replace

from assayd.arrays import Indices, Matrix, Vector
from assayd.calibration.models.base import Model, Predictor
from assayd.calibration.models.library import Library
from assayd.calibration.models.local_batch import fit_together
from assayd.calibration.models.local_fit import (
    Fit,
    GramRoute,
    Query,
    RefinedRoute,
    Route,
    SureRoute,
    route_costs,
)

_FEWEST_TOGETHER = 12
_MOST_TOGETHER = 64


class Lwpls(Model, frozen=True, tag="lwpls"):
    """Row i weighs `exp(-(d_i - min d) / (phi * sd(d)))`, times its `priors` entry if there are any.

    Distances are Euclidean, between the spectra or else between their `positions`, which are
    `(spectra - library.mean) @ projection`. With `neighbors`, only that many nearest rows count, also
    for sd(d). Each target's prediction is the mean over the component counts in its (first, last)
    pair. `joint` fits all targets in one PLS2 model. A fit whose doubt (see `LocalModel._doubt`)
    reaches `refine` is made again with the library's tail.
    """

    library: Library
    references: Matrix
    components: tuple[tuple[int, int], ...]
    phi: float
    neighbors: int | None = None
    projection: Matrix | None = None
    positions: Matrix | None = None
    priors: Vector | None = None
    joint: bool = False
    refine: float | None = None

    def bind(self) -> Predictor:
        return LocalModel(self).prepared().predict

    def merged(self, other: Model) -> Self | None:
        if not isinstance(other, Lwpls) or (self.phi, self.neighbors) != (other.phi, other.neighbors):
            return None
        if any(m.joint or m.projection is not None or m.priors is not None for m in (self, other)):
            return None
        if self.refine is not None or other.refine is not None:  # each was checked on its own axes
            return None
        libraries = self.library, other.library
        return replace(
            self,
            library=max(libraries, key=lambda library: (library.leftover is None, len(library.axes))),
            references=np.hstack([self.references, other.references]),
            components=self.components + other.components,
        )


class LocalModel:
    """An LWPLS model made ready to predict. One call leaves nothing behind for the next."""

    def __init__(self, model: Lwpls) -> None:
        self._model, library = model, model.library
        rows = len(library.scores)
        self._neighbors = min(model.neighbors or rows, rows)
        self._level = model.references.mean(axis=0)
        self._spread = model.references.std(axis=0) + np.finfo(float).tiny
        if model.joint:  # PLS2 depends on the targets' relative sizes
            self._spread[:] = self._spread.max()
        self._targets = (model.references - self._level) / self._spread

        most = max(min(self._neighbors - 1, len(library.axes)), 1)
        counts = [min(last, most) for _, last in model.components]
        self._groups = [(slice(at, at + 1), count) for at, count in enumerate(counts)]
        if model.joint:
            self._groups = [(slice(0, len(counts)), max(counts))]
        # In a mean over component counts, a component weighs as the share of the counts that include it.
        number = np.arange(1, max(last for _, last in model.components) + 1)[:, None]
        first, last = np.array(model.components).T
        self._shares = ((last + 1 - number) / (last + 1 - first)).clip(0, 1)

        points = library.scores if model.positions is None else model.positions
        self._lengths = np.vecdot(points, points)
        if model.positions is None and library.leftover is not None:
            self._lengths += library.leftover
        self._dense = not model.joint and library.tail is None and 5 * self._neighbors >= rows

    @cached_property
    def _routes(self) -> list[Route]:
        """Each is tried only where the one before has failed."""
        library, components = self._model.library, sum(count for _, count in self._groups)
        whole = self._neighbors == len(library.scores)
        rank, channels = library.axes.shape
        costs = route_costs(self._neighbors, rank, channels, components, library.leftover is not None)
        if not whole:
            costs.pop(GramRoute, None)
        routes = [min(costs, key=costs.__getitem__)(replace(library, tail=None), self._targets)]
        if self._model.refine is not None and library.tail is not None and whole:
            routes.append(RefinedRoute(library, self._targets))
        return [*routes, SureRoute(library, self._targets)]

    def prepared(self) -> Self:
        """This model with the set-up done that the first spectrum would otherwise wait for."""
        _ = self._routes
        return self

    def predict(self, spectra: Matrix) -> Matrix:
        """Predictions, (rows, targets)."""
        # Float32 rounding differs by route, and a result must not depend on the spectra that came with it.
        means, terms, _ = self._fit(spectra, self._model.library.leftover is None)
        return self._averaged(means, terms)

    def rough(self, spectra: Matrix) -> tuple[Matrix, Vector]:
        """A compressed library's predictions, and for each its doubt."""
        means, terms, doubts = self._fit(spectra, False)
        return self._averaged(means, terms), doubts

    def _averaged(self, means: Matrix, terms: Matrix) -> Matrix:
        scaled = means + np.add.reduce(terms * self._shares, axis=1)
        predictions: Matrix = scaled * self._spread + self._level
        return predictions

    def path(self, spectra: Matrix) -> Matrix:
        """Predictions with 1, 2, ... components up to the last count, (rows, components, targets)."""
        means, terms, _ = self._fit(spectra, True)
        predictions: Matrix = (means[:, None] + terms.cumsum(axis=1)) * self._spread + self._level
        return predictions

    def _fit(self, spectra: Matrix, together: bool) -> tuple[Matrix, Matrix, Vector]:
        """The weighted means, what each component adds to them, and the doubts."""
        library = self._model.library
        centred = (spectra - library.mean) / library.scale
        means = np.empty((len(spectra), len(self._level)))
        terms = np.zeros((len(spectra), *self._shares.shape))
        doubts = np.zeros(len(spectra))
        if together and self._dense and len(spectra) >= _FEWEST_TOGETHER:
            for rows in np.array_split(np.arange(len(spectra)), -(-len(spectra) // _MOST_TOGETHER)):
                queries = centred[rows] @ library.axes.T
                weights = self._weigh_each(centred[rows], queries)
                for at, (_, count) in enumerate(self._groups):
                    means[rows, at], terms[rows, :count, at] = fit_together(
                        library.scores, self._targets[:, at], weights, queries, count
                    )
            return means, terms, doubts
        for at, spectrum in enumerate(centred):
            (means[at], found, _), doubts[at] = self._fit_one(spectrum)
            for (group, _), group_terms in zip(self._groups, found, strict=True):
                terms[at, : len(group_terms), group] = group_terms
        return means, terms, doubts

    def _fit_one(self, centred: Vector) -> tuple[Fit, float]:
        for route in self._routes:
            library = route.library
            query = Query(library.axes.dot(centred))
            if library.tail is not None:
                outside = (centred - query.scores.dot(library.axes)).astype(library.tail.dtype, copy=False)
                query = Query(query.scores, outside, library.tail.dot(outside))
            weights, rows = self._weigh(self._squared_distances(centred, query, library))
            if not math.isfinite(weights[0]):
                break
            if (fit := route(weights, query, self._groups, rows)) is None:
                continue
            if self._model.refine is None or route is not self._routes[0]:
                return fit, 0.0
            outside_length = abs(centred.dot(centred) - query.scores.dot(query.scores))
            if (doubt := self._doubt(fit, weights, rows, outside_length)) < self._model.refine:
                return fit, doubt
        return Fit(np.full(len(self._level), np.nan), [np.zeros((0, 1))] * len(self._groups)), 0.0

    def _doubt(self, fit: Fit, weights: Vector, rows: Indices | None, outside: float) -> float:
        """In proportion to what the dropped axes would add, if they meet the residuals by chance.

        A dropped axis would enter with its covariance with the residuals, times the fit's gain. `outside`
        is the query's squared length along those axes.
        """
        library, own = self._model.library, slice(None) if rows is None else rows
        assert library.leftover is not None
        largest = 0.0
        for (group, _), (directions, loadings, gain) in zip(self._groups, fit.models, strict=True):
            residuals = self._targets[own, group].T - loadings.T.dot(directions).dot(library.scores[own].T)
            residuals -= residuals.dot(weights)[:, None]
            residuals *= weights
            largest = max(largest, gain**2 * (residuals * residuals).dot(library.leftover[own]).max())
        return math.sqrt(largest * outside)

    def _weigh_each(self, centred: Matrix, queries: Matrix) -> Matrix:
        """Every row's weight for each query."""
        library = self._model.library
        weights = np.zeros((len(queries), len(library.scores)))
        for own, spectrum, scores in zip(weights, centred, queries, strict=True):
            found, rows = self._weigh(self._squared_distances(spectrum, Query(scores), library))
            own[slice(None) if rows is None else rows] = found
        return weights

    def _squared_distances(self, centred: Vector, query: Query, library: Library) -> Vector:
        points, projection = self._model.positions, self._model.projection
        if points is None or projection is None:
            points, point, length = library.scores, query.scores, centred.dot(centred)
        else:
            point = centred.dot(projection) * library.scale
            length = point.dot(point)
        squares: Vector = points.dot(-2 * point)
        if projection is None and library.tail is not None:
            squares -= 2 * query.along
        squares += self._lengths
        squares += length
        if squares[squares.argmin()] <= 1e-6 * length:  # that sum has cancelled: take differences instead
            near = np.flatnonzero(squares <= 1e-6 * length)
            differences = points[near] - point
            squares[near] = np.vecdot(differences, differences)
            if projection is None:
                outside = centred - point.dot(library.axes)
                differences = outside if library.tail is None else library.tail[near] - outside
                squares[near] += np.vecdot(differences, differences)
        return squares

    def _weigh(self, squares: Vector) -> tuple[Vector, Indices | None]:
        rows, count = None, self._neighbors
        if count < len(squares):
            rows = squares.argpartition(count - 1)[:count]
            squares = squares[rows]
        distances = np.sqrt(squares, squares)
        nearest = float(distances[distances.argmin()])
        distances -= nearest
        total = float(np.add.reduce(distances))
        deviation = math.sqrt(
            max(float(distances.dot(distances)) - total * total / count, 0) / max(count - 1, 1)
        )
        # Rows that are all equally far, to within rounding, weigh the same.
        distances *= -1 / (self._model.phi * deviation) if deviation > 1e-13 * nearest else 0
        weights = np.exp(distances, distances)
        if self._model.priors is not None:
            weights *= self._model.priors if rows is None else self._model.priors[rows]
        weights /= np.add.reduce(weights)
        return weights, rows
