"""Gaussian process regression with a Matern 5/2 kernel (Rasmussen and Williams 2006)."""

import math
from typing import Self

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from assayd.arrays import Matrix, Vector
from assayd.calibration.models.base import Model, Predictor

MOST_EXACT_ROWS = 2000
_CENTRES = 1500  # of a larger set
_BLOCK = 256  # rows at once
_JITTER = 1e-10


def distances(points: Matrix, centres: Matrix, lengths: Vector) -> Matrix:
    """From each point to each centre; `lengths` are the centres' squared lengths."""
    squares: Matrix = (-2 * points).dot(centres.T)
    squares += lengths
    squares += np.vecdot(points, points)[:, None]
    return np.sqrt(np.abs(squares, squares), squares)


def matern(apart: Matrix) -> Matrix:
    """(1 + r + r^2 / 3) exp(-r); the usual factor of sqrt(5) is part of the length scales."""
    kernel: Matrix = apart + 3
    kernel *= apart
    kernel += 3
    kernel *= np.exp(-math.log(3) - apart)
    return kernel


class Warp(Struct, frozen=True, forbid_unknown_fields=True):
    """A shifted logarithm that takes `lowest` to 0 and `lowest + span` to 1, for skewed references.

    Its slope falls by the factor exp(`bend`) over that range; a bend of 0 is a straight line. Outside
    the range it goes on straight, so that it is defined everywhere and never blows a prediction up.
    """

    lowest: float
    span: float
    bend: float = 0.0

    def __call__(self, references: Vector) -> Vector:
        position = (references - self.lowest) / self.span
        if abs(self.bend) < 1e-9:
            return position
        inside, growth = position.clip(0, 1), math.expm1(self.bend)
        beyond = (position - inside) * growth / (1 + growth * inside)
        warped: Vector = (np.log1p(growth * inside) + beyond) / self.bend
        return warped

    def undo(self, warped: Vector) -> Vector:
        """The references that give some warped values."""
        if abs(self.bend) >= 1e-9:
            inside = np.minimum(np.maximum(warped, 0), 1)
            grown = np.expm1(self.bend * inside)
            warped = (grown + (warped - inside) * self.bend * (1 + grown)) / math.expm1(self.bend)
        return self.lowest + self.span * warped


class Gpr(Model, frozen=True, tag="gpr"):
    """One target: `warp.undo(level + shift + matern(distances to the centres) @ weights)`.

    A spectrum's position is `(spectrum - mean) @ projection`, which holds the length scales. `noise` is
    the references' variance as a share of the kernel's, and `precisions` says as how many rows each
    centre counts. `shift` turns a warped median into a mean.
    """

    mean: Vector
    projection: Matrix
    noise: float
    warp: Warp
    shift: float
    level: float
    centres: Matrix
    precisions: Vector
    weights: Vector

    def bind(self) -> Predictor:
        lengths, level = np.vecdot(self.centres, self.centres), self.level + self.shift

        def predict(spectra: Matrix) -> Matrix:
            if len(spectra) > _BLOCK:
                return np.vstack(
                    [predict(spectra[at : at + _BLOCK]) for at in range(0, len(spectra), _BLOCK)]
                )
            kernel = matern(distances((spectra - self.mean).dot(self.projection), self.centres, lengths))
            return self.warp.undo(level + kernel.dot(self.weights))[:, None]

        return predict

    def with_rows(self, spectra: Matrix, references: Matrix, weights: Vector) -> Self:
        """This model after seeing more preprocessed rows, each counting as `weights` training rows.

        The kernel and the warp stay. It equals a fit on all the rows, unless the model has fewer centres
        than it had rows; then each centre stands for its share of them.
        """
        centres = np.vstack([self.centres, (spectra - self.mean).dot(self.projection)])
        precisions, old = np.r_[self.precisions, weights], len(self.centres)
        kernel = matern(distances(centres, centres, np.vecdot(centres, centres)))
        surprises = np.zeros(len(centres))
        surprises[old:] = self.warp(references[:, 0]) - self.level - kernel[old:, :old].dot(self.weights)
        np.fill_diagonal(kernel, 1 + _JITTER + self.noise / precisions)
        updated = np.linalg.solve(kernel, surprises)
        updated[:old] += self.weights
        return replace(self, centres=centres, precisions=precisions, weights=updated)

    def refitted(self, spectra: Matrix, references: Matrix) -> Self:
        """The same kernel and warp on other preprocessed rows.

        Past `MOST_EXACT_ROWS`, every row is fitted through an even sample of centres (subset of regressors).
        """
        from scipy.linalg import cho_factor, cho_solve, solve_triangular

        points = spectra @ self.projection - self.mean @ self.projection
        warped = self.warp(references[:, 0])
        level = float(warped.mean())
        exact = len(points) <= MOST_EXACT_ROWS
        centres = points if exact else points[np.linspace(0, len(points) - 1, _CENTRES).astype(int)]
        lengths = np.vecdot(centres, centres)
        kernel = matern(distances(centres, centres, lengths))
        np.fill_diagonal(kernel, 1 + _JITTER + exact * self.noise)
        factor = cho_factor(kernel.T, lower=True, overwrite_a=True)
        placed = replace(
            self, level=level, centres=centres, precisions=np.full(len(centres), len(points) / len(centres))
        )
        if exact:
            return replace(placed, weights=cho_solve(factor, warped - level))
        # Ridge regression on whitened kernel features; the plain normal equations would lose all precision.
        products, moments = (self.noise + _JITTER) * np.eye(_CENTRES), np.zeros(_CENTRES)
        for at in range(0, len(points), _CENTRES):
            block = matern(distances(points[at : at + _CENTRES], centres, lengths))
            features = solve_triangular(factor[0], block.T, lower=True, overwrite_b=True, check_finite=False)
            products += features @ features.T
            moments += features @ (warped[at : at + _CENTRES] - level)
        weights = solve_triangular(factor[0], np.linalg.solve(products, moments), lower=True, trans="T")
        return replace(placed, weights=weights)
