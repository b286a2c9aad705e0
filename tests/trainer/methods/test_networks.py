import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator
from scipy.optimize import approx_fprime
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel

from assayd.calibration.folds import make_folds
from assayd.errors import AssaydError
from assayd_trainer import ANN, PCANN, PLS, RBF
from assayd_trainer.methods.ann import Committee
from assayd_trainer.methods.graphs import search_folds
from assayd_trainer.methods.perceptron import Perceptron

GENERATOR = np.random.default_rng(0)
CAUSES = GENERATOR.uniform(-1, 1, (160, 2))
SPECTRA = CAUSES @ GENERATOR.normal(size=(2, 12)) + GENERATOR.normal(0, 0.005, (160, 12))
CURVED = np.column_stack([np.sin(2 * CAUSES[:, 0]) + CAUSES[:, 1] ** 2, 500 + 100 * np.exp(CAUSES[:, 1])])
FEW = {"committee": 2, "restarts": 2, "joint": True}
NETWORKS = {
    "tanh": ANN(hidden=6, **FEW),
    "two logistic layers": ANN(hidden=(5, 4), activation="logistic", **FEW),
    "given decay": ANN(hidden=8, decay=1e-3, **FEW),
    "scores": PCANN(hidden=6, components=2, autoscale=True, relevance=True, **FEW),
    "rbf": RBF(components=2, joint=True),
}


def errors(estimator, scale=1.0):
    predicted = estimator.fit(scale * SPECTRA[:120], CURVED[:120]).predict(scale * SPECTRA[120:])
    return (predicted - CURVED[120:]).std(axis=0) / CURVED.std(axis=0)


@pytest.mark.parametrize("name", NETWORKS)
def test_network_learns_curves_that_pls_cannot_and_exports_a_standard_graph(name):
    estimator = NETWORKS[name]
    assert (errors(estimator, scale=1e-6) < errors(PLS(2)) / 4).all()
    (network,) = estimator.models_
    model = onnx.load_model_from_string(network.graph)
    onnx.checker.check_model(model, full_check=True)
    (by_reference,) = ReferenceEvaluator(model).run(None, {"spectra": 1e-6 * SPECTRA})
    np.testing.assert_allclose(estimator.predict(1e-6 * SPECTRA), by_reference, atol=1e-4)


@pytest.mark.parametrize("activation", ["tanh", "logistic"])
def test_jacobian_equals_finite_differences(activation):
    network, scales = Perceptron(2, (3, 2), 2, activation), np.array([1.0, 3.0])
    weights = network.start(np.random.default_rng(0))
    layers = network.layers(weights)

    def outputs(trial):
        return (network.forward(network.layers(trial), CAUSES[:5])[0] * scales).T.ravel()

    ours = network.jacobian(layers, network.forward(layers, CAUSES[:5])[1], scales)
    np.testing.assert_allclose(ours.T, approx_fprime(weights, outputs), atol=1e-6)


def test_hidden_size_sweep_rejects_too_few_units():
    assert ANN(rank=2, committee=1).fit(SPECTRA, CURVED[:, 0]).methods_[0].hidden >= 3


def test_network_too_large_for_the_evidence_gets_its_decay_by_cross_validation():
    estimator = ANN(hidden=(20, 20), committee=1).fit(SPECTRA[:30], CURVED[:30, 0])
    assert estimator.methods_[0].decay is not None
    assert estimator.score(SPECTRA[30:], CURVED[30:, 0]) > 0.9


def test_rbf_with_a_unit_on_each_row_is_ridge_regression_on_gaussians():
    spectra, known = SPECTRA[:25], CURVED[:25, 0]
    ours = RBF(centers=25, width=0.8, decay=1e-3, components=12, autoscale=False).fit(spectra, known)
    gamma = 0.5 / (0.8**2 * spectra.var(axis=0).sum())
    theirs = Ridge(1e-3).fit(rbf_kernel(spectra, gamma=gamma), known)
    np.testing.assert_allclose(
        ours.predict(SPECTRA), theirs.predict(rbf_kernel(SPECTRA, spectra, gamma)), atol=1e-6
    )


def test_export_that_differs_from_the_fit_is_refused(monkeypatch):
    write = Committee.write
    monkeypatch.setattr(
        Committee, "write", lambda *given: given[1].add("Mul", write(*given), np.float64(1.001))
    )
    with pytest.raises(AssaydError, match="differs from the fitted one"):
        ANN(hidden=1, committee=1).fit(SPECTRA, CURVED)


def test_search_never_fits_on_a_row_that_it_predicts():
    rows = np.arange(70)
    merged = list(search_folds([(rows[rows % 7 != fold], rows[rows % 7 == fold]) for fold in range(7)]))
    assert sorted(np.concatenate([held for _, held in merged])) == list(rows)
    assert all(sorted([*fitted, *held]) == list(rows) for fitted, held in merged)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (ANN(hidden=(1000, 1000)), "the limit is 100,000"),
        (PCANN(components=13), "more than the rank"),
        (PCANN(relevance=True, decay=0.1), "Remove one"),
        (RBF(centers=200), "more than the 160 training rows"),
    ],
)
def test_network_that_cannot_be_fitted_is_refused(estimator, message):
    with pytest.raises(AssaydError, match=message):
        estimator.fit(SPECTRA, CURVED)


def test_large_set_is_searched_with_one_fit_that_holds_all_tested_rows_out():
    folds = make_folds(np.arange(20_000))
    ((fitted, held),) = search_folds(folds)
    assert set(held) == {row for _, own in folds for row in own} and not set(held) & set(fitted)


def test_last_steps_on_a_large_set_reach_the_fit_to_all_its_rows():
    generator = np.random.default_rng(0)
    inputs = generator.normal(size=(12_000, 3))
    truth = np.tanh(inputs @ [1, -0.5, 0.3])
    references = truth + generator.normal(0, 0.3, len(inputs))
    residuals = ANN(hidden=1, committee=1).fit(inputs, references).predict(inputs) - references
    assert abs(residuals.mean()) < 2e-4 and residuals.std() <= (truth - references).std()
