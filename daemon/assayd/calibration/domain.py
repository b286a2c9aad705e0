"""How far a preprocessed spectrum lies from the training rows: Hotelling's T2, residual Q, nearest row."""

import math
from statistics import NormalDist

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from assayd.arrays import Matrix, Vector
from assayd.calibration.factors import principal_axes
from assayd.calibration.folds import Folds

_MOST_AXES = 20
_TAIL = 0.995  # the share of in-domain spectra that each limit is meant to pass
# Held-out rows share their days and batches with the rest; later spectra do not, and lie somewhat farther
# out. So each squared limit has this allowance (22% in distance), across which the intervals go on widening.
_ALLOWANCE = 1.5
_PAIRS_AT_ONCE = 500_000
MOST_LANDMARKS = 3000


class Domain(Struct, frozen=True, forbid_unknown_fields=True):
    """A principal component model of the training rows, whose `scores` have unit variance.

    Of a large set, `scores` holds only landmarks that cover it. `limits` are those of T2, Q and the squared
    distance to the nearest row's scores.
    """

    mean: Vector
    axes: Matrix
    deviations: Vector
    scores: Matrix
    limits: tuple[float, float, float]


class Gauge:
    """Measures spectra against a domain."""

    def __init__(self, domain: Domain) -> None:
        self._domain = domain
        # With a last coordinate of 1, one product gives |row|^2 - 2 row.query.
        self._rows = np.vstack([-2 * domain.scores.T, np.vecdot(domain.scores, domain.scores)])
        self._limits = np.array(domain.limits)

    def residuals(self, spectra: Matrix) -> Matrix:
        """What the principal components leave of each spectrum."""
        centred = spectra - self._domain.mean
        residuals: Matrix = centred - centred.dot(self._domain.axes.T).dot(self._domain.axes)
        return residuals

    def __call__(self, spectra: Matrix) -> Matrix:
        """T2, Q and the squared neighbour distance as fractions of their limits, (rows, 3)."""
        size = max(_PAIRS_AT_ONCE // self._rows.shape[1], 1)
        if len(spectra) > size:
            return np.vstack([self(spectra[at : at + size]) for at in range(0, len(spectra), size)])
        domain = self._domain
        centred = spectra - domain.mean
        along = centred.dot(domain.axes.T)
        centred -= along.dot(domain.axes)
        scores = np.ones((len(spectra), len(self._rows)))
        np.divide(along, domain.deviations, along)
        scores[:, :-1] = along
        measures = np.empty((3, len(spectra)))
        np.vecdot(along, along, measures[0])
        np.vecdot(centred, centred, measures[1])
        np.add(np.minimum.reduce(scores.dot(self._rows), axis=1), measures[0], measures[2])
        fractions: Matrix = np.abs(measures.T / self._limits)  # a zero distance may round to below zero
        return fractions


def _landmarks(scores: Matrix) -> Matrix:
    """At most `MOST_LANDMARKS` rows: an even sample, and then by turns the rows farthest from those so far.

    So a spectrum's check takes the same time for any size of library, and rare kinds of sample stay known.
    """
    if len(scores) <= MOST_LANDMARKS:
        return scores
    chosen = [np.random.default_rng(0).permutation(len(scores))[: MOST_LANDMARKS // 2]]
    lengths, nearest = np.vecdot(scores, scores), np.full(len(scores), np.inf)
    for _ in range(15):
        added = -2 * scores[chosen[-1]].T
        for at in range(0, len(scores), 500):
            own = nearest[at : at + 500]
            np.minimum(own, (scores[at : at + 500] @ added + lengths[chosen[-1]]).min(axis=1), out=own)
        chosen.append(np.argsort(nearest + lengths)[-(MOST_LANDMARKS // 30) :])
    return scores[np.unique(np.concatenate(chosen))]


def _fit(spectra: Matrix, count: int, noise: float) -> Domain:
    mean = spectra.mean(axis=0)
    centred = spectra - mean
    axes, variances = principal_axes(centred, count)
    count = max(int(np.count_nonzero(variances > noise)), 1)
    axes, deviations = axes[:count].copy(), np.sqrt(variances[:count].clip(min=noise))
    return Domain(mean, axes, deviations, _landmarks(centred @ axes.T / deviations), (1, 1, 1))


def tail_limit(distances: Vector) -> float:
    """The greater of the observed tail quantile and that of a log-normal fitted to the upper half.

    The fit reaches past what a small set has shown; the observed one covers heavier tails. A few wild
    rows cannot raise the limit without bound.
    """
    logs = np.log(distances.clip(min=1e-300))
    middle, upper = np.quantile(logs, [0.5, 0.9])
    deviation = (upper - middle) / NormalDist().inv_cdf(0.9)
    fitted = middle + NormalDist().inv_cdf(_TAIL) * deviation * (1 + 3 / len(logs))
    observed = np.quantile(logs, 0.99)
    # Where rows repeat each other the median is zero, and the fit says nothing.
    return math.exp(min(max(fitted, observed), logs.max() + math.log(4), upper + math.log(25)))


def fit_domain(spectra: Matrix, folds: Folds, rounding: Matrix) -> tuple[Domain, Matrix]:
    """A domain with limits from held-out rows, and those rows' fractions (NaN where not held out).

    `rounding` holds changes to preprocessed spectra that mean nothing; they set the floor of Q's limit.
    """
    rows, channels = spectra.shape
    count = max(min(_MOST_AXES, rows // 4, channels // 2), min(rows // 2, channels, 4))
    floor = float(np.median(np.vecdot(rounding, rounding))) + 1e-300
    whole = _fit(spectra, count, floor / channels)
    measures = np.full((rows, 3), np.nan)
    for fitted, held in folds:
        measures[held] = Gauge(_fit(spectra[fitted], len(whole.axes), floor / channels))(spectra[held])
    t2, q, neighbor = (_ALLOWANCE * tail_limit(own) for own in measures[np.isfinite(measures[:, 0])].T)
    limits = max(t2, len(whole.axes)), max(q, floor), max(neighbor, 0.25)
    return replace(whole, limits=limits), measures / limits
