"""What a calibration says of one spectrum."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

Quality = Literal["good", "uncertain", "bad"]
_SEVERITY: tuple[Quality, ...] = ("good", "uncertain", "bad")


def worst(qualities: Iterable[Quality]) -> Quality:
    """The most severe of some qualities."""
    return max(qualities, key=_SEVERITY.index, default="good")


class Reason(Struct, frozen=True):
    """Why a result is not good: a stable code and a sentence."""

    code: str
    message: str


class Value(Struct, frozen=True):
    """One target's prediction and its 95% interval; the numbers are None when it is bad."""

    value: float | None
    unit: str
    low: float | None
    high: float | None
    quality: Quality


class Diagnostics(Struct, frozen=True):
    """Distances from the calibration's domain as fractions of their limits; None when bad."""

    t2: float | None = None
    q: float | None = None
    neighbor: float | None = None


class Prediction(Struct, frozen=True):
    """Every target's value for one spectrum, named by the calibration that made it."""

    calibration: str
    quality: Quality
    reasons: tuple[Reason, ...]
    values: dict[str, Value]
    diagnostics: Diagnostics
