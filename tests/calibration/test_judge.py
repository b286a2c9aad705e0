import math

from assayd.calibration.definition import Target
from assayd.calibration.judge import judge
from assayd.calibration.result import Reason

TARGETS = [Target("fat", "%", 0.0, 50.0, 1.0), Target("water", "%", 40.0, 80.0, 1.0)]
INSIDE = [0.2, 0.3, 0.04]


def judged(numbers=(20.0, 60.0), fractions=(INSIDE, INSIDE), doubts=()):
    result = judge("id", TARGETS, numbers, fractions, doubts)
    qualities = [result.quality, *(value.quality for value in result.values.values())]
    return result, qualities, [reason.code for reason in result.reasons]


def test_a_spectrum_inside_the_domain_is_good():
    result, qualities, codes = judged()
    assert (qualities, codes) == (["good"] * 3, [])
    assert result.values["fat"].low < 20 < result.values["fat"].high


def test_a_value_clearly_outside_the_references_makes_only_its_own_target_uncertain():
    assert judged((51.0, 60.0))[1] == ["good"] * 3
    assert judged((70.0, 60.0))[1:] == (["uncertain", "uncertain", "good"], ["range"])


def test_the_interval_widens_past_the_references():
    inside, past = (judged((number, 60.0))[0].values["fat"] for number in (50.0, 52.0))
    assert math.isclose(past.high - past.value, inside.high - inside.value + 2)


def test_outside_a_domain_the_value_is_given_with_a_wider_interval():
    result, qualities, codes = judged(fractions=(INSIDE, [0.2, 1500.0, 0.04]))
    assert (qualities, codes) == (["uncertain", "good", "uncertain"], ["q"])
    assert "1500 times" in result.reasons[0].message
    assert result.values["water"].high - 60 > 3 * (result.values["fat"].high - 20)


def test_a_doubt_about_the_raw_spectrum_touches_every_target():
    assert judged(doubts=[Reason("raw_level", "")])[1:] == (["uncertain"] * 3, ["raw_level"])


def test_a_number_that_is_not_finite_is_bad_and_withheld():
    for result, qualities, codes in (judged((math.inf, 60.0)), judged(fractions=(INSIDE, [0, math.nan, 0]))):
        assert (qualities, codes, result.values["fat"].value) == (["bad"] * 3, ["not_finite"], None)
