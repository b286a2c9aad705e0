import numpy as np
import pytest

from assayd_trainer.report.calibration import calibration_report
from assayd_trainer.report.verdicts import warnings
from tests.support import shared
from tests.trainer.tables import mixtures, training, usual_table, write_table


@pytest.mark.parametrize("name", ["cars", "scars"])
def test_corn_moisture_rests_on_1908_and_2108_nm(name):
    trained = training(shared("data/corn/m5.csv"), targets=["moisture"], selection={"name": name})
    metrics = trained.calibration.metrics["moisture"]
    assert {1908, 2108} <= set(metrics["selections"][0]["wavelengths"])
    assert metrics["rmsep"] <= 0.002
    assert "The selection helps" in (report := calibration_report(trained)) and "overfit" not in report


@pytest.mark.parametrize("name", ["cars", "scars", "mcuve", "mwpls", "clustering"])
def test_on_pure_noise_the_error_is_that_of_the_mean_and_the_intervals_hold(tmp_path, name):
    generator = np.random.default_rng(1)
    spectra, references = generator.normal(size=(250, 120)), generator.normal(size=250)
    table = write_table(tmp_path, spectra, a=references, set=["train"] * 50 + ["test"] * 200)
    trained = training(table, selection={"name": name})
    metrics = trained.calibration.metrics["a"]
    assert metrics["rmsecv"] >= 0.97 * references[:50].std()
    assert metrics["test"]["coverage"] > 0.88
    assert "The selection overfits" in calibration_report(trained)
    assert any("overfits" in text for text in warnings(trained))
    if name in ("cars", "scars"):
        assert (
            trained.choices[0].study.selection.chosen.error < references[:50].std()
        )  # it did find "something"


def test_a_rows_reference_has_no_say_in_its_own_held_out_prediction(tmp_path):
    spectra, amounts = mixtures()
    changed = amounts[:, 0] + 3 * (np.arange(40) == 7)
    keys = {"selection": {"name": "cars", "rounds": 8}, "steps": [{"name": "msc"}]}
    before, after = (
        training(write_table(tmp_path, spectra, a=a), **keys).held_out for a in (amounts[:, 0], changed)
    )
    assert before[7] == after[7]
    assert np.count_nonzero(before != after) == 32  # every row of the other four folds


@pytest.mark.parametrize("name", ["clustering", "cars", "mcuve", "mwpls"])
def test_a_selection_feeds_ils_with_fewer_wavelengths_than_samples(tmp_path, name):
    spectra, amounts = mixtures(rows=20, channels=60)
    trained = training(
        write_table(tmp_path, spectra, a=amounts[:, 0]), selection={"name": name}, model={"name": "ils"}
    )
    assert len(trained.calibration.definition.members[0].channels) <= 8
    assert trained.calibration.metrics["a"]["rmsecv"] < 0.05


def test_given_components_are_lowered_to_the_wavelengths_that_are_left(tmp_path):
    selection = {"name": "clustering", "clusters": 3}
    trained = training(usual_table(tmp_path), selection=selection, model={"name": "pls", "components": 10})
    assert trained.choices[0].method.components == 3


def test_a_selection_chooses_among_the_given_wavelengths(tmp_path):
    offered = list(range(1010, 1050, 4))
    trained = training(usual_table(tmp_path), wavelengths=offered, selection={"name": "mcuve", "most": 4})
    (selection,) = trained.calibration.metrics["a"]["selections"]
    assert set(selection["wavelengths"]) < set(offered)
    assert (trained.calibration.axis[trained.choices[0].member.channels] == selection["wavelengths"]).all()
