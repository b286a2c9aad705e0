import numpy as np
import pytest
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import cross_val_predict

import assayd
from assayd.calibration.folds import make_folds
from assayd_trainer.dataset import load_dataset
from assayd_trainer.export import export
from assayd_trainer.recipe import read_recipe
from assayd_trainer.training import train
from tests import support
from tests.trainer.tables import mixtures, training, usual_table, write_table

BLEND = [
    {"steps": [{"name": "snv"}], "weight": 3},
    {"targets": ["a"], "steps": [], "model": {"name": "lwpls", "phi": 1, "components": 3}},
]
RECIPES = {
    "all left open": {"steps": None},
    "several targets": {"targets": ["a", "b"], "units": {"A": 'g/"L"\n'}, "seed": 5},
    "one model for both": {"targets": ["a", "b"], "model": {"name": "pls", "joint": True}},
    "a learning step": {"steps": [{"name": "msc"}, {"name": "savgol", "window": [5, 7], "deriv": 1}]},
    "a selection": {"steps": None, "selection": {"name": "scars", "rounds": 8, "runs": 10}, "seed": 3},
    "a selection for ILS": {"selection": {"name": "clustering"}, "model": {"name": "ils"}},
    "a selection for LWPLS": {"selection": {"name": "mwpls"}, "model": {"name": "lwpls", "phi": 1}},
    "wavelengths": {"wavelengths": [1018, 1030.4, 1042], "model": {"name": "ils"}},
    "a blend": {"targets": ["a", "b"], "member": BLEND, "optimism": {"a": 1.2}},
    "a split, less gross errors": {"split": {"name": "random"}, "screening": "drop", "targets": ["wrong"]},
}


@pytest.mark.parametrize("keys", RECIPES.values(), ids=RECIPES)
def test_resolved_recipe_gives_the_same_calibration_from_another_folder(tmp_path, keys):
    wrong = mixtures()[1][:, 0] + np.isin(np.arange(40), [1, 5])
    first = training(usual_table(tmp_path, wrong=wrong), **keys)
    assert bool(first.dropped) == ("screening" in keys)
    export(first, tmp_path / "out")
    recipe = read_recipe(tmp_path / "out" / "recipe.toml")
    again = train(recipe, load_dataset(recipe), tmp_path / "out" / "recipe.toml")
    assert again.calibration.id == assayd.load(tmp_path / "out").id
    np.testing.assert_array_equal(again.calibration.rows.residuals, first.calibration.rows.residuals)


def test_two_runs_of_the_command_give_one_id_and_a_whole_folder(tmp_path):
    usual_table(tmp_path)
    (tmp_path / "r.toml").write_text(
        'data = "table.csv"\ntargets = ["a"]\nselection = { name = "cars", rounds = 8 }'
    )
    for folder in ("one", "two"):
        support.assayd("train", tmp_path / "r.toml", "-o", tmp_path / folder)
    assert assayd.load(tmp_path / "one").id == assayd.load(tmp_path / "two").id
    names = {path.name for path in (tmp_path / "one").iterdir()}
    assert {"calibration.json", "coefficients.csv", "recipe.toml", "report.html"} <= names


def test_errors_equal_those_of_scikit_learn_on_the_same_rows(tmp_path):
    spectra, amounts = mixtures()
    table = usual_table(tmp_path, set=["Train"] * 30 + ["TEST"] * 10)
    metrics = training(table, model={"name": "pls", "components": 3}).calibration.metrics["a"]
    model, known = PLSRegression(3, scale=False).fit(spectra[:30], amounts[:30, 0]), amounts[:, 0]
    errors = model.predict(spectra) - known
    held_out = (
        cross_val_predict(model, spectra[:30], known[:30], cv=make_folds(np.arange(30), 5)) - known[:30]
    )
    for key, own in {"rmsec": errors[:30], "rmsecv": held_out, "rmsep": errors[30:]}.items():
        assert metrics[key] == pytest.approx(np.sqrt(np.mean(own**2)))


def test_test_rows_steer_nothing(tmp_path):
    spectra, amounts = mixtures()
    sets, ids = ["train"] * 30 + ["test"] * 10, []
    for _ in range(2):
        table = write_table(tmp_path, spectra, a=amounts[:, 0], set=sets)
        ids.append(
            training(
                table, steps=None, selection={"name": "cars", "rounds": 5}, screening="drop"
            ).calibration.id
        )
        spectra[30:], amounts[30:] = spectra[30:, ::-1] * 3, -amounts[30:]
    assert ids[0] == ids[1]


def test_an_empty_reference_leaves_the_row_out_for_that_target_only(tmp_path):
    table = usual_table(tmp_path, b=np.where(np.arange(40) % 4, mixtures()[1][:, 1], np.nan))
    both, alone = training(table, targets=["a", "b"]).calibration, training(table, targets=["b"]).calibration
    assert (both.metrics["a"]["rows"], both.metrics["b"]["rows"]) == (40, 30)
    assert both.metrics["b"]["rmsecv"] == pytest.approx(alone.metrics["b"]["rmsecv"])


def test_a_blend_is_the_weighted_mean_of_its_members(tmp_path):
    table, spectrum = usual_table(tmp_path), mixtures(1, seed=9)[0][0]
    blend, first, second = (training(table, member=members) for members in (BLEND, BLEND[:1], BLEND[1:]))
    values = [each.calibration.predict(spectrum).values["a"].value for each in (blend, first, second)]
    assert values[0] == pytest.approx(0.75 * values[1] + 0.25 * values[2])
    np.testing.assert_allclose(blend.held_out, 0.75 * first.held_out + 0.25 * second.held_out)


def test_optimism_scales_the_stated_error_and_the_interval(tmp_path):
    table, spectrum = usual_table(tmp_path), mixtures(1, seed=9)[0][0]
    plain, scaled = (
        training(table, model={"name": "pls", "components": 3}, optimism={"a": factor}).calibration
        for factor in (1, 1.5)
    )
    assert scaled.metrics["a"]["rmsecv"] == pytest.approx(1.5 * plain.metrics["a"]["rmsecv"])
    narrow, wide = (each.predict(spectrum).values["a"] for each in (plain, scaled))
    assert wide.high - wide.low == pytest.approx(1.5 * (narrow.high - narrow.low))


def test_excluded_samples_are_not_trained_on(tmp_path):
    rows = training(usual_table(tmp_path, sample=range(40)), exclude=[3, "5"]).calibration.rows
    assert len(rows.ids) == 38 and not {"3", "5"} & set(rows.ids)
