"""How well predictions agree with reference values."""

import math
from typing import Any

import numpy as np
from msgspec import Struct

from assayd.arrays import Matrix, Vector


class Agreement(Struct, frozen=True):
    """Statistics of predicted minus reference; NaN where the rows are too few to give one.

    `slope` is that of reference on predicted, and `rse` the relative standard error in percent.
    """

    rows: int
    rmse: float
    bias: float
    sep: float
    slope: float
    r2: float
    rpd: float
    rse: float


def _ratio(numerator: Any, denominator: Any) -> float:
    return float(numerator / denominator) if denominator > 0 else math.nan


def rmse(predicted: Vector, references: Vector) -> float:
    """The root mean square error over the entries where both are known."""
    errors = (predicted - references).ravel()
    errors = errors[~np.isnan(errors)]
    return math.sqrt(_ratio(errors @ errors, len(errors)))


def relative_standard_error(predicted: Matrix, references: Matrix) -> float:
    """100 sqrt(sum error^2 / sum reference^2), for one target or over several."""
    known = np.isfinite(predicted) & np.isfinite(references)
    return 100 * math.sqrt(
        _ratio(np.sum((predicted - references)[known] ** 2), np.sum(references[known] ** 2))
    )


def agreement(predicted: Vector, references: Vector) -> Agreement:
    """The statistics over the rows where both are known."""
    known = np.isfinite(predicted) & np.isfinite(references)
    predicted, references, rows = predicted[known], references[known], int(known.sum())
    errors = predicted - references
    bias = _ratio(errors.sum(), rows)
    centred, centred_predicted = (values - _ratio(values.sum(), rows) for values in (references, predicted))
    sep = math.sqrt(_ratio(np.sum((errors - bias) ** 2), rows - 1))
    return Agreement(
        rows=rows,
        rmse=rmse(predicted, references),
        bias=bias,
        sep=sep,
        slope=_ratio(centred @ centred_predicted, centred_predicted @ centred_predicted),
        r2=1 - _ratio(errors @ errors, centred @ centred),
        rpd=_ratio(math.sqrt(_ratio(centred @ centred, rows - 1)), sep),
        rse=relative_standard_error(predicted, references),
    )
