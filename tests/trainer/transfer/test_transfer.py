"""Transfers between simulated instruments, and on corn."""

import csv
import json

import numpy as np
import pytest
from scipy.interpolate import CubicSpline

from assayd import AssaydError, load
from assayd.calibration import write_calibration
from assayd.calibration.learning.learner import Learner, Sample
from assayd.calibration.learning.lesson import Lesson, apply
from assayd.spectra import read_table
from assayd_trainer import simulator
from assayd_trainer.simulator import AXIS, TARGETS
from assayd_trainer.transfer import METHOD_NAMES, suggest_standards, transfer, transfer_report
from tests.support import assayd, shared, simulated_calibration, trained

COUNT = 12
IDS = [f"s{number}" for number in range(COUNT)]
PRIMARY, AMOUNTS = simulator.standards(COUNT + 60, seed=3)
AGAIN = simulator.measure(AMOUNTS, np.random.default_rng(4))
SECONDARY = 1.05 * CubicSpline(AXIS, AGAIN, axis=1)((AXIS + 1).clip(max=750)) + 0.04 * np.sin(AXIS / 50)
WAVENUMBERS = np.linspace(1e7 / 750, 1e7 / 350, 260)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    path = tmp_path_factory.mktemp("transfer")
    simulated_calibration(path / "ions")
    simulator.write_standards(path / "training.csv", 60)
    return path


@pytest.fixture(scope="module")
def parent(home):
    return load(home / "ions")


@pytest.fixture(scope="module")
def table(home):
    def write(spectra, axis=AXIS, ids=IDS, name="table.csv", **columns):
        simulator.write_table(home / name, axis, spectra[: len(ids)], {"sample": ids, **columns})
        return read_table(home / name)

    return write


@pytest.fixture(scope="module")
def tables(table):
    return table(PRIMARY, name="first.csv"), table(SECONDARY, name="second.csv")


@pytest.fixture(scope="module")
def done(parent, tables):
    return transfer(parent, *tables)


def numbers(calibration, spectra, axis=None):
    results = calibration.predict_many(spectra[COUNT:], axis)
    return np.array([[value.value for value in result.values.values()] for result in results], dtype=float)


def error(calibration, spectra, axis=None):
    return np.sqrt(np.mean((numbers(calibration, spectra, axis) - AMOUNTS[COUNT:]) ** 2))


def coverage(calibration, spectra):
    results = calibration.predict_many(spectra[COUNT:])
    ends = np.array([[(value.low, value.high) for value in result.values.values()] for result in results])
    return np.mean((ends[:, :, 0] <= AMOUNTS[COUNT:]) & (ends[:, :, 1] >= AMOUNTS[COUNT:]))


def good_share(calibration, spectra, axis=None):
    return np.mean([result.quality == "good" for result in calibration.predict_many(spectra[COUNT:], axis)])


def test_the_default_comes_near_the_primarys_own_error(parent, done):
    assert error(parent, SECONDARY) > 20 * error(parent, PRIMARY)
    assert error(done.calibration, SECONDARY) < 1.6 * error(parent, PRIMARY)


def test_the_second_instrument_passes_and_the_first_is_flagged(done):
    assert good_share(done.calibration, SECONDARY) > 0.9
    assert good_share(done.calibration, PRIMARY) == 0 and done.flagged == 1


@pytest.mark.parametrize("method", METHOD_NAMES[1:])
def test_every_method_helps_holds_its_intervals_and_still_sees_a_foreign_band(parent, tables, method):
    result = transfer(parent, *tables, method.upper().replace("-", "_"))
    calibration = result.calibration
    assert error(calibration, SECONDARY) < 0.5 * error(parent, SECONDARY)
    assert coverage(calibration, SECONDARY) >= 0.9
    assert good_share(calibration, SECONDARY + 0.03 * np.exp(-(((AXIS - 610) / 6) ** 2))) == 0
    assert calibration.id in transfer_report(result)


def test_the_reported_error_is_that_of_leaving_each_standard_out(parent, tables):
    first, second = (parent.evaluate(spectra[:COUNT])[0] for spectra in (PRIMARY, SECONDARY))
    differences = second - first
    left_out = [row - np.delete(differences, at, 0).mean(axis=0) for at, row in enumerate(differences)]
    metrics = transfer(parent, *tables, "mean-shift").calibration.metrics
    reported = [metrics[name]["transfer_rmse"] for name in TARGETS]
    np.testing.assert_allclose(reported, np.sqrt(np.mean(np.square(left_out), axis=0)), rtol=1e-7)


def test_slope_and_bias_is_a_straight_line_through_the_predictions(parent, tables):
    first, second = (parent.evaluate(spectra)[0][:, 1] for spectra in (PRIMARY, SECONDARY))
    expected = np.polyval(np.polyfit(second[:COUNT], first[:COUNT], 1), second[COUNT:])
    np.testing.assert_allclose(
        numbers(transfer(parent, *tables, "slope-bias").calibration, SECONDARY)[:, 1], expected
    )


def test_identical_instruments_change_no_value(parent, tables):
    calibration = transfer(parent, tables[0], tables[0]).calibration
    np.testing.assert_allclose(numbers(calibration, PRIMARY), numbers(parent, PRIMARY), atol=1e-4)


@pytest.mark.parametrize(
    ("axis", "spectra"),
    [
        (AXIS[::3], SECONDARY[:, ::3]),
        (WAVENUMBERS, 100 * 10 ** -CubicSpline(AXIS, SECONDARY, axis=1)(1e7 / WAVENUMBERS)),
        (AXIS, 1000 * SECONDARY),
        (AXIS[20:-40], SECONDARY[:, 20:-40]),
        (np.arange(1.0, len(AXIS) + 1), SECONDARY),
    ],
    ids=["coarser", "percent transmittance in cm-1", "milli-absorbance", "narrower", "pixel numbers"],
)
def test_the_second_instrument_may_have_another_axis_and_kind(parent, tables, table, tmp_path, axis, spectra):
    write_calibration(transfer(parent, tables[0], table(spectra, axis)).calibration, tmp_path / "new")
    calibration = load(tmp_path / "new")
    assert error(calibration, spectra) < 0.1 * error(parent, SECONDARY) + 2 * error(parent, PRIMARY)
    assert good_share(calibration, spectra, axis) > 0.7
    fringes = 1 + 0.05 * np.sin(np.arange(len(axis)))
    assert good_share(calibration, fringes * spectra) == 0


LOCAL = {"name": "lwpls", "components": 5, "phi": 1.0}
SLOPES = [
    {"name": "range", "low": 380, "high": 700},
    {"name": "savgol", "window": 9, "polyorder": 2, "deriv": 1},
]


@pytest.mark.parametrize(
    "recipe",
    [
        {"steps": SLOPES, "model": LOCAL},
        {
            "steps": [],
            "model": {"name": "pc-ann", "components": 5, "hidden": 3, "committee": 1, "restarts": 1},
        },
        {"member": [{"steps": SLOPES, "model": {"name": "pls"}}, {"steps": [], "model": LOCAL}]},
    ],
    ids=["lwpls", "onnx", "blend"],
)
def test_any_model_can_be_transferred(home, tables, tmp_path, recipe):
    parent = trained(tmp_path / "old", data=home / "training.csv", targets=["Co"], **recipe).calibration
    write_calibration(transfer(parent, *tables).calibration, tmp_path / "new")
    wanted = numbers(parent, PRIMARY)
    assert np.abs(numbers(parent, SECONDARY) - wanted).mean() > 0.15
    assert np.abs(numbers(load(tmp_path / "new"), SECONDARY) - wanted).mean() < 0.03
    assert good_share(load(tmp_path / "new"), SECONDARY) > 0.8


def test_a_transferred_calibration_can_be_transferred_again(parent, done, tables, table):
    third = 0.9 * SECONDARY[:, ::2] + 0.1
    calibration = transfer(done.calibration, tables[1], table(third, AXIS[::2])).calibration
    assert error(calibration, third) < 2 * error(parent, PRIMARY)
    assert good_share(calibration, third) > 0.9 and good_share(calibration, SECONDARY, AXIS) == 0
    assert calibration.provenance["parent"]["parent"]["id"] == parent.id


def test_lab_values_teach_a_transferred_library_the_second_instruments_drift(tables, tmp_path):
    new = transfer(simulated_calibration(tmp_path / "old", "lwpls"), *tables, "response").calibration
    drifted = SECONDARY + 0.02 * np.exp(-(((AXIS - 510) / 30) ** 2))
    samples = [Sample(IDS[row], row, drifted[row], drifted[row], AMOUNTS[row, 0]) for row in range(COUNT)]
    lesson = Lesson({"Co": Learner(new, new.targets[0], 100, None)(samples).teaching})
    learned = apply(new, lesson, dict(zip(IDS, drifted, strict=False)))
    before, after = (np.abs(numbers(own, drifted) - AMOUNTS[COUNT:])[:, 0].mean() for own in (new, learned))
    assert after < 0.3 * before


def test_its_rows_are_the_second_instruments_with_wider_residuals(parent, done):
    rows = done.calibration.rows
    assert rows.ids == parent.rows.ids
    assert np.abs(done.calibration.evaluate(rows.spectra)[0] - rows.references).mean() < 0.03
    assert np.nanmin(np.abs(rows.residuals) - np.abs(parent.rows.residuals)) >= 0


def test_its_coefficient_table_applies_to_the_second_instruments_spectra(done, tmp_path):
    write_calibration(done.calibration, tmp_path / "new")
    _, intercepts, *rows = csv.reader((tmp_path / "new" / "coefficients.csv").read_text().splitlines())
    by_hand = SECONDARY[COUNT:] @ np.array(rows, dtype=float)[:, 1:] + np.array(intercepts[1:], dtype=float)
    np.testing.assert_allclose(by_hand, numbers(done.calibration, SECONDARY), atol=1e-8)


def test_rows_pair_by_id_whatever_their_order_and_case(parent, tables, table):
    shuffled = table(SECONDARY[COUNT::-1], ids=["extra", *(name.upper() for name in IDS[::-1])])
    result = transfer(parent, tables[0], shuffled, "sst")
    assert result.calibration.id == transfer(parent, *tables, "sst").calibration.id
    assert "extra" in result.standards.notes[0]


def test_replicates_are_left_out_together(parent, tables, table):
    twice = table(np.vstack([SECONDARY[:COUNT]] * 2), ids=IDS * 2)
    once, both = (transfer(parent, tables[0], own, "ds", 8).calibration.metrics for own in (tables[1], twice))
    assert both["Co"]["transfer_rmse"] == pytest.approx(once["Co"]["transfer_rmse"])


def test_a_surfeit_of_standards_is_thinned(parent, tables, monkeypatch):
    monkeypatch.setattr("assayd_trainer.transfer.standards.MOST", 7)
    standards = transfer(parent, *tables, "mean-shift").standards
    assert len(set(standards.ids)) == 7 and "Of 12 secondary spectra, 7" in standards.notes[0]


def test_test_rows_are_no_standards(parent, tables, table):
    marked = table(SECONDARY, set=["train"] * 3 + ["Test"] * (COUNT - 3))
    result = transfer(parent, tables[0], marked)
    assert result.standards.ids == IDS[:3] and "3 standards" in result.warnings[0]


def test_a_mixed_up_standard_is_named(parent, tables, table):
    spectra = SECONDARY.copy()
    spectra[5] = SECONDARY[-1]
    assert "s5" in transfer(parent, tables[0], table(spectra)).warnings[0]


def test_standards_unlike_the_samples_are_refused(parent, table):
    glass = 0.5 + 0.3 * np.sin(AXIS / 9) + 0.05 * PRIMARY
    with pytest.raises(AssaydError, match="Use standards like"):
        transfer(parent, table(glass), table(1.05 * glass + 0.02))


def test_standards_that_span_little_give_intervals_that_hold_beyond_them(parent, table):
    amounts = AMOUNTS.mean(axis=0) + 0.05 * (AMOUNTS - AMOUNTS.mean(axis=0))
    first, second = (simulator.measure(amounts, np.random.default_rng(seed)) for seed in (1, 2))
    result = transfer(parent, table(first), table(1.03 * second), "mean-shift")
    assert "span little" in result.warnings[0]
    assert coverage(result.calibration, 1.03 * AGAIN) >= 0.9


@pytest.mark.parametrize(
    ("spectra", "ids", "words"),
    [
        (SECONDARY, [f"other {name}" for name in IDS], "share 0 sample ids"),
        (SECONDARY, IDS[:2], "at least 3"),
        (SECONDARY[COUNT:], IDS, "do not agree under any map"),
        (np.vstack([SECONDARY[:4], np.ones((8, len(AXIS)))]), IDS, "flat"),
        (np.tile(SECONDARY[0], (COUNT, 1)), IDS, "repeats one spectrum"),
    ],
)
def test_unusable_standards_are_refused(parent, tables, table, spectra, ids, words):
    with pytest.raises(AssaydError, match=rf"table\.csv.*{words}"):
        transfer(parent, tables[0], table(spectra, ids=ids))


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (["sts"], "Did you mean"),
        (["ds", 12], "allow 1 to 11"),
        (["auto", 3], "goes with"),
        (["pds", None, 4], "odd"),
    ],
)
def test_wrong_settings_are_refused(parent, tables, settings, words):
    with pytest.raises(AssaydError, match=words):
        transfer(parent, *tables, *settings)


def test_swapped_tables_are_refused(parent, tables):
    with pytest.raises(AssaydError, match="Swap them"):
        transfer(parent, *tables[::-1])


def test_a_table_without_ids_is_refused(parent, tables, tmp_path):
    simulator.write_table(tmp_path / "bare.csv", AXIS, SECONDARY, {"Co": AMOUNTS[:, 0]})
    with pytest.raises(AssaydError, match='no column "sample"'):
        transfer(parent, tables[0], read_table(tmp_path / "bare.csv"))


def test_suggestions_span_the_samples_and_pass_over_outliers(parent, table):
    spectra = np.vstack([simulator.with_bubble(PRIMARY[0]), PRIMARY[1:]])
    chosen = list(map(int, suggest_standards(parent, 10, table(spectra, ids=range(len(spectra))))))
    assert len(set(chosen)) == 10 and 0 not in chosen
    assert (np.ptp(AMOUNTS[chosen], axis=0) > 0.7 * np.ptp(AMOUNTS, axis=0)).all()
    with pytest.raises(AssaydError, match="asks for 500"):
        suggest_standards(parent, 500)


def test_the_command_writes_a_calibration_that_predict_takes(home, tables, done, tmp_path):
    words = "transfer", home / "ions", "--primary", home / "first.csv", "--secondary", home / "second.csv"
    assert done.calibration.id in assayd(*words, "-o", tmp_path / "new").stdout
    assert "mean-shift" in (tmp_path / "new" / "report.html").read_text(encoding="utf-8")
    lines = assayd("predict", tmp_path / "new", home / "second.csv", "--json").stdout.splitlines()
    values = [json.loads(line)["values"]["Ni"]["value"] for line in lines]
    np.testing.assert_allclose(values, AMOUNTS[:COUNT, 1], atol=0.1)
    assert "Name another folder" in assayd(*words, "-o", home / "ions", status=1).stderr
    assert "--output" in assayd(*words, status=1).stderr
    assert assayd(*words[:2], "--suggest", 5).stdout.split() == suggest_standards(done.parent, 5)


def test_corn_transfers_about_as_well_as_it_recalibrates(tmp_path):
    from benchmarks.transfer import CORN, Trial

    trial = Trial(shared("data/corn/m5.csv"), shared("data/corn/mp6.csv"), CORN, "PLS 10, raw")
    *_, mean, worst = trial.ratios(trial.run(trial.draws(20, 1)))
    assert mean <= 1.3 and worst <= 2.75


def test_ids_that_name_other_samples_are_refused_under_a_named_method_too(parent, tables, table):
    with pytest.raises(AssaydError, match="do not agree under any map"):
        transfer(parent, tables[0], table(SECONDARY[COUNT:], ids=IDS), "MeanShift")
