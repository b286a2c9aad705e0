import numpy as np
import pytest
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from assayd_trainer.report.verdicts import warnings
from tests.trainer.tables import mixtures, training, write_table

PLS3 = {"name": "pls", "components": 3}


def spoiled(folder, rows, errors, seed=0):
    spectra, amounts = mixtures(rows, seed=seed)
    amounts[list(errors), 0] += list(errors.values())
    return write_table(folder, spectra, a=amounts[:, 0], b=amounts[:, 1])


def gross(trained, name="a"):
    return trained.calibration.metrics[name].get("suspects", [])


@pytest.mark.parametrize("rows", [12, 25, 200])
def test_a_wrong_reference_is_flagged_and_kept(tmp_path, rows):
    trained = training(spoiled(tmp_path, rows, {4: 0.5}), model=PLS3)
    assert gross(trained) == ["s4"]
    assert trained.suspects["a"][0].studentized < -3 and trained.suspects["a"][0].lowers_rse
    assert len(trained.calibration.rows.ids) == rows


def test_two_wrong_references_do_not_mask_each_other(tmp_path):
    assert sorted(gross(training(spoiled(tmp_path, 25, {4: 0.5, 9: -0.5}), model=PLS3))) == ["s4", "s9"]


@pytest.mark.parametrize("errors", [{4: 0.6, 9: -0.6, 20: 0.6}, dict.fromkeys(range(5), 0.6)])
def test_several_wrong_references_that_spoil_the_fit_together_are_all_found(tmp_path, errors):
    assert set(gross(training(spoiled(tmp_path, 30, errors)))) == {f"s{row}" for row in errors}


def test_sound_sets_seldom_raise_an_alarm(tmp_path):
    alarms = [gross(training(spoiled(tmp_path, 15 + seed, {}, seed), model=PLS3)) for seed in range(20)]
    assert sum(map(bool, alarms)) <= 2


def test_change_of_rse_is_that_of_cross_validating_without_the_standard(tmp_path):
    spectra, amounts = mixtures(10)
    references = amounts[:, 0] + 0.5 * (np.arange(10) == 4)

    def rse(kept):
        predicted = cross_val_predict(
            PLSRegression(3, scale=False), spectra[kept], references[kept], cv=LeaveOneOut()
        )
        return np.linalg.norm(predicted - references[kept]) / np.linalg.norm(references[kept])

    suspect = training(write_table(tmp_path, spectra, a=references), model=PLS3).suspects["a"][0]
    assert suspect.rse_change == pytest.approx(
        100 * (rse(np.arange(10) != 4) / rse(np.arange(10)) - 1), abs=1e-3
    )


def test_replicates_with_one_wrong_reference_are_one_suspect(tmp_path):
    spectra, amounts = mixtures(15)
    amounts[4, 0] += 0.5
    spectra = spectra.repeat(3, axis=0) + np.random.default_rng(0).normal(0, 0.002, (45, 30))
    table = write_table(
        tmp_path, spectra, a=amounts[:, 0].repeat(3), flask=[f"f{row // 3}" for row in range(45)]
    )
    assert training(table, groups="flask", model=PLS3).suspects["a"][0].ids == ["s12", "s13", "s14"]


def test_one_spoiled_spectrum_among_sound_replicates_is_a_suspect_by_itself(tmp_path):
    spectra, amounts = mixtures(15)
    spectra = spectra.repeat(5, axis=0) + np.random.default_rng(0).normal(0, 0.002, (75, 30))
    spectra[12] = 0.2 + 1.05 * (spectra[12] - 0.2)
    table = write_table(
        tmp_path, spectra, a=amounts[:, 0].repeat(5), flask=[f"f{row // 5}" for row in range(75)]
    )
    assert gross(training(table, groups="flask", model=PLS3)) == ["s12"]


def test_a_spike_where_the_model_does_not_look_is_flagged_by_q(tmp_path):
    spectra, amounts = mixtures()
    spectra[8, 0] += 0.1
    trained = training(write_table(tmp_path, spectra, a=amounts[:, 0]), model=PLS3)
    assert [(own.ids, own.large_q, own.gross) for own in trained.suspects["a"]] == [(["s8"], True, False)]


def test_an_extreme_but_right_standard_has_high_leverage_and_is_never_dropped(tmp_path):
    spectra, amounts = mixtures()
    spectra[0], amounts[0] = 0.2 + 1.8 * (spectra[0] - 0.2), 1.8 * amounts[0]
    trained = training(write_table(tmp_path, spectra, a=amounts[:, 0]), model=PLS3, screening="drop")
    (suspect,) = trained.suspects["a"]
    scores = PLSRegression(3, scale=False).fit(spectra, amounts[:, 0]).x_scores_
    design = np.column_stack([np.ones(40), scores])
    assert suspect.leverage == pytest.approx((design @ np.linalg.pinv(design))[0, 0])
    assert (suspect.ids, suspect.gross, trained.dropped) == (["s0"], False, {})


def test_drop_leaves_a_standard_out_for_its_target_alone_and_says_so(tmp_path):
    trained = training(spoiled(tmp_path, 40, {4: 0.5}), targets=["a", "b"], model=PLS3, screening="drop")
    metrics = trained.calibration.metrics
    assert (metrics["a"]["rows"], metrics["b"]["rows"]) == (39, 40)
    assert metrics["a"]["rmsecv"] < 0.02 < trained.dropped["a"].rmsecv
    assert (trained.recipe.excluded("a"), trained.recipe.excluded("b")) == (["s4"], [])
    assert any("dropped s4" in text for text in warnings(trained))
