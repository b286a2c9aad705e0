"""Results as CSV, the same in the daily files, `assayd export` and downloads."""

import csv
import io
from collections.abc import Iterable, Sequence

from assayd.calibration import columns
from assayd.calibration.result import Prediction, Value
from assayd.service.messages import Result
from assayd.spreadsheet import as_text


def header(targets: Sequence[str]) -> list[str]:
    """The names of the columns that `cells` fills."""
    return [
        "stream",
        "sequence",
        "id",
        "measured_at",
        "published_at",
        "late",
        "grade",
        *columns.header(targets),
    ]


def cells(result: Result, targets: Sequence[str]) -> list[object]:
    """One row for `csv.writer`."""
    values = {
        name: Value(each.value, each.unit, each.low, each.high, each.quality)
        for name, each in result.values.items()
    }
    prediction = Prediction(
        result.calibration or "", result.quality, result.reasons, values, result.diagnostics
    )
    return [
        result.stream,
        result.sequence,
        as_text(result.id or ""),
        result.measured_at,
        result.published_at,
        "true" if result.late else "false",
        as_text(result.grade or ""),
        *columns.cells(prediction, targets),
    ]


def lines(rows: Iterable[Sequence[object]]) -> bytes:
    """Rows as UTF-8 CSV."""
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()
