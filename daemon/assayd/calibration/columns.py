"""A prediction as CSV columns, the same in every table that assayd writes."""

from collections.abc import Sequence

from assayd.calibration.result import Prediction, Value
from assayd.spreadsheet import as_text

_ABSENT = Value(None, "", None, None, "bad")


def header(targets: Sequence[str]) -> list[str]:
    """The names of the columns that `cells` fills."""
    per_target = [as_text(name + suffix) for name in targets for suffix in ("", "_low", "_high", "_quality")]
    return ["quality", *per_target, "t2", "q", "neighbor", "reasons", "calibration"]


def cells(prediction: Prediction, targets: Sequence[str]) -> list[str | float | None]:
    """One row for `csv.writer`, which writes None as an empty cell."""
    row: list[str | float | None] = [prediction.quality]
    for name in targets:
        value = prediction.values.get(name, _ABSENT)
        row += [value.value, value.low, value.high, value.quality]
    diagnostics = prediction.diagnostics
    reasons = " ".join(f"{reason.code}: {reason.message}" for reason in prediction.reasons)
    return [*row, diagnostics.t2, diagnostics.q, diagnostics.neighbor, reasons, prediction.calibration]
