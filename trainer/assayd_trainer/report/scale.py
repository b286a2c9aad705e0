"""A chart's axis: from values to pixels, with round ticks."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from assayd.arrays import Vector

_MOST_TICKS = 8


def _logarithm(values: Vector) -> Vector:
    return np.log10(np.where(values > 0, values, np.nan))


@dataclass(frozen=True)
class Scale:
    """Maps `low` to the pixel `start` and `high` to `stop`. With `log`, those two are exponents."""

    low: float
    high: float
    start: float
    stop: float
    log: bool
    whole: bool  # the values are counts, so ticks between them would mean nothing

    @classmethod
    def of(cls, values: Vector, start: float, stop: float, log: bool) -> Self:
        """A scale with a little room around the values that can be drawn."""
        values = _logarithm(values) if log else values
        values = values[np.isfinite(values)]
        low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 1.0)
        size = max(abs(low), abs(high))
        room = 0.04 * (high - low) if high - low > 1e-9 * size else 0.1 * size or 1.0
        return cls(low - room, high + room, start, stop, log, bool((values == values.round()).all()))

    def __call__(self, values: Vector) -> Vector:
        values = _logarithm(values) if self.log else values
        return self.start + (values - self.low) * (self.stop - self.start) / (self.high - self.low)

    def ticks(self) -> list[tuple[float, str]]:
        """Each tick's pixel and label."""
        if not self.log:
            values = _round_steps(self.low, self.high, 1 if self.whole else 0)
        elif self.high - self.low < 1:
            values = _round_steps(10**self.low, 10**self.high, 0)
        elif self.high - self.low < 2.5:
            values = np.outer(10.0 ** np.arange(math.floor(self.low), self.high), [1, 2, 5]).ravel()
            values = values[(values >= 10**self.low) & (values <= 10**self.high)]
        else:
            values = 10 ** _round_steps(self.low, self.high, 1)
        return list(zip(self(values), _labels(values), strict=True))


def _round_steps(low: float, high: float, least: float) -> Vector:
    rough = max((high - low) / _MOST_TICKS, least)
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= rough)
    return np.arange(math.ceil(low / step), math.floor(high / step) + 1, dtype=np.float64) * step


def _labels(values: Vector) -> list[str]:
    """All in plain digits, or where that is long, all with an exponent."""
    labels = [np.format_float_positional(value, 10, fractional=False, trim="-") for value in values]
    short = [
        np.format_float_scientific(value, 9, trim="-", exp_digits=1) if value else "0" for value in values
    ]
    if max(map(len, labels), default=0) > max([7, *map(len, short)]):
        labels = [label.replace("+", "") for label in short]
    return [label.replace("-", "\N{MINUS SIGN}") for label in labels]
