"""The control chart of lab minus published, and the statistics of its recent points."""

import math
from collections.abc import Sequence

import numpy as np

from assayd.calibration.statistics import agreement
from assayd.service import clock
from assayd.service.lab.messages import ChartAlarm, Pair, Score
from assayd.service.lab.store import LabValue

SCORED = 30
RUN = 9
ALARMS = {
    "beyond_3_sep": "the last lab value is over 3 SEP from what was published",
    "two_of_three_beyond_2_sep": "two of the last three lab values are over 2 SEP from what was published",
    "nine_on_one_side": "the last nine lab values lie on one side of what was published",
}


def alarm(points: Sequence[float]) -> ChartAlarm | None:
    """The rule that the last of some differences breaks. They are in units of the SEP."""
    side = math.copysign(1, points[-1])
    if abs(points[-1]) > 3:
        return "beyond_3_sep"
    if abs(points[-1]) > 2 and any(side * point > 2 for point in points[-3:-1]):
        return "two_of_three_beyond_2_sep"
    return "nine_on_one_side" if sum(side * point > 0 for point in points[-RUN:]) == RUN else None


def pairs(values: Sequence[LabValue]) -> list[Pair]:
    """One target's points, from its values in order of time."""
    points, charted = [], []
    for each in values:
        sample = each.sample
        predicted = difference = sep = broken = None
        if published := sample.published.get(each.target):
            predicted, difference, sep = published.value, each.value - published.value, published.sep
            points.append(difference / sep)
            broken = alarm(points)
        where = (each.target, sample.id, sample.sequence, clock.text(sample.measured_at))
        how = (sample.calibration, sample.spectra, each.held, broken)
        charted.append(Pair(*where, each.value, predicted, difference, sep, *how))
    return charted


def student(freedom: int) -> float:
    """Student's t for a two-sided 95% test; from 3 degrees of freedom on by its expansion, to within 0.2%."""
    if freedom < 3:
        return (12.706, 4.303)[freedom - 1]
    return 1.96 + 2.372 / freedom + 2.823 / freedom**2 + 2.556 / freedom**3 + 1.59 / freedom**4


def score(charted: Sequence[Pair]) -> Score | None:
    """The statistics of the last points."""
    recent = [pair for pair in charted if pair.predicted is not None][-SCORED:]
    if not recent:
        return None
    found = agreement(np.array([pair.lab for pair in recent]), np.array([pair.predicted for pair in recent]))
    sep = found.sep if found.rows > 1 else None
    significant = sep is not None and abs(found.bias) > student(found.rows - 1) * sep / math.sqrt(found.rows)
    return Score(found.rows, found.bias, sep, found.rmse, significant, recent[-1].alarm)
