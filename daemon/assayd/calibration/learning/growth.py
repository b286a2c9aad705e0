"""Widen a library, a domain and the raw limits to take in new spectra, without their training rows."""

import numpy as np
from msgspec.structs import replace

from assayd.arrays import Mask, Matrix, Vector
from assayd.calibration.domain import Domain, Gauge
from assayd.calibration.learning.screening import AGREEING
from assayd.calibration.models.library import Library
from assayd.calibration.models.lwpls import Lwpls
from assayd.calibration.raw import RawLimits, level_and_spread

_MOST_NEW_LIBRARY_AXES = 24  # of a compressed library, whose speed goes by its axes
_MOST_NEW_DOMAIN_AXES = 8
_MOST_SHARE = 0.5  # of the domain's covariance, for spectra from outside it
_REACH = 1.0  # of T2's limit, from the trained mean to theirs; as far again past either end is outside


def _directions(outside: Matrix, axes: Matrix) -> tuple[Matrix, Vector]:
    """The main directions of what `axes` leave of some spectra, and the sum of squares along each."""
    outside = outside - (outside @ axes.T) @ axes  # a second pass, lest rounding leave them askew
    columns, lengths, _ = np.linalg.svd(outside.T, full_matrices=False)
    room = axes.shape[1] - len(axes)
    return columns.T[:room], lengths[:room] ** 2


def _stacked(old: Matrix, new: Matrix) -> Matrix:
    """New rows under old ones, which are zero along the new axes."""
    both = np.zeros((len(old) + len(new), new.shape[1]))
    both[: len(old), : old.shape[1]], both[len(old) :] = old, new
    return both


def grown_library(library: Library, spectra: Matrix) -> Library:
    """A library with more rows. A compressed one gains the axes that hold them as well as its own rows."""
    centred = (spectra - library.mean) / library.scale
    axes = library.axes
    if len(axes) < axes.shape[1] and library.tail is None:
        directions, squares = _directions(centred - (centred @ axes.T) @ axes, axes)
        count = int(np.count_nonzero(squares > 1e-20 * np.vdot(centred, centred)))
        if library.leftover is not None:
            remaining = squares[::-1].cumsum()[::-1] / len(spectra)
            count = min(count, int(np.sum(remaining > 2 * library.leftover.mean())), _MOST_NEW_LIBRARY_AXES)
        axes = np.vstack([axes, directions[:count]])
    scores, leftover = centred @ axes.T, library.leftover
    if leftover is not None:
        leftover = np.r_[leftover, (np.vecdot(centred, centred) - np.vecdot(scores, scores)).clip(min=0)]
    tail = library.tail
    if tail is not None:
        tail = np.vstack([tail, (centred - scores @ axes).astype(tail.dtype)])
    return replace(library, axes=axes, scores=_stacked(library.scores, scores), leftover=leftover, tail=tail)


def grown_lwpls(model: Lwpls, spectra: Matrix, references: Matrix, weights: Vector, old: float) -> Lwpls:
    """An LWPLS model with more rows of the given weights. Its own rows' weights are multiplied by `old`."""
    own = np.ones(len(model.references)) if model.priors is None else model.priors
    positions = model.positions
    if positions is not None and model.projection is not None:
        positions = np.vstack([positions, (spectra - model.library.mean) @ model.projection])
    return replace(
        model,
        library=grown_library(model.library, spectra),
        references=np.vstack([model.references, references]),
        positions=positions,
        priors=np.r_[old * own, weights],
    )


def _accompanied(domain: Domain, gauge: Gauge, spectra: Matrix) -> Mask:
    """Which spectra have enough others that are much nearer to them than the domain's centre is."""
    t2_limit, q_limit, _ = domain.limits
    scores = (spectra - domain.mean) @ domain.axes.T / domain.deviations
    places = np.hstack([scores / t2_limit**0.5, gauge.residuals(spectra) / q_limit**0.5])
    lengths = np.vecdot(places, places)[:, None]
    near = lengths + lengths.T - 2 * places @ places.T < lengths / 2
    accompanied: Mask = near.sum(axis=1) >= AGREEING
    return accompanied


def grown_domain(domain: Domain, spectra: Matrix) -> Domain:
    """A domain that also holds some spectra. Those from outside bring axes and a share of its covariance.

    A lone one from outside may be a fault of the measurement, which must not become usual, so it is left out.
    """
    gauge = Gauge(domain)
    strangers = gauge(spectra).max(axis=1) > 1
    kept = ~strangers | _accompanied(domain, gauge, spectra)
    spectra, strangers = spectra[kept], strangers[kept]
    centred = spectra - domain.mean
    if not (count := int(strangers.sum())):
        return replace(domain, scores=_stacked(domain.scores, centred @ domain.axes.T / domain.deviations))
    directions, squares = _directions(gauge.residuals(spectra[strangers]), domain.axes)
    slight = domain.limits[1] / 10  # the variance that the training rows are granted along a new axis
    new = min(int(np.sum(squares / count > slight)), 1 + count // 3, _MOST_NEW_DOMAIN_AXES)
    axes = np.vstack([domain.axes, directions[: min(new, len(directions) - 1)]])
    along = _stacked(domain.scores * domain.deviations, centred @ axes.T)
    far, share = centred[strangers] @ axes.T, min(count / (count + 10), _MOST_SHARE)
    variances = np.r_[domain.deviations**2, np.full(len(axes) - len(domain.axes), slight)]
    middle = far.mean(axis=0)
    scatter = share * (far - middle).T @ (far - middle) / count
    reach = np.outer(middle, middle) / (_REACH * domain.limits[0])
    # The centre moves half-way, or the opposite change would pass too. The trained variances are kept whole,
    # and the move adds at most `_REACH / 4` of the limit to T2, so what lay within the domain still does.
    t2, q, neighbor = domain.limits
    variances, turn = np.linalg.eigh(np.diag(variances) + scatter + reach)
    deviations = np.sqrt(variances.clip(min=domain.deviations.min() ** 2 * 1e-3))
    scores, limits = (along - middle / 2) @ (turn / deviations), (t2 * (1 + _REACH / 4), q, neighbor)
    return Domain(domain.mean + middle / 2 @ axes, turn.T @ axes, deviations, scores, limits)


def grown_raw_limits(limits: RawLimits, spectra: Matrix) -> RawLimits:
    """Limits that also hold some spectra, but for lone ones, with a quarter of their width to spare."""

    def widened(low: float, high: float, values: Vector) -> tuple[float, float]:
        margin = (high - low) / 4
        return float(min(low, values.min() - margin)), float(max(high, values.max() + margin))

    lone = min(AGREEING - 1, (len(spectra) - 1) // 2)
    levels, spreads = (np.sort(each)[lone : len(spectra) - lone] for each in level_and_spread(spectra))
    low, high = widened(*limits.spread, spreads)
    least = min(limits.spread[0], float(spreads.min()) / 3)
    return replace(limits, level=widened(*limits.level, levels), spread=(max(low, least), high))
