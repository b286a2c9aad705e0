import pytest

from assayd.calibration import Value
from assayd.service.conditioning import Memory, condition
from assayd.service.config import TargetSettings


def published(numbers, uncertain=(), **settings):
    """The values after conditioning, for numbers that come a second apart; None is a bad one."""
    memory, values = Memory(), []
    for second, number in enumerate(numbers):
        value = Value(None, "%", None, None, "bad")
        if number is not None:
            value = Value(number, "%", number - 1, number + 1, "uncertain" if second in uncertain else "good")
        conditioned, memory = condition(value, TargetSettings(**settings), memory, second)
        values.append(conditioned)
    return values


def test_an_alarm_waits_for_its_delay_and_a_dip_starts_that_again():
    alarms = [each.alarm for each in published([11, 11, 9, 11, 11, 11], high=10, delay=2)]
    assert alarms == [None, None, None, None, None, "high"]


def test_an_alarm_holds_within_its_deadband_and_over_a_bad_result():
    alarms = [each.alarm for each in published([4, 5.5, None, 6.5, 5.5], low=5, deadband=1)]
    assert alarms == ["low", "low", "low", None, None]


@pytest.mark.parametrize(("filter", "last"), [("mean", 5), ("median", 4)])
def test_a_filter_skips_bad_results_and_keeps_the_raw_value(filter, last):
    values = published([100, 2, None, 4, 9], filter=filter, window=3)
    assert (values[2].value, values[2].quality) == (None, "bad")
    assert (values[-1].value, values[-1].raw, values[-1].low) == (last, 9, last - 1)


def test_a_filtered_value_is_uncertain_while_its_window_holds_an_uncertain_one():
    qualities = [each.quality for each in published([1, 1, 1, 1], uncertain=[1], filter="mean", window=2)]
    assert qualities == ["good", "uncertain", "uncertain", "good"]
