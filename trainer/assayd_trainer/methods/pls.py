"""Partial least squares."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from assayd.arrays import Matrix, Vector
from assayd.calibration.factors import pls_components
from assayd.calibration.folds import Folds
from assayd.calibration.models import Linear
from assayd_trainer.methods.base import Count, Method, Trial, pooled_error, require_rank

MOST_COMPONENTS = 25


@dataclass(frozen=True)
class PlsFit:
    """Scores are `(spectra - mean) @ rotations.T`, with unit variance; `loadings` is (components, targets)."""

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
    directions, loadings, squares = pls_components(
        residuals.T @ centred,
        min(count, len(spectra) - 1, spectra.shape[1]),
        lambda direction: centred.dot(direction).dot(centred),
        floor=noise,
    )
    deviations = np.sqrt(squares)[:, None] / math.sqrt(max(len(spectra) - 1, 1))
    return PlsFit(mean, level, directions / deviations, loadings * deviations)


def component_range(spectra: Matrix, folds: Folds, given: int | None) -> int:
    """The largest component count worth trying."""
    most = min(MOST_COMPONENTS, min(len(fitted) for fitted, _ in folds) - 1, spectra.shape[1])
    return max(most, given or 1)


def pls_held_out(spectra: Matrix, references: Matrix, folds: Folds, count: int) -> Matrix:
    """Held-out predictions for every component count from one fit a fold, (rows, count, targets)."""
    predicted = np.full((len(spectra), count, references.shape[1]), np.nan)
    for fitted, held in folds:
        predicted[held] = fit_pls(spectra[fitted], references[fitted], count).path(spectra[held], count)
    return predicted


@dataclass(repr=False, eq=False)
class PLS(Method):
    """PLS regression on centred, unscaled data: PLS1 for each target, or with `joint` one PLS2 model."""

    name = "pls"

    components: Count | None = None
    joint: bool = False

    @property
    def together(self) -> bool:
        return self.joint

    def check(self, spectra: Matrix, references: Matrix) -> None:
        require_rank(self.components, spectra)

    def build(self, spectra: Matrix, references: Matrix) -> Linear:
        assert self.components is not None
        return fit_pls(spectra, references, self.components).linear()

    def trials(self, spectra: Matrix, references: Matrix, folds: Folds) -> Iterator[Trial]:
        most = component_range(spectra, folds, self.components)
        predicted = pls_held_out(spectra, references, folds, most)
        for count in range(1, most + 1):
            error = pooled_error(predicted[:, count - 1], references)
            yield Trial(
                replace(self, components=count), count, error, eligible=self.components in (None, count)
            )
