"""The search, in this process and on small sets."""

import numpy as np
import pytest

from assayd.calibration.statistics import rmse
from assayd.errors import AssaydError
from assayd.settings import convert
from assayd_trainer.auto import nested, reason, train_automatically
from assayd_trainer.auto.blend import simplest
from assayd_trainer.auto.preprocessing import quiet_ranges
from assayd_trainer.dataset import load_dataset
from assayd_trainer.recipe import Recipe
from assayd_trainer.simulator import write_table

AXIS = np.arange(40.0)
BANDS = np.exp(-0.5 * ((AXIS - [[14], [20], [26]]) / 4) ** 2)


@pytest.fixture(autouse=True)
def no_worker_processes(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")


def mixtures(rows, seed=0):
    generator = np.random.default_rng(seed)
    amounts = generator.uniform(0, 1, (rows, 3))
    return amounts @ BANDS + generator.normal(0, 1e-3, (rows, 40)), amounts, generator


def search(folder, spectra, references, columns=None, methods=("gpr",), **keys):
    write_table(folder / "table.csv", AXIS[: spectra.shape[1]], spectra, {"y": references} | (columns or {}))
    model = {"name": "auto", "methods": list(methods)}
    recipe = convert(
        {"data": folder / "table.csv", "targets": ["y"], "model": model, **keys}, Recipe, "recipe.toml"
    )
    training, (outcome,) = train_automatically(recipe, load_dataset(recipe), folder / "recipe.toml")
    return training, outcome


def test_linear_data_get_plain_pls(tmp_path):
    spectra, amounts, generator = mixtures(40)
    training, outcome = search(
        tmp_path, spectra, amounts[:, 0] + generator.normal(0, 0.02, 40), None, ["gpr", "lwpls"], steps=[]
    )
    assert training.recipe.model["name"] == "pls"
    assert "simplest" in reason(outcome)


def test_noisy_ends_are_cut(tmp_path):
    spectra, amounts, generator = mixtures(25)
    spectra[:, :5] += generator.normal(0, 1, (25, 5))
    spectra[:, -7:] += generator.normal(0, 1, (25, 7))
    training, _ = search(tmp_path, spectra, amounts[:, 0] + generator.normal(0, 0.005, 25), methods=[])
    cut = training.recipe.steps[0]
    assert cut["low"] >= 5 and cut["high"] <= 32
    assert training.calibration.metrics["y"]["rmsecv"] < 0.01


def test_evenly_noisy_spectra_have_no_ends_to_cut():
    assert quiet_ranges(np.random.default_rng(0).normal(size=(30, 200))) == [range(200)]


def test_transmittance_is_turned_into_absorbance(tmp_path):
    spectra, amounts, _ = mixtures(25)
    training, _ = search(tmp_path, 10**-spectra, amounts[:, 0], methods=[])
    assert "absorbance" in [step["name"] for step in training.recipe.steps]


def test_pure_noise_gets_no_stated_skill(tmp_path):
    generator = np.random.default_rng(0)
    spectra, references = generator.normal(size=(29, 40)), generator.normal(size=29)
    training, outcome = search(tmp_path, spectra, references, methods=[])
    assert training.calibration.metrics["y"]["rmsecv"] >= 0.9999 * outcome.nested > references.std()


def test_replicates_stay_on_one_side_of_every_fold(tmp_path):
    generator = np.random.default_rng(0)
    spectra = generator.normal(size=(16, 40)).repeat(3, axis=0) + generator.normal(0, 0.01, (48, 40))
    references = generator.normal(size=16).repeat(3)
    _, outcome = search(
        tmp_path, spectra, references, {"batch": np.arange(48) // 3}, groups="batch", steps=[]
    )
    assert min(*outcome.errors, *(own.error for own in outcome.candidates)) > 0.7 * references.std()


def test_test_rows_have_no_say(tmp_path):
    spectra, amounts, _ = mixtures(24)
    references, sets = amounts[:, 0] ** 2, {"set": ["train"] * 18 + ["test"] * 6}
    first = search(tmp_path, spectra, references, sets, steps=[])[0].calibration.id
    spectra[18:], references[18:] = 3 * spectra[18:, ::-1], 50
    assert search(tmp_path, spectra, references, sets, steps=[])[0].calibration.id == first


@pytest.mark.parametrize(("rows", "channels"), [(5, 40), (16, 3)])
def test_the_smallest_tables_train(tmp_path, rows, channels):
    amounts = np.linspace(1, 2, rows)
    spectra = amounts[:, None] * (1 + np.arange(channels))
    training, _ = search(tmp_path, spectra, 3 * amounts, methods=["gpr", "lwpls", "pc-ann"])
    assert training.calibration.predict(1.5 * spectra[0]).values["y"].value == pytest.approx(4.5, abs=1e-3)


def test_a_large_set_is_searched_once_and_judged_by_other_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(nested, "MANY_ROWS", 200)
    (spectra, amounts, generator), (fresh, truth, _) = mixtures(240), mixtures(400, 1)
    noise = generator.normal(0, 0.03, 640)
    training, outcome = search(tmp_path, spectra, np.sin(6 * amounts[:, 0]) + noise[:240], steps=[], folds=3)
    assert (outcome.searches, len(outcome.candidates[0].errors), len(outcome.untouched)) == (1, 120, 80)
    error = rmse(training.calibration.evaluate(fresh)[0][:, 0], np.sin(6 * truth[:, 0]) + noise[240:])
    assert error < 0.05
    assert training.calibration.metrics["y"]["rmsecv"] == pytest.approx(error, rel=0.3)


@pytest.mark.parametrize(
    ("ratios", "scatter", "chosen"),
    [
        ((1.015, 1, 1), 0, 0),
        ((1.04, 1.01, 1), 0, 2),
        ((1.04, 1.01, 1), 2, 0),
        ((1.3, 1.01, 1), 2, 1),
        ((1.3, 1.2, 1), 2, 2),
    ],
)
def test_the_simpler_proposal_wins_only_if_little_and_uncertain_gain_is_lost(ratios, scatter, chosen):
    generator = np.random.default_rng(0)
    errors = generator.normal(size=50) + scatter * generator.normal(size=(3, 50))
    errors *= (ratios / np.linalg.norm(errors, axis=1))[:, None]
    assert simplest(errors, np.arange(50)) == chosen


def test_a_selection_beside_the_search_is_refused(tmp_path):
    spectra, amounts, _ = mixtures(20)
    with pytest.raises(AssaydError, match="finds its own `selection`"):
        search(tmp_path, spectra, amounts[:, 0], selection={"name": "cars"})


def test_steps_that_cannot_work_say_why(tmp_path):
    spectra, amounts, _ = mixtures(20)
    with pytest.raises(AssaydError, match="at least 51 channels"):
        search(tmp_path, spectra, amounts[:, 0], steps=[{"name": "savgol", "window": [51, 61]}])
