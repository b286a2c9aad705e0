"""Partial least squares."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from assayd.arrays import Indices, Matrix, Vector
from assayd.calibration.factors import Operator, pls_components
from assayd.calibration.folds import Folds
from assayd.calibration.models import Linear
from assayd_trainer.methods.base import Count, Method, Trial, require_rank

MOST_COMPONENTS = 25

_BLOCK = 2048  # rows centred at once, so that a large table is never copied whole


@dataclass(frozen=True)
class PlsFit:
    """Scores are `(spectra - mean) @ rotations.T`, of unit variance; `loadings` is (components, targets)."""

    mean: Vector
    level: Vector
    rotations: Matrix
    loadings: Matrix

    def path(self, spectra: Matrix, count: int) -> Matrix:
        """Predictions with 1 to `count` components, (rows, count, targets); past the rank they repeat."""
        terms = np.zeros((len(spectra), count, len(self.level)))
        scores = (spectra - self.mean) @ self.rotations[:count].T
        terms[:, : scores.shape[1]] = scores[:, :, None] * self.loadings[:count]
        predictions: Matrix = self.level + terms.cumsum(axis=1)
        return predictions

    def linear(self) -> Linear:
        """The model with all the fitted components."""
        coefficients = self.rotations.T @ self.loadings
        return Linear(coefficients, self.level - self.mean @ coefficients)


def fit_pls(spectra: Matrix, references: Matrix, count: int) -> PlsFit:
    """PLS1, or PLS2 for several targets, with `count` components or as many as the rank allows."""
    mean, level = spectra.mean(axis=0), references.mean(axis=0)
    centred, residuals = spectra - mean, references - level
    noise = 1e-26 * float(np.vdot(centred, centred)) * float(np.vdot(residuals, residuals))
    factors = _factors(
        residuals.T @ centred,
        lambda direction: centred.dot(direction).dot(centred),
        len(spectra),
        count,
        noise,
    )
    return PlsFit(mean, level, *factors)


def _factors(
    gradient: Matrix, metric: Operator, rows: int, count: int, noise: float
) -> tuple[Matrix, Matrix]:
    count = min(count, rows - 1, gradient.shape[1])
    directions, loadings, squares = pls_components(gradient, count, metric, floor=noise)
    deviations = np.sqrt(squares)[:, None] / math.sqrt(max(rows - 1, 1))
    return directions / deviations, loadings * deviations


def _fits_from_products(spectra: Matrix, references: Matrix, folds: Folds, count: int) -> Iterator[PlsFit]:
    """Each fold's fit from the cross-products of all rows, less those of the rows that it leaves out."""
    channels = spectra.shape[1]
    origin = np.hstack([spectra.mean(axis=0), references.mean(axis=0), 0])

    def products(rows: Indices) -> Matrix:
        total = np.zeros((len(origin), len(origin)))
        for part in np.split(rows, range(_BLOCK, len(rows), _BLOCK)):
            block = np.hstack([spectra[part], references[part], np.ones((len(part), 1))])
            block -= origin
            total += block.T @ block
        return total

    whole = products(np.arange(len(spectra)))
    for fitted, _ in folds:
        sums = whole - products(np.delete(np.arange(len(spectra)), fitted))
        rows, shift = sums[-1, -1], sums[-1] / sums[-1, -1]
        sums -= rows * np.outer(shift, shift)
        square, means = sums[:channels, :channels].copy(), origin + shift
        noise = 1e-26 * float(square.trace() * sums[channels:, channels:].trace())
        factors = _factors(sums[channels:-1, :channels].copy(), square.dot, int(rows), count, noise)
        yield PlsFit(means[:channels], means[channels:-1], *factors)


def component_range(spectra: Matrix, folds: Folds, given: int | None) -> int:
    """The largest component count worth trying."""
    most = min(MOST_COMPONENTS, min(len(fitted) for fitted, _ in folds) - 1, spectra.shape[1])
    return max(most, given or 1)


def pls_held_out(spectra: Matrix, references: Matrix, folds: Folds, count: int) -> Matrix:
    """Held-out predictions for every component count from one fit a fold, (rows, count, targets)."""
    predicted = np.full((len(spectra), count, references.shape[1]), np.nan)
    fits: Iterator[PlsFit] = (fit_pls(spectra[fitted], references[fitted], count) for fitted, _ in folds)
    rows, channels = spectra.shape
    if rows > max(2 * channels, 500) and channels < 10 * count * len(folds):
        fits = _fits_from_products(spectra, references, folds, count)
    for fit, (_, held) in zip(fits, folds, strict=True):
        predicted[held] = fit.path(spectra[held], count)
    return predicted


def component_trials(
    method: Any, predicted: Matrix, references: Matrix, given: int | None
) -> Iterator[Trial]:
    """A trial for each component count of held-out predictions, (rows, count, targets)."""
    tested = np.isfinite(predicted[:, 0, 0])
    known = references[tested]
    for count, own in enumerate(predicted[tested].swapaxes(0, 1), 1):
        yield Trial.of(replace(method, components=count), count, own, known, eligible=given in (None, count))


@dataclass(repr=False, eq=False)
class PLS(Method):
    """PLS regression on centred, unscaled data: PLS1 for each target, or with `joint` one PLS2 model."""

    name = "pls"

    components: Count | None = None
    joint: bool = False

    @property
    def together(self) -> bool:
        return self.joint

    @property
    def complete(self) -> bool:
        return self.components is not None

    def check(self, spectra: Matrix, references: Matrix) -> None:
        require_rank(self.components, spectra)

    def build(self, spectra: Matrix, references: Matrix) -> Linear:
        assert self.components is not None
        return fit_pls(spectra, references, self.components).linear()

    def trials(self, spectra: Matrix, references: Matrix, folds: Folds) -> Iterator[Trial]:
        most = component_range(spectra, folds, self.components)
        predicted = pls_held_out(spectra, references, folds, most)
        return component_trials(self, predicted, references, self.components)
