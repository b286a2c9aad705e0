import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ikpls.numpy import PLS as ImprovedKernelPLS
from scipy import stats
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline

from assayd.calibration.folds import make_folds
from assayd.errors import AssaydError
from assayd_trainer import CLS, ILS, PCR, PLS
from assayd_trainer.methods.base import Context
from assayd_trainer.methods.ils import significance
from assayd_trainer.methods.pcr import indicator_functions
from assayd_trainer.methods.pls import pls_held_out
from tests.support import trained

AXIS = np.arange(400.0, 430.0)
PURE = np.exp(-(((AXIS - [[408], [415], [421]]) / 5) ** 2))


def mixtures(rows=40, noise=1e-3, seed=0):
    generator = np.random.default_rng(seed)
    amounts = generator.uniform(1, 5, (rows, 3))
    return amounts @ PURE + generator.normal(0, noise, (rows, len(AXIS))), amounts


def context(spectra):
    return Context(["a"], [f"s{row}" for row in range(len(spectra))], AXIS[: spectra.shape[1]], AXIS, np.copy)


def write(path, spectra, amounts, axis=AXIS, ids=None):
    table = pd.DataFrame(np.hstack([amounts, spectra]), ids, [*"abc"[: amounts.shape[1]], *axis])
    table.to_csv(path, index_label="sample")
    return path


@given(st.integers(8, 40), st.integers(1, 6), st.sampled_from([1e-6, 1, 1e6]))
def test_pls1_and_pcr_equal_scikit_learn_at_any_scale(rows, components, scale):
    spectra, amounts = mixtures(rows + 3, noise=0.05, seed=rows)
    pcr = make_pipeline(PCA(components, svd_solver="full"), LinearRegression())
    for ours, theirs in ((PLS(components), PLSRegression(components, scale=False)), (PCR(components), pcr)):
        expected = theirs.fit(spectra[3:], amounts[3:, 0]).predict(spectra[:3])
        predicted = ours.fit(scale * spectra[3:], amounts[3:, 0]).predict(scale * spectra[:3])
        np.testing.assert_allclose(predicted, expected, atol=1e-7)


def test_pls2_equals_ikpls_and_differs_from_pls1():
    spectra, amounts = mixtures(noise=0.05)
    theirs = ImprovedKernelPLS(scale_X=False, scale_Y=False)
    theirs.fit(spectra, amounts, 2)
    joint, apart = (PLS(2, joint).fit(spectra, amounts).predict(spectra) for joint in (True, False))
    np.testing.assert_allclose(joint, theirs.predict(spectra, 2), atol=1e-9)
    assert np.abs(joint - apart).max() > 0.01


@pytest.mark.parametrize("rows", [40, 2500], ids=["fold by fold", "from cross-products"])
def test_pls_cross_validation_equals_refitting_for_each_count(rows):
    spectra, amounts = mixtures(rows, noise=0.05)
    spectra += 1000
    folds = make_folds(np.arange(rows), 5, most=rows)
    ours = pls_held_out(spectra, amounts[:, :1], folds, 8)
    for count in (1, 3, 8):
        theirs = cross_val_predict(PLSRegression(count, scale=False), spectra, amounts[:, :1], cv=folds)
        np.testing.assert_allclose(ours[:, count - 1], theirs, atol=1e-7)


@pytest.mark.parametrize("rows", [40, 2500])
def test_pls_stays_exact_past_the_rank_of_noiseless_spectra(rows):
    spectra, amounts = mixtures(rows, noise=0)
    predicted = pls_held_out(spectra, amounts, make_folds(np.arange(rows), most=rows), 12)
    assert np.abs(predicted[:, 2:] - amounts[:, None]).max() < 1e-6


@pytest.mark.parametrize("settings", [{}, {"count_by": "ind"}, {"count_by": "ie"}, {"variance": 0.9999}])
def test_each_pcr_count_finds_the_three_absorbers(settings):
    spectra, amounts = mixtures(200)
    assert PCR(**settings).fit(spectra, amounts[:, 0]).methods_[0].components == 3


def test_indicator_functions_follow_malinowskis_formulas():
    imbedded, indicator = indicator_functions(np.array([100.0, 10, 3, 1]), 20)
    real_error = np.sqrt([14 / 60, 4 / 40, 1 / 20])
    np.testing.assert_allclose(imbedded, real_error * np.sqrt([1 / 4, 2 / 4, 3 / 4]))
    np.testing.assert_allclose(indicator, real_error / [9, 4, 1])


def test_more_components_than_rank_are_refused():
    with pytest.raises(AssaydError, match="which is 3"):
        PCR(4).fit(*mixtures(noise=0))


def test_one_wavelength_gives_the_tests_of_a_straight_line():
    spectra, amounts = mixtures()
    ours, line = significance(spectra[:, 8:9], amounts[:, 0]), stats.linregress(spectra[:, 8], amounts[:, 0])
    np.testing.assert_allclose(ours.coefficients, [line.intercept, line.slope])
    np.testing.assert_allclose(ours.standard_errors, [line.intercept_stderr, line.stderr])
    np.testing.assert_allclose([ours.t_probabilities[1], ours.f_probability], line.pvalue)
    assert ours.r2 == pytest.approx(line.rvalue**2)


@pytest.mark.parametrize("center", [True, False])
def test_significance_follows_the_normal_equations_and_refits(center):
    spectra, amounts = mixtures(20, noise=0.05)
    spectra, known = spectra[:, 3::8], amounts[:, 0]
    ours = significance(spectra, known, center)
    design = np.column_stack([np.ones(20), spectra]) if center else spectra
    free, inverse = 20 - design.shape[1], np.linalg.inv(design.T @ design)
    coefficients, (squares,), *_ = np.linalg.lstsq(design, known)
    np.testing.assert_allclose(ours.coefficients, coefficients)
    np.testing.assert_allclose(ours.standard_errors, np.sqrt(np.diag(inverse) * squares / free))
    explained = np.sum((design @ coefficients - known.mean() * center) ** 2)
    assert (ours.f, ours.degrees) == (pytest.approx(explained / 4 / (squares / free)), (4, free))
    without_first = np.linalg.lstsq(design[1:], known[1:])[1][0] / (free - 1)
    deviation = np.sqrt(without_first * (1 - design[0] @ inverse @ design[0]))
    assert ours.margins[0] == pytest.approx(stats.t.ppf(0.975, free - 1) * deviation)


def test_ils_names_a_sample_with_a_wrong_reference():
    spectra, amounts = mixtures()
    amounts[7, 0] += 0.5
    spectra = spectra[:, 3::8]
    tests, outliers = ILS().findings(spectra, amounts[:, :1], context(spectra))
    assert [row[0] for row in tests.rows] == ["intercept", "400", "401", "402", "403"]
    assert [row[0] for row in outliers.rows] == ["s7"]


def test_ils_without_spare_samples_reports_no_tests():
    spectra, amounts = mixtures(5)
    (finding,) = ILS().findings(spectra[:, :4], amounts[:, :1], context(spectra[:, :4]))
    assert "too few samples" in finding.text


def test_ils_with_more_wavelengths_than_samples_points_to_selection():
    with pytest.raises(AssaydError, match=r"20 samples for 30.*selection"):
        ILS().fit(*mixtures(20))


def test_cls_allows_a_constant_background_and_targets_of_any_size():
    spectra, amounts = mixtures(noise=0)
    amounts *= [1e-7, 1, 1e7]
    np.testing.assert_allclose(
        CLS().fit(spectra + AXIS / 400, amounts).predict(spectra + AXIS / 400), amounts
    )


def test_cls_refuses_concentrations_that_vary_together():
    _, amounts = mixtures()
    amounts /= amounts.sum(axis=1, keepdims=True)
    with pytest.raises(AssaydError, match="center = false"):
        CLS().fit(amounts @ PURE, amounts)
    np.testing.assert_allclose(
        CLS(center=False).fit(amounts @ PURE, amounts).predict(PURE), np.eye(3), atol=1e-9
    )


def from_pure(folder, pure, targets):
    spectra, amounts = mixtures(noise=0)
    model = {"name": "cls", "pure": pure, "center": False}
    steps = [{"name": "range", "low": 402}, {"name": "savgol", "window": 5, "deriv": 1}]
    data = write(folder / "table.csv", spectra, amounts + 0.25)  # wrong references must not reach K
    calibration = trained(folder / "c", data=data, targets=targets, steps=steps, model=model).calibration
    return calibration.evaluate(spectra)[0], amounts


@pytest.mark.parametrize("targets", [["a", "b", "c"], ["c", "a"]], ids=["all", "with an interferent"])
def test_cls_takes_pure_spectra_through_the_steps(tmp_path, targets):
    strengths = np.diag([2.0, 0.5, 4.0])
    pure = write(tmp_path / "pure.csv", (strengths @ PURE)[:, ::-1], strengths, AXIS[::-1])
    predicted, amounts = from_pure(tmp_path, pure, targets)
    np.testing.assert_allclose(predicted, amounts[:, ["abc".index(name) for name in targets]], atol=1e-9)


def test_pure_spectra_may_be_named_for_their_targets(tmp_path):
    pure = write(tmp_path / "pure.csv", PURE, np.empty((3, 0)), ids=["A", "b", "water"])
    predicted, amounts = from_pure(tmp_path, pure, ["a", "b"])
    np.testing.assert_allclose(predicted, amounts[:, :2], atol=1e-9)


@pytest.mark.parametrize(
    ("spectra", "amounts", "message"),
    [
        (PURE[:2], np.eye(3)[:2], "does not give a spectrum for each of a, b, c"),
        (PURE[:, :20], np.eye(3), "covers 400-419, but the standards need 400-429"),
        (np.where(AXIS == 405, np.nan, PURE), np.eye(3), "pure.csv, line 2.*405"),
        (PURE[[0, 0, 2]], np.eye(3), "pure spectra depend on each other"),
    ],
)
def test_unusable_pure_spectra_are_refused(tmp_path, spectra, amounts, message):
    pure = write(tmp_path / "pure.csv", spectra, amounts, AXIS[: spectra.shape[1]])
    with pytest.raises(AssaydError, match=message):
        from_pure(tmp_path, pure, ["a", "b", "c"])
