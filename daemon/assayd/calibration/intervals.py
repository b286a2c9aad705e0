"""95% intervals from held-out residuals (normalised conformal prediction)."""

import math

import numpy as np

from assayd.arrays import Vector

COVERAGE = 0.95
_ENOUGH_ROWS = 120


def widening(novelty: float) -> float:
    """How much wider the interval is at a given fraction of the domain's (squared) limits: twice at 1."""
    return math.sqrt(1 + 3 * novelty)


def half_width(residuals: Vector, novelty: Vector) -> float:
    """The half-width at the centre of the domain with which the intervals hold on held-out rows."""
    known = np.isfinite(residuals) & np.isfinite(novelty)
    scores = np.sort(
        np.abs(residuals[known]) / np.array([widening(value) for value in novelty[known].tolist()])
    )
    count = len(scores)
    ranked = float(scores[min(math.ceil((count + 1) * COVERAGE), count) - 1])
    if count >= _ENOUGH_ROWS:
        return ranked
    # The rank then rests on a handful of rows, so Student's t (by its expansion in 1/n) is a floor.
    student = 1.96 + 2.37 / count + 2.82 / count**2 + 2.56 / count**3
    return max(ranked, student * math.sqrt(np.mean(scores**2)))
