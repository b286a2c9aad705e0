import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from assayd.calibration.learning.screening import screen


def held(errors, span=20.0):
    """With a forecast of the last believed error, and a standard error of 0.1."""
    screened = screen(
        len(errors), lambda earlier, at: errors[at] - (errors[earlier[-1]] if earlier else 0), 0.1, span
    )
    return sorted(set(range(len(errors))) - set(screened.accepted))


def test_one_or_two_surprises_are_held_back():
    assert held([0.1, 0, 5, -0.1, 0]) == [2]
    assert held([5, 5.1, 0, 0.1]) == [0, 1]


def test_three_surprises_that_agree_are_drift_even_around_a_typo():
    assert held([0, 0.1, 15, 15.1, 90, 14.9, 15]) == [4]


def test_surprises_that_disagree_or_lie_far_apart_stay_held():
    assert held([0, 0, 0, 0, 15, -15, 40]) == [4, 5, 6]
    assert held([5, 0, 0, 0, 5, 0, 0, 0, 5]) == [0, 4, 8]


def test_a_drift_does_not_open_the_door_to_a_typo_of_its_own_size():
    assert held([2, 2.1, 1.9, 4]) == [3]


def test_errors_that_are_large_as_a_rule_are_believed():
    assert held([1.0, -0.5, 1.5, -1.0, 0.8, -1.2]) == []


def test_values_in_the_wrong_unit_are_never_believed():
    assert held([0, 1000, 1001, 999, 1000]) == [1, 2, 3, 4]


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.floats(-0.19, 0.19), max_size=30), st.floats(0.7, 1e9), st.integers(0, 30))
def test_a_single_typo_is_held_wherever_it_stands(errors, typo, at):
    at = min(at, len(errors))
    assert held(np.insert(errors, at, typo + 2)) == [at]
