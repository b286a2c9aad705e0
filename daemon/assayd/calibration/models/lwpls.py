"""Locally weighted PLS (Kim, Kano et al. 2011): a weighted PLS model fitted anew for each spectrum."""

import math
from typing import Self

import numpy as np
from msgspec.structs import replace

from assayd.arrays import Indices, Matrix, Vector
from assayd.calibration.models.base import Model, Predictor
from assayd.calibration.models.library import Library
from assayd.calibration.models.local_fit import DirectRoute, quick_route


class Lwpls(Model, frozen=True, tag="lwpls"):
    """Row i weighs `exp(-(d_i - min d) / (phi * sd(d)))`, times its `priors` entry if there are any.

    Distances are Euclidean, between the spectra or else between their `positions`, which are
    `(spectra - library.mean) @ projection`. With `neighbors`, only that many nearest rows count, also
    for sd(d). Each target's prediction is the mean over the component counts in its (first, last)
    pair. `joint` fits all targets in one PLS2 model.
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

    def bind(self) -> Predictor:
        return LocalModel(self).predict

    def merged(self, other: Model) -> Self | None:
        if not isinstance(other, Lwpls) or (self.phi, self.neighbors) != (other.phi, other.neighbors):
            return None
        if any(m.joint or m.projection is not None or m.priors is not None for m in (self, other)):
            return None
        return replace(
            self,
            library=max(self.library, other.library, key=lambda library: len(library.axes)),
            references=np.hstack([self.references, other.references]),
            components=self.components + other.components,
        )


class LocalModel:
    """An LWPLS model made ready to predict. It keeps no state between calls."""

    def __init__(self, model: Lwpls) -> None:
        self._model, library = model, model.library
        rows, compressed = len(library.scores), library.leftover is not None
        self._neighbors = min(model.neighbors or rows, rows)
        self._level = model.references.mean(axis=0)
        self._spread = model.references.std(axis=0) + np.finfo(float).tiny
        if model.joint:  # PLS2 depends on the targets' relative sizes
            self._spread[:] = self._spread.max()
        targets = (model.references - self._level) / self._spread

        most = max(min(self._neighbors - 1, len(library.axes)), 1)
        counts = [min(last, most) for _, last in model.components]
        self._groups = [(slice(at, at + 1), count) for at, count in enumerate(counts)]
        if model.joint:
            self._groups = [(slice(0, len(counts)), max(counts))]
        # In a mean over component counts, a component weighs as the share of the counts that include it.
        number = np.arange(1, max(last for _, last in model.components) + 1)[:, None]
        first, last = np.array(model.components).T
        self._shares = ((last + 1 - number) / (last + 1 - first)).clip(0, 1)

        self._direct = DirectRoute(library.scores, targets)
        total = sum(count for _, count in self._groups)
        self._quick = quick_route(library.scores, targets, self._neighbors, total, compressed)
        self._points = library.scores if model.positions is None else model.positions
        self._lengths = np.vecdot(self._points, self._points)
        if model.positions is None and library.leftover is not None:
            self._lengths += library.leftover

    def predict(self, spectra: Matrix) -> Matrix:
        """Predictions, (rows, targets)."""
        means, terms = self._fit_each(spectra)
        predictions: Matrix = (
            means + np.add.reduce(terms * self._shares, axis=1)
        ) * self._spread + self._level
        return predictions

    def path(self, spectra: Matrix) -> Matrix:
        """Predictions with 1, 2, ... components up to the last count, (rows, components, targets)."""
        means, terms = self._fit_each(spectra)
        predictions: Matrix = (means[:, None] + terms.cumsum(axis=1)) * self._spread + self._level
        return predictions

    def _fit_each(self, spectra: Matrix) -> tuple[Matrix, Matrix]:
        library, projection = self._model.library, self._model.projection
        centred = spectra - library.mean
        positions = None if projection is None else centred.dot(projection)
        centred /= library.scale
        queries = centred.dot(library.axes.T)
        means = np.empty((len(spectra), len(self._level)))
        terms = np.zeros((len(spectra), *self._shares.shape))
        for at, query in enumerate(queries):
            if positions is None:
                squares = self._squared_distances(query, centred[at])
            else:
                squares = self._squared_distances(positions[at], positions[at])
            weights, rows = self._weigh(squares)
            if not math.isfinite(weights[0]):
                means[at] = np.nan
                continue
            fit = self._quick(weights, query, self._groups, rows) if self._quick else None
            means[at], found = fit or self._direct(weights, query, self._groups, rows)
            for (group, _), group_terms in zip(self._groups, found, strict=True):
                terms[at, : len(group_terms), group] = group_terms
        return means, terms

    def _squared_distances(self, point: Vector, whole: Vector) -> Vector:
        """From each row to a query, of which `point` is the part in the rows' space."""
        length = whole.dot(whole)
        squares: Vector = self._points.dot(-2 * point)
        squares += self._lengths
        squares += length
        if squares[squares.argmin()] <= 1e-6 * length:  # that sum has cancelled: take differences instead
            near = np.flatnonzero(squares <= 1e-6 * length)
            differences = self._points[near] - point
            squares[near] = np.vecdot(differences, differences)
            if whole is not point and self._model.positions is None:
                outside = whole - point.dot(self._model.library.axes)
                squares[near] += outside.dot(outside)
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
