"""Give each predicted value its interval, its quality and the reasons for it."""

import math
from collections.abc import Sequence

from assayd.calibration.definition import Target
from assayd.calibration.intervals import widening
from assayd.calibration.result import Diagnostics, Prediction, Reason, Value

_RANGE_MARGIN = 0.05  # of the references' span; beyond that and the interval, a value is clearly outside
_OUTSIDE = {
    "t2": "The spectrum is more extreme than the calibration's (T2 at {} times its limit).",
    "q": "The spectrum has features that the calibration has not seen (Q at {} times its limit).",
    "neighbor": "No calibration spectrum is close to this one (distance at {} times its limit).",
}


def reject(calibration: str, targets: Sequence[Target], reason: Reason) -> Prediction:
    """A bad result, which has no numbers."""
    values = {target.name: Value(None, target.unit, None, None, "bad") for target in targets}
    return Prediction(calibration, "bad", (reason,), values, Diagnostics())


def judge(
    calibration: str,
    targets: Sequence[Target],
    numbers: Sequence[float],
    fractions: Sequence[Sequence[float]],
    doubts: Sequence[Reason],
) -> Prediction:
    """The result for one spectrum, from each target's number and domain fractions and the raw checks."""
    if not math.isfinite(sum(numbers) + sum(map(sum, fractions))):
        message = "Preprocessing or the model gave no finite number for this spectrum. Check the measurement."
        return reject(calibration, targets, Reason("not_finite", message))
    t2, q, squared_distance = map(max, zip(*fractions, strict=True))
    diagnostics = Diagnostics(t2, q, math.sqrt(squared_distance))
    reasons = list(doubts)
    if max(t2, q, squared_distance) > 1:
        for code, sentence in _OUTSIDE.items():
            if (fraction := getattr(diagnostics, code)) > 1:
                reasons.append(Reason(code, sentence.format(f"{fraction:.{2 if fraction < 10 else 0}f}")))
    values = {}
    for target, number, own in zip(targets, numbers, fractions, strict=True):
        novelty = max(own)
        beyond = max(number - target.highest, target.lowest - number, 0)
        in_range = beyond <= max(_RANGE_MARGIN * (target.highest - target.lowest), target.half_width)
        if not in_range:
            span = f"{target.lowest:.4g} to {target.highest:.4g}"
            reasons.append(Reason("range", f"{target.name} is {number:.4g}, outside the references' {span}."))
        half = target.half_width * widening(novelty) + beyond  # curved models flatten past their references
        good = in_range and novelty <= 1 and not doubts
        values[target.name] = Value(
            number, target.unit, number - half, number + half, "good" if good else "uncertain"
        )
    return Prediction(calibration, "uncertain" if reasons else "good", tuple(reasons), values, diagnostics)
