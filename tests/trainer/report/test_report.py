import re
import subprocess
from html.parser import HTMLParser

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from assayd_trainer.report import Line, Points, Rule, Spectra, chart, paragraph, section, table
from assayd_trainer.report.calibration import calibration_report
from assayd_trainer.report.scale import Scale
from assayd_trainer.report.verdicts import warnings
from tests.support import program
from tests.trainer.tables import mixtures, training, usual_table, write_table

SETS = ["train"] * 30 + ["test"] * 10


class Page(HTMLParser):
    """What a browser would make of some markup."""

    def __init__(self, markup):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), [], []
        self.feed(markup)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes += attrs

    def handle_data(self, data):
        self.texts.append(data.strip())


def vertices(markup):
    """The pixels of a chart's first series."""
    shapes = [value for key, value in Page(markup).attributes if key == "d"]
    return np.array(re.findall(r"(-?[\d.]+) (-?[\d.]+)", shapes[2]), float)


def test_report_has_every_chart_and_statistic_and_needs_nothing_else(tmp_path):
    trained = training(usual_table(tmp_path, set=SETS), targets=["a", "b"], steps=[{"name": "snv"}])
    report = calibration_report(trained, [section("Search", paragraph("It won."))])
    page = Page(report)
    charts = ["As measured", "After preprocessing", "Error against complexity", "Predicted against reference"]
    charts += ["Residuals", "T² against Q", "Regression coefficients", "Relative error of each sample"]
    statistics = [
        "RMSEC",
        "RMSECV",
        "RMSEP",
        "Bias",
        "SEP",
        "Slope",
        "R²",
        "RPD",
        "RSE, %",
        "RSE, all targets",
    ]
    assert {*charts, *statistics, "Suspect standards", "It won."} <= set(page.texts)
    assert (
        f"{trained.calibration.metrics['b']['rmsep']:.4g}" in page.texts and trained.calibration.id in report
    )
    assert not page.tags & {"script", "link", "img", "iframe"}
    assert not re.search(r"https?:|url\(|\bnan\b", report)


def test_users_text_stays_text(tmp_path):
    name, unit = "<script>a</script> & b", '"><img src=x>'
    spectra, amounts = mixtures(20)
    path = write_table(tmp_path, spectra, sample=[f"<i>{row}" for row in range(20)], **{name: amounts[:, 0]})
    page = Page(calibration_report(training(path, targets=[name], units={name: unit})))
    assert not page.tags & {"script", "img", "i"}
    assert {name, f"reference ({unit})", "<i>3"} <= set(page.texts)


def test_a_blend_lists_its_members_and_a_methods_own_findings(tmp_path):
    members = [
        {"steps": [], "weight": 3},
        {"steps": [], "wavelengths": [1018, 1030, 1042], "model": {"name": "ils"}},
    ]
    texts = Page(
        calibration_report(training(usual_table(tmp_path), member=members, optimism={"a": 1.25}))
    ).texts
    assert {
        "blend of PLS, ILS",
        "0.750",
        "Member 2: F test and t tests",
        "Member 2: Selected wavelengths",
    } <= set(texts)
    assert any("scaled by 1.25" in text for text in texts)


def test_a_sound_calibration_has_no_warning_and_shifted_test_rows_raise_one(tmp_path):
    assert warnings(training(usual_table(tmp_path, set=SETS))) == []
    shifted = mixtures()[1][:, 0] + 0.1 * (np.arange(40) >= 30)
    found = " ".join(warnings(training(usual_table(tmp_path, set=SETS, a=shifted))))
    assert "well above RMSECV" in found and "intervals hold only 0%" in found


def test_test_rows_that_are_all_bad_still_give_a_report(tmp_path):
    spectra, amounts = mixtures()
    spectra[30:] = 0.5
    trained = training(
        write_table(tmp_path, spectra, a=amounts[:, 0], set=SETS),
        steps=[{"name": "snv"}],
        selection={"name": "mwpls"},
    )
    assert "10 of 10 test rows are not marked good" in calibration_report(trained)


def test_report_prints_with_its_charts_text(tmp_path):
    (tmp_path / "report.html").write_text(
        calibration_report(training(usual_table(tmp_path))), encoding="utf-8"
    )
    options = [
        "--headless",
        "--no-sandbox",
        "--disable-background-networking",
        f"--user-data-dir={tmp_path / 'browser'}",
    ]
    target = [f"--print-to-pdf={tmp_path / 'report.pdf'}", (tmp_path / "report.html").as_uri()]
    subprocess.run([program("chromium"), *options, *target], check=True, capture_output=True)
    text = subprocess.check_output([program("pdftotext"), tmp_path / "report.pdf", "-"], encoding="utf-8")
    assert "Q / limit" in text and 2 <= text.count("\f") <= 5


def test_points_fall_where_the_axes_say():
    markup = chart("t", "x", "y", Points([0, 10, 5], [0, 10, np.nan]), Rule())
    (left, bottom), (right, top) = vertices(markup)
    ticks = re.findall(r'<text x="(\d+)" y="(\d+)"[^>]*>(?:0|10)</text>', markup)
    (zero, _), (ten, _), (_, low), (_, high) = np.array(ticks, float)
    np.testing.assert_allclose([left, right, bottom, top], [zero, ten, low - 4, high - 4], atol=0.6)


def test_large_inputs_are_thinned_without_losing_a_peak_or_a_stray_point():
    x, y = np.arange(50_000), np.random.default_rng(0).normal(0, 0.01, 50_000)
    y[31_337] = 1
    for mark in (Line(x, y), Points(x, y), Spectra(x, y[None])):
        drawn = vertices(chart("t", "x", "y", mark))
        assert len(drawn) < 2000 and np.count_nonzero(drawn[:, 1] < 50) == 1


@given(values=st.lists(st.floats(width=32), max_size=5), log=st.booleans())
def test_any_values_give_a_few_distinct_ticks_inside_the_frame(values, log):
    ticks = Scale.of(np.array(values, dtype=float), 0, 100, log).ticks()
    assert 1 <= len({label for _, label in ticks}) == len(ticks) <= 10
    assert all(-0.01 <= pixel <= 100.01 for pixel, _ in ticks)


@pytest.mark.parametrize(
    ("value", "text"), [(0.123456, "0.1235"), (12345.6, "12346"), (np.nan, "\N{EN DASH}"), (np.int64(7), "7")]
)
def test_table_shows_numbers_with_four_digits(value, text):
    assert text in Page(table(["x"], [[value]])).texts


def test_a_long_table_says_that_it_is_cut():
    assert "The first 3 of 9 rows are shown." in Page(table(["x"], [[row] for row in range(9)], most=3)).texts
