"""Tell a wild lab value from drift: one surprise is held back, and several that agree are believed."""

from collections.abc import Callable, Sequence

import numpy as np
from msgspec import Struct

AGREEING = 3  # this many surprises of one size are drift
_PATIENCE = 5  # values for which a surprise waits for others to agree
SURPRISE = 4.0  # standard errors
_RECENT = 9
_ABSURD = 10.0  # times the references' span: such an error is a slip of the unit, however often it comes


class Screened(Struct, frozen=True):
    """The values to learn from, by index. `heralds` are those of them that first showed a drift."""

    accepted: list[int]
    heralds: set[int]


def screen(count: int, error: Callable[[Sequence[int], int], float], sep: float, span: float) -> Screened:
    """Go through values in order of time.

    `error(earlier, index)` is how far a value lies from what some earlier ones lead one to expect. `sep` is
    the trained calibration's standard error, and `span` that of its references.
    """
    accepted: list[int] = []
    heralds: set[int] = set()
    errors: list[float] = []
    waiting: list[int] = []
    for index in range(count):
        errors.append(error(accepted, index))
        waiting = [each for each in waiting if each > index - _PATIENCE]
        if abs(errors[index]) > _ABSURD * max(span, sep):
            errors[index] = 0.0  # so that it does not widen the tolerance
            continue
        waiting.append(index)
        believed = [each for each in waiting if 0.5 <= errors[each] / (errors[index] or np.inf) <= 2]
        if len(believed) >= AGREEING and abs(errors[index]) > _tolerance(errors[: believed[0]], sep, span):
            heralds.update(believed[: AGREEING - 1])
            # The drift is now expected, so only their differences tell of the values' scatter.
            middle = float(np.median([errors[each] for each in believed]))
            for each in believed:
                errors[each] -= middle
        else:
            believed = [each for each in waiting if abs(errors[each]) <= _tolerance(errors, sep, span)]
        accepted = sorted(accepted + believed)
        waiting = [each for each in waiting if each not in believed]
    return Screened(accepted, heralds)


def _tolerance(errors: Sequence[float], sep: float, span: float) -> float:
    """The largest error that is no surprise. It widens where errors are large as a rule."""
    sizes = sorted(map(abs, errors[-_RECENT:]))
    usual = min(sizes[len(sizes) // 2], sizes[-AGREEING]) if len(sizes) >= AGREEING else 0.0
    return max(SURPRISE * sep, min(SURPRISE * usual / 0.6745, span / 2))
