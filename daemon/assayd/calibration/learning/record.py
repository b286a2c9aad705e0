"""What follows from the errors that were made on lab values before they were learned."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from assayd.arrays import Vector
from assayd.calibration.intervals import half_width
from assayd.calibration.learning.drift import MEMORY

_LEAST_JUDGED = 2  # before an update can be called better
_LEAST_FOR_TRUST = 4  # before spectra like the lab's can be good
_CLEARLY = 0.7  # as a ratio of mean squared errors
_MOST_STRETCH = 30.0
_USUAL_NOVELTY = 0.3


class Trial(Struct, frozen=True):
    """One lab value, predicted by the trained calibration and by one that had learned the earlier values.

    `fractions` are those of the grown domain's limits. An error is not `telling` if nothing had been learned
    yet, or if it first showed a drift.
    """

    trained_error: float
    learned_error: float
    fractions: tuple[float, ...]
    telling: bool


def _recent_mean(numbers: Vector) -> float:
    return float(np.average(numbers, weights=MEMORY ** np.arange(len(numbers), 0, -1)))


def is_better(learned: Vector, trained: Vector) -> bool:
    """Whether learning has lately made the smaller error most times, and clearly so on the whole."""
    if len(learned) < _LEAST_JUDGED:
        return False
    wins = _recent_mean((np.abs(learned) < np.abs(trained)).astype(float))
    return wins > 0.5 and _recent_mean(learned**2) < _CLEARLY * _recent_mean(trained**2)


def is_worse(learned: Vector, trained: Vector) -> bool:
    """Whether the trained calibration has clearly made the smaller errors."""
    return is_better(trained, learned)


def trust(trials: Sequence[Trial], errors: Vector) -> tuple[tuple[float, float, float] | None, float]:
    """The factors for the grown domain's limits, and the half-width with which intervals held on the trials.

    Until a few telling errors have followed the last drift, there are no factors, and the errors that showed
    the drift count too.
    """
    fractions = np.array([trial.fractions for trial in trials])
    telling = np.array([trial.telling for trial in trials])
    stretch = None
    if telling.sum() >= _LEAST_FOR_TRUST:
        middle, upper = np.quantile(fractions[telling], [0.5, 0.8], axis=0)
        t2, q, neighbor = np.minimum(4 * middle, 1.5 * upper).clip(1, _MOST_STRETCH).tolist()
        stretch = (t2, q, neighbor)
        fractions = fractions / stretch
    if stretch and telling[-_LEAST_FOR_TRUST:].all():
        errors, fractions = errors[telling], fractions[telling]
    # The domain has grown since the trials, so spectra like theirs will now get less widening.
    half = half_width(errors, fractions.max(axis=1).clip(max=_USUAL_NOVELTY))
    return stretch, half * (1 + 3 / len(errors))  # a few samples in a row are more alike than those to come
