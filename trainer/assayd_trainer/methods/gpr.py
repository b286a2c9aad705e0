"""Gaussian process regression, with its kernel chosen by the marginal likelihood."""

import hashlib
import math
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta
from scipy.linalg.lapack import dpotrf, dpotri
from scipy.optimize import minimize

from assayd.arrays import Indices, Matrix, Vector
from assayd.calibration.factors import principal_axes
from assayd.calibration.folds import Folds
from assayd.calibration.models.gpr import Gpr, Warp, distances, matern
from assayd_trainer.methods.base import Method, require_rank
from assayd_trainer.methods.pls import fit_pls

MOST_SCORES = 80
TUNING_ROWS = 600  # the likelihood costs the cube of this; the model itself is fitted on every row
_PLS_SCORES = 15
_BASIS_ROWS = 3000
_EVALUATIONS = 40
_MOST_BEND = 4.0
_LEAST_NOISE = 1e-10


class Evidence:
    """Minus the log posterior of a kernel's parameters, with its gradient, on unit-variance scores.

    The parameters are the log noise share, the warp's bend, and those that give each score's log
    relevance (inverse squared length scale): a common level, a multiple of the score's log variance
    (partial whitening), and a deviation of its own. A normal prior holds each deviation near zero,
    which keeps many scores from overfitting few rows. The kernel's amplitude is solved for.
    """

    def __init__(self, scores: Matrix, variances: Vector, references: Vector, warp: bool) -> None:
        self._scores, self._references, self._most_bend = scores, references, _MOST_BEND * warp
        logs = np.log(variances) - np.log(variances[:10]).mean()
        self._design = np.column_stack([np.ones(len(logs)), logs / 3, np.eye(len(logs))])
        self.start = np.r_[-5, 0, -1.5 - math.log(np.exp(logs / 2).sum()), 1.5, np.zeros(len(logs))]
        self._precisions = np.r_[1 / 16, 1, 1 / 9, 1 / 2, np.ones(len(logs))]
        self.least, self.parameters = math.inf, self.start
        self.left_out = np.zeros(len(scores))  # warped leave-one-out residuals at the best parameters

    def maximise(self) -> None:
        """Move `parameters` to the posterior's peak."""
        # Every row speaks to the shared parameters; scaled so, all have about the same curvature.
        steps = np.ones(len(self.start))
        steps[:4] = np.array([6, 3, 6, 6]) / math.sqrt(len(self._scores) + 30)

        def scaled(position: Vector) -> tuple[float, Vector]:
            value, gradient = self(self.start + (steps * position).clip(-30, 30))
            return value, steps * gradient

        minimize(
            scaled,
            0 * steps,
            jac=True,
            method="L-BFGS-B",
            options={"maxfun": _EVALUATIONS, "ftol": 0, "gtol": 0.15},
        )

    def scales(self, parameters: Vector) -> Vector:
        """What each score is multiplied by."""
        scales: Vector = np.exp(self._design @ parameters[2:] / 2)
        return scales

    def warp(self, parameter: float) -> Warp:
        """The warp over the references' range."""
        bend = self._most_bend * math.tanh(parameter / _MOST_BEND)
        return Warp(float(self._references.min()), float(np.ptp(self._references)) or 1.0, float(bend))

    def _warped(self, parameter: float) -> tuple[Vector, float]:
        """The centred, warped references, and the log of the warp's Jacobian."""
        warp = self.warp(parameter)
        warped, bend = warp(self._references), warp.bend
        first_slope = math.expm1(bend) / bend if bend else 1.0
        return warped - warped.mean(), len(warped) * math.log(first_slope) - bend * float(warped.sum())

    def __call__(self, parameters: Vector) -> tuple[float, Vector]:
        rows, noise, bend = len(self._scores), math.exp(parameters[0]), parameters[1]
        points = self._scores * self.scales(parameters)
        apart = distances(points, points, np.vecdot(points, points))
        kernel = matern(apart)
        np.fill_diagonal(kernel, 1 + _LEAST_NOISE + noise)
        factor, failed = dpotrf(kernel.T, lower=True, overwrite_a=True)
        if failed:
            return self.least + rows, np.zeros(len(parameters))
        half_determinant = np.log(factor.diagonal()).sum()
        triangle = dpotri(factor, lower=True, overwrite_c=True)[0]
        inverse = triangle.T + triangle
        np.fill_diagonal(inverse, triangle.diagonal())
        targets, jacobian = self._warped(bend)
        weights = inverse @ targets
        misfit = float(targets @ weights) + 1e-300
        pull = (parameters - self.start) * self._precisions
        value = (
            rows / 2 * math.log(misfit) + half_determinant - jacobian + pull @ (parameters - self.start) / 2
        )
        if value < self.least:
            self.least, self.parameters = value, parameters.copy()
            self.left_out = weights / inverse.diagonal()

        # Each derivative is half the sum of these sensitivities times the kernel's own derivative.
        sensitivity = inverse
        sensitivity -= np.outer(weights * (rows / misfit), weights)
        by_noise = noise * np.trace(sensitivity) / 2
        sensitivity *= np.exp(-apart)
        apart += 1
        sensitivity *= apart
        by_score = (np.vecdot(points.T @ sensitivity, points.T) - sensitivity.sum(axis=1) @ points**2) / 6
        (above, jacobian_above), (below, jacobian_below) = (
            self._warped(bend + 1e-4),
            self._warped(bend - 1e-4),
        )
        by_bend = (rows / misfit * weights @ (above - below) - jacobian_above + jacobian_below) / 2e-4
        return value, np.r_[by_noise, by_bend, by_score @ self._design] + pull


def _distinct_rows(scores: Matrix, references: Vector) -> Indices:
    """The rows without their replicates, which would pass for proof that the references have no error.

    A replicate is nearer to an earlier row with its reference than to any row with another.
    """
    apart = distances(scores, scores, np.vecdot(scores, scores))
    same = references[:, None] == references
    twin = np.where(np.tril(same, -1), apart, np.inf).min(axis=1)
    distinct = np.flatnonzero(twin >= np.where(same, np.inf, apart).min(axis=1))
    return distinct if len(distinct) >= 10 else np.arange(len(scores))


def leading_axes(centred: Matrix, count: int) -> tuple[Matrix, Vector]:
    """The first `count` of `principal_axes`; from a large matrix by a seeded sketch (Halko et al. 2011)."""
    if min(centred.shape) <= 4 * count:
        return principal_axes(centred, count)
    from sklearn.utils.extmath import randomized_svd  # a second to import, so only when needed

    _, lengths, axes = randomized_svd(
        centred, count, n_oversamples=30, n_iter=2, power_iteration_normalizer="LU", random_state=0
    )
    return axes, lengths**2 / len(centred)


def _even_sample(rows: int, most: int) -> Indices:
    return np.sort(np.random.default_rng(0).permutation(rows)[:most])


@dataclass(repr=False, eq=False)
class GPR(Method):
    """A Gaussian process with a Matern 5/2 kernel on `components` principal component or PLS `scores`.

    Each score's length scale, the noise and, with `warp`, a transform for skewed references (Snelson
    et al. 2004) maximise the marginal likelihood. Every fit finds them anew, also within a fold.
    """

    name = "gpr"

    components: Annotated[int, Meta(ge=1, le=500)] | None = None
    scores: Literal["pca", "pls"] = "pca"
    warp: bool = True

    @property
    def complete(self) -> bool:
        return True

    def check(self, spectra: Matrix, references: Matrix) -> None:
        require_rank(self.components, spectra)

    def build(self, spectra: Matrix, references: Matrix) -> Gpr:
        return self.tuned(spectra, references)[0].refitted(spectra, references)

    def held_out(self, spectra: Matrix, references: Matrix, folds: Folds) -> Matrix:
        """A chain's only trial is also its validation, so the answers are remembered."""
        digest = hashlib.sha256()
        for array in (spectra, references, *(rows for fold in folds for rows in fold)):
            digest.update(np.ascontiguousarray(array).data)
        known: dict[bytes, Matrix] = vars(self).setdefault("_held_out", {})
        if (key := digest.digest()) not in known:
            known[key] = super().held_out(spectra, references, folds)
        return known[key].copy()

    def tuned(self, spectra: Matrix, references: Matrix) -> tuple[Gpr, float]:
        """The kernel, not yet on any rows, and its leave-one-out RMSE, which the tuning flatters."""
        rows = _even_sample(len(spectra), _BASIS_ROWS)
        mean, projection, variances = self._basis(spectra[rows], references[rows])
        rows = _even_sample(len(spectra), TUNING_ROWS)
        scores, known = (spectra[rows] - mean) @ projection, references[rows, 0]
        rows = _distinct_rows(scores * np.sqrt(variances / variances[0]), known)
        count = self.components or max(len(rows) // 2, min(len(rows) - 2, 8), 1)
        evidence = Evidence(scores[rows, :count], variances[:count], known[rows], self.warp)
        evidence.maximise()
        best, warp = evidence.parameters, evidence.warp(evidence.parameters[1])
        projection = projection[:, :count] * evidence.scales(best)
        shift = warp.bend * float(np.mean(evidence.left_out**2)) / 2
        errors = warp.undo(warp(known[rows]) - evidence.left_out + shift) - known[rows]
        kernel = Gpr(
            mean,
            projection,
            _LEAST_NOISE + math.exp(best[0]),
            warp,
            shift,
            0.0,
            np.empty((0, 0)),
            np.empty(0),
            np.empty(0),
        )
        return kernel, math.sqrt(np.mean(errors**2))

    def _basis(self, spectra: Matrix, references: Matrix) -> tuple[Vector, Matrix, Vector]:
        """The mean, the projection to unit-variance scores, and the spectra's variance along each."""
        mean = spectra.mean(axis=0)
        if self.scores == "pls":
            projection = fit_pls(spectra, references, self.components or _PLS_SCORES).rotations.T
            if projection.size:
                return mean, projection, 1 / np.vecdot(projection.T, projection.T)
        axes, variances = leading_axes(spectra - mean, self.components or MOST_SCORES)
        count = np.count_nonzero(variances > 1e-12 * variances[0])
        variances = variances[:count] if count else np.ones(1)
        return mean, axes[: len(variances)].T / np.sqrt(variances), variances
