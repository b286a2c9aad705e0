"""Compare a calibration's results with reference values."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from assayd.arrays import Vector
from assayd.calibration.result import Prediction
from assayd.calibration.statistics import Agreement, agreement, rmse


class Validation(Struct, frozen=True):
    """One target's results on the rows that have a reference.

    `agreement` is over all that have a value; `rmse_good` and the intervals' `coverage` over the good ones.
    """

    agreement: Agreement
    good: int
    uncertain: int
    bad: int
    rmse_good: float
    coverage: float


def validate(predictions: Sequence[Prediction], name: str, references: Vector) -> Validation:
    """Score one target's results against their references, which are NaN where unknown."""
    known = np.flatnonzero(np.isfinite(references))
    values, references = [predictions[row].values[name] for row in known.tolist()], references[known]
    predicted, low, high = np.array([(v.value, v.low, v.high) for v in values], dtype=float).reshape(-1, 3).T
    qualities = [value.quality for value in values]
    good = np.array([quality == "good" for quality in qualities], dtype=bool)
    covered = ((low <= references) & (references <= high))[good]
    return Validation(
        agreement(predicted, references),
        qualities.count("good"),
        qualities.count("uncertain"),
        qualities.count("bad"),
        rmse(predicted[good], references[good]),
        float(covered.mean()) if len(covered) else math.nan,
    )
