"""Explain the errors on lab samples by a bias, a slope and new spectral features, all of which may drift.

Each explanation is a Gaussian process over the errors. The explanations are averaged, weighted by how
well each predicted every error from the earlier ones, so no setting is chosen and few samples suffice.
"""

import itertools

import numpy as np
from msgspec import Struct

from assayd.arrays import Matrix, Vector
from assayd.calibration.learning.correction import presence
from assayd.calibration.learning.screening import AGREEING

MEMORY = 0.9  # in a record of errors, each counts this much of the next
_DRIFT_SAMPLES = 20  # the drifting part of an error is forgotten over about this many samples
_LEAST_EDGE = 1.2
_COST = 3.0  # of a slope or a step, in log-likelihood: a few noisy values easily suggest one
_STEP = 6.0  # times the usual surprise
_TILTS = (-0.8, 4.0)

# Prior standard deviations, in units of the errors' noise: of the bias, of the slope, of the error at Q's
# limit, and of the drifting part.
_LINES = [(0, 0), (1, 0), (10, 0), (10, 0.2)]
_PRIORS = np.array(
    [
        (*line, features, drift)
        for line, features, drift in itertools.product(_LINES, (0, 0.3, 1.5), (0, 1, 5))
        if line[0] or features or not drift
    ]
)


class Evidence(Struct, frozen=True):
    """Lab samples in order of time, as a trained calibration sees them.

    `errors` are lab minus predicted, and `levels` predicted minus the middle of the range, both in units of
    the calibration's own error. `features` are what the domain's axes leave of each spectrum, in units of
    the root of Q's limit. `novelty` is over 1 outside the domain or the references' range, and `reach` is
    the level at that range's end.
    """

    errors: Vector
    levels: Vector
    features: Matrix
    novelty: Vector
    reach: float


class Drift(Struct, frozen=True):
    """The next error is `presence * (bias + tilt * level) + features @ coefficients`.

    `bygone` is the part of each sample's error that was the slope and bias of its own time, and is no more.
    """

    edge: float | None
    bias: float
    tilt: float
    coefficients: Vector
    bygone: Vector

    def __call__(self, level: float, features: Vector, novelty: float) -> float:
        share = presence(np.array([novelty]), self.edge)[0]
        return float(share * (self.bias + self.tilt * level) + features.dot(self.coefficients))


class _Fit(Struct, frozen=True):
    """A drift, the logarithm of its explanations' total weight, and each error's surprise to the best one."""

    drift: Drift
    support: float
    surprises: Vector


def fit_drift(evidence: Evidence) -> Drift:
    """The drift that some samples show.

    Samples from outside the domain say nothing of spectra within it, so their slope and bias apply only
    outside, unless samples within it clearly need the same.
    """
    everywhere = _gradual_or_sudden(evidence, None)
    outside = evidence.novelty[evidence.novelty > 1]
    if len(outside):
        edge = max((1 + float(np.sqrt(np.quantile(outside, 0.25)))) / 2, _LEAST_EDGE)
        confined = _gradual_or_sudden(evidence, edge)
        if confined.support > everywhere.support - 2:
            return confined.drift
    return everywhere.drift


def _gradual_or_sudden(evidence: Evidence, edge: float | None) -> _Fit:
    """A step, such as a new lamp makes, is tried at the first of the great surprises."""
    gradual = _average(evidence, edge, None)
    sizes = np.abs(gradual.surprises)
    if len(sizes) < 2 * AGREEING or (largest := sizes[AGREEING:].max()) < _STEP * np.median(sizes):
        return gradual
    step = AGREEING + int(np.argmax(sizes[AGREEING:] >= largest / 2))
    if len(sizes) - step < AGREEING:
        return gradual
    sudden = _average(evidence, edge, step)
    return sudden if sudden.support > gradual.support + _COST else gradual


def _average(evidence: Evidence, edge: float | None, step: int | None) -> _Fit:
    """The weighted mean of the explanations. With a `step`, the errors begin afresh at that sample."""
    errors, features = evidence.errors, evidence.features
    count, shares = len(errors), presence(evidence.novelty, edge)
    ages, levels = np.arange(count, 0, -1), shares * evidence.levels
    bias, slope, spectral, drift = (_PRIORS**2).T
    bias = np.where(bias > 1, max(bias.max(), np.mean(errors**2)), bias)
    slope = np.minimum(slope, bias / evidence.reach**2)  # else one error would be put down to the slope alone
    variances = np.column_stack([bias, slope, spectral])
    # Each of the three has a passing part too. `left` is how much of each sample's still holds.
    if step is None:
        persistence = np.exp(-np.abs(ages[:, None] - ages) / _DRIFT_SAMPLES)
        left, passing = np.exp(-ages / _DRIFT_SAMPLES), (variances > 0) * np.outer(drift, [1, 0, 0.1])
    else:
        left = (np.arange(count) >= step).astype(float)
        persistence, passing = np.equal.outer(left, left).astype(float), variances
    variances = np.hstack([variances, passing])
    lasting = np.array([np.outer(shares, shares), np.outer(levels, levels), features @ features.T])
    kernels = np.concatenate([lasting, lasting * persistence])

    # With the errors as a last row, the Cholesky factor's last row holds each one's standardised surprise.
    bordered = np.empty((len(_PRIORS), count + 1, count + 1))
    covariances, diagonal = bordered[:, :count, :count], np.arange(count)
    covariances[:] = np.tensordot(variances, kernels, 1)
    covariances[:, diagonal, diagonal] *= 1 + 1e-10  # keeps the factor real for spectra that are far off
    covariances[:, diagonal, diagonal] += 1
    bordered[:, -1, :count] = bordered[:, :count, -1] = errors
    bordered[:, -1, -1] = 2 * (errors @ errors + 1)
    factors = np.linalg.cholesky(bordered)
    surprises, recency = factors[:, -1, :count], MEMORY**ages
    noise = (surprises**2 @ recency + 1) / (recency.sum() + 1)
    supports = -np.log(factors[:, diagonal, diagonal]) @ recency - (recency.sum() + 1) / 2 * np.log(noise)
    within = np.mean(np.abs(evidence.levels + errors) <= evidence.reach)  # past the range, slopes do change
    supports -= _COST * within * (slope > 0)
    weights = np.exp(supports - supports.max())

    used = np.flatnonzero(weights > 1e-3)
    duals = np.linalg.solve(covariances[used], errors[None, :, None])[..., 0]
    parts = (variances[used].T * weights[used] / weights[used].sum()) @ duals  # (kernels, samples)
    now = parts[:3] + parts[3:] * left
    offset, tilt = float(now[0] @ shares), float(np.clip(now[1] @ levels, *_TILTS))
    then = sum(kernels[at] @ parts[at] for at in (0, 1, 3, 4))
    found = Drift(edge, offset, tilt, now[2] @ features, then - offset * shares - tilt * levels)
    return _Fit(found, float(supports.max() + np.log(weights.sum())), surprises[supports.argmax()])
