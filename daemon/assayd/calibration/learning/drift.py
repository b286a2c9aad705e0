"""Explain the errors on lab samples by a bias, a slope and new spectral features, all of which may drift.

Each explanation is a Gaussian process over the errors. The explanations are averaged, weighted by how
well each predicted every error from the earlier ones, so no setting is chosen and few samples suffice.
"""

import itertools

import numpy as np
from msgspec import Struct

from assayd.arrays import Matrix, Vector
from assayd.calibration.learning.correction import presence

MEMORY = 0.9  # in a record of errors, each counts this much of the next
_DRIFT_SAMPLES = 20  # the drifting part of an error is forgotten over about this many samples
_LEAST_EDGE = 1.2
_SLOPE_COST = 3.0  # in log-likelihood: a few noisy values easily suggest a slope that is not there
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

    `bygone` is the part of each sample's error that was a bias of its own time, and no longer is.
    """

    edge: float | None
    bias: float
    tilt: float
    coefficients: Vector
    bygone: Vector

    def __call__(self, level: float, features: Vector, novelty: float) -> float:
        share = presence(np.array([novelty]), self.edge)[0]
        return float(share * (self.bias + self.tilt * level) + features.dot(self.coefficients))


def fit_drift(evidence: Evidence) -> Drift:
    """The drift that some samples show.

    Samples from outside the domain say nothing of spectra within it, so their slope and bias apply only
    outside, unless samples within it clearly need the same.
    """
    everywhere, support = _average(evidence, None)
    outside = evidence.novelty[evidence.novelty > 1]
    if len(outside):
        edge = max((1 + float(np.sqrt(np.quantile(outside, 0.25)))) / 2, _LEAST_EDGE)
        confined, own_support = _average(evidence, edge)
        if own_support > support - 2:
            return confined
    return everywhere


def _average(evidence: Evidence, edge: float | None) -> tuple[Drift, float]:
    """The weighted mean of the explanations, and the logarithm of their total weight."""
    errors, features = evidence.errors, evidence.features
    count, shares = len(errors), presence(evidence.novelty, edge)
    ages = np.arange(count, 0, -1)
    persistence, left = np.exp(-np.abs(ages[:, None] - ages) / _DRIFT_SAMPLES), np.exp(-ages / _DRIFT_SAMPLES)
    levels, constant, products = shares * evidence.levels, np.outer(shares, shares), features @ features.T
    kernels = np.array(
        [constant, np.outer(levels, levels), products, constant * persistence, products * persistence]
    )
    bias, slope, spectral, drift = (_PRIORS**2).T
    bias = np.where(bias > 1, max(bias.max(), np.mean(errors**2)), bias)
    slope = np.minimum(slope, bias / evidence.reach**2)  # else one error would be put down to the slope alone
    variances = np.column_stack([bias, slope, spectral, drift * (bias > 0), 0.1 * drift * (spectral > 0)])

    # With the errors as a last row, the Cholesky factor's last row holds each one's standardised surprise.
    size = float(errors @ errors) + 1
    bordered = np.empty((len(_PRIORS), count + 1, count + 1))
    covariances = bordered[:, :count, :count]
    covariances[:] = np.tensordot(variances, kernels, 1)
    diagonal = np.arange(count)
    covariances[:, diagonal, diagonal] *= 1 + 1e-10  # keeps the factor real for spectra that are far off
    covariances[:, diagonal, diagonal] += 1
    bordered[:, -1, :count] = bordered[:, :count, -1] = errors
    bordered[:, -1, -1] = 2 * size
    factors = np.linalg.cholesky(bordered)
    recency = MEMORY**ages
    noise = (factors[:, -1, :count] ** 2 @ recency + 1) / (recency.sum() + 1)
    supports = -np.log(factors[:, diagonal, diagonal]) @ recency - (recency.sum() + 1) / 2 * np.log(noise)
    within = np.mean(np.abs(evidence.levels + errors) <= evidence.reach)  # past the range, slopes do change
    supports -= _SLOPE_COST * within * (slope > 0)
    weights = np.exp(supports - supports.max())

    used = np.flatnonzero(weights > 1e-3)
    duals = np.linalg.solve(covariances[used], errors[None, :, None])[..., 0]
    parts = (variances[used].T * weights[used] / weights[used].sum()) @ duals  # (kernels, samples)
    now = float(parts[3] @ (shares * left))
    found = Drift(
        edge,
        float(parts[0] @ shares) + now,
        float(np.clip(parts[1] @ levels, *_TILTS)),
        (parts[2] + parts[4] * left) @ features,
        kernels[3] @ parts[3] - shares * now,
    )
    return found, float(supports.max() + np.log(weights.sum()))
