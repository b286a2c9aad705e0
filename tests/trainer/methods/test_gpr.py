import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern

from assayd.calibration.models import gpr
from assayd.calibration.models.gpr import Warp
from assayd.calibration.statistics import rmse
from assayd_trainer import GPR
from assayd_trainer.methods.gpr import Evidence


def curved(rows, seed=0, noise=0.02):
    """Spectra of three constituents, and a reference that no linear model fits."""
    generator = np.random.default_rng(seed)
    amounts = generator.uniform(-1, 1, (rows, 3))
    spectra = amounts @ np.random.default_rng(9).normal(size=(3, 12)) + generator.normal(0, 1e-3, (rows, 12))
    return spectra, np.sin(3 * amounts[:, :1]) + amounts[:, 1:2] ** 2 + generator.normal(0, noise, (rows, 1))


def test_predictions_equal_scikit_learns_for_the_same_kernel():
    (spectra, references), (queries, _) = curved(60), curved(300, 1)
    model = GPR(warp=False).build(spectra, references)
    reference = GaussianProcessRegressor(
        Matern(np.sqrt(5), nu=2.5), alpha=model.noise + 1e-10, optimizer=None
    )
    reference.fit((spectra - model.mean) @ model.projection, references[:, 0] - references.mean())
    expected = reference.predict((queries - model.mean) @ model.projection) + references.mean()
    np.testing.assert_allclose(model.bind()(queries)[:, 0], expected, atol=1e-6)


def test_the_likelihoods_gradient_equals_finite_differences():
    generator = np.random.default_rng(0)
    evidence = Evidence(
        generator.normal(size=(30, 5)), 0.5 ** np.arange(5), generator.gamma(2, size=30), True
    )
    point = evidence.start + generator.normal(0, 0.5, len(evidence.start))
    expected = approx_fprime(point, lambda at: evidence(at)[0], 1e-6)
    np.testing.assert_allclose(evidence(point)[1], expected, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("scores", ["pca", "pls"])
def test_a_curved_relation_is_learned_to_near_the_noise(scores):
    queries, truth = curved(200, 1)
    assert rmse(GPR(scores=scores, components=3).fit(*curved(150)).predict(queries), truth) < 0.04


def test_the_warp_helps_skewed_references():
    (spectra, references), (queries, truth) = curved(80, noise=0.1), curved(200, 1, noise=0)
    errors = [
        np.median(np.abs(GPR(warp=warp).fit(spectra, np.exp(references)).predict(queries) - np.exp(truth)))
        for warp in (True, False)
    ]
    assert errors[0] < 0.9 * errors[1]


@given(st.floats(-4, 4), st.floats(-100, 100))
def test_a_warp_rises_and_can_be_undone_anywhere(bend, value):
    warp, values = Warp(2.0, 5.0, bend), np.array([value, value + 0.1])
    assert warp(values)[0] < warp(values)[1]
    np.testing.assert_allclose(warp.undo(warp(values)), values, atol=1e-8)


def test_units_of_spectra_and_references_do_not_matter():
    (spectra, references), (queries, _) = curved(50), curved(20, 1)
    plain = GPR().fit(spectra, references).predict(queries)
    scaled = GPR().fit(1e-6 * spectra, 1e4 * references + 7).predict(1e-6 * queries)
    np.testing.assert_allclose((scaled - 7) / 1e4, plain, atol=1e-3)


def test_replicates_do_not_pass_for_noiseless_references():
    (spectra, references), (queries, truth) = curved(70, noise=0.2), curved(200, 1, noise=0)
    repeated = spectra.repeat(3, axis=0) + np.random.default_rng(0).normal(0, 1e-3, (210, 12))
    once = rmse(GPR().fit(spectra, references).predict(queries), truth)
    assert rmse(GPR().fit(repeated, references.repeat(3, axis=0)).predict(queries), truth) < 1.2 * once


def test_added_rows_give_the_posterior_of_all_rows():
    (spectra, references), (queries, _) = curved(60), curved(20, 1)
    model = GPR(warp=False).build(spectra[:40], references[:40])
    counts, level = np.r_[np.ones(40), np.linspace(0.2, 3, 20)], references[:40].mean()
    grown = model.with_rows(spectra[40:], references[40:], counts[40:])
    reference = GaussianProcessRegressor(
        Matern(np.sqrt(5), nu=2.5), alpha=model.noise / counts + 1e-10, optimizer=None
    )
    reference.fit((spectra - model.mean) @ model.projection, references[:, 0] - level)
    expected = reference.predict((queries - model.mean) @ model.projection) + level
    np.testing.assert_allclose(grown.bind()(queries)[:, 0], expected, atol=1e-6)


def test_a_large_set_is_fitted_through_fewer_centres_with_little_loss(monkeypatch):
    kernel, (spectra, references), (queries, _) = GPR().build(*curved(100)), curved(700, 2), curved(50, 1)
    exact = kernel.refitted(spectra, references)
    monkeypatch.setattr(gpr, "MOST_EXACT_ROWS", 300)
    monkeypatch.setattr(gpr, "_CENTRES", 200)
    sparse = kernel.refitted(spectra, references)
    assert len(sparse.centres) == 200
    assert rmse(sparse.bind()(queries), exact.bind()(queries)) < 0.005


def test_references_that_are_constant_in_a_fold_are_predicted():
    spectra = curved(8)[0]
    np.testing.assert_allclose(GPR().build(spectra, np.full((8, 1), 3.0)).bind()(spectra), 3.0)
