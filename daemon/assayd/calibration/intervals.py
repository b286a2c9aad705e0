"""95% intervals from held-out residuals (normalised conformal prediction)."""

import math

import numpy as np

from assayd.arrays import Vector

COVERAGE = 0.95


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
    rank = math.ceil((count + 1) * COVERAGE)
    if rank <= count:
        return float(scores[rank - 1])
    # Too few rows for a rank to promise 95%: Student's t (by its expansion in 1/n) stands in.
    student = 1.96 + 2.37 / count + 2.82 / count**2 + 2.56 / count**3
    return max(float(scores[-1]), student * math.sqrt(np.mean(scores**2)))
