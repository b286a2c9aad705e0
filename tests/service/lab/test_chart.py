import pytest
from scipy import stats

from assayd.service.lab.chart import alarm, student


@pytest.mark.parametrize(
    ("points", "rule"),
    [
        ([0, -3.1], "beyond_3_sep"),
        ([3.1, 0], None),
        ([2.1, 0, 2.1], "two_of_three_beyond_2_sep"),
        ([-2.1, 0, 2.1], None),
        ([2.1, 0, 0, 2.1], None),
        ([-0.1] * 9, "nine_on_one_side"),
        ([-0.1] + [0.1] * 8, None),
        ([0] * 9, None),
    ],
)
def test_the_chart_alarms_by_its_three_rules(points, rule):
    assert alarm(points) == rule


def test_students_t_agrees_with_scipy():
    for freedom in range(1, 40):
        assert student(freedom) == pytest.approx(stats.t.ppf(0.975, freedom), rel=2e-3)
