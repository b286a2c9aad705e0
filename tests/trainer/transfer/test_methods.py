"""Each map against its definition, written out with dense matrices."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import eigh
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import Ridge

from assayd_trainer.transfer.maps import Map, resampling
from assayd_trainer.transfer.methods import METHODS, Knowledge, Pairs

ROWS, CHANNELS = 12, 40
AXIS = np.arange(float(CHANNELS))


def centred(generator, rows=ROWS):
    spectra = generator.normal(size=(rows, CHANNELS)).cumsum(axis=1)
    return spectra - spectra.mean(axis=0)


generator = np.random.default_rng(0)
M, OTHERS = centred(generator), centred(generator, 15)
S = 0.9 * M + 0.2 * centred(generator)
VALUES = M @ generator.normal(size=(CHANNELS, 2))


def pairs(primary=M, scale=1, rank=4):
    knowledge = Knowledge(scale * OTHERS, len(OTHERS), np.eye(2, CHANNELS))
    return Pairs(scale * S, scale * primary, resampling(AXIS, AXIS), VALUES, knowledge, (rank,), (5,))


def dense(method, setting=None, **options):
    maps = dict(METHODS[method](pairs(**options)))
    return (maps[setting] if setting else next(iter(maps.values())))(np.eye(CHANNELS))


def truncated(matrix, rank):
    left, lengths, right = np.linalg.svd(matrix, full_matrices=False)
    return left[:, :rank] * lengths[:rank] @ right[:rank]


def test_mean_shift_is_the_identity():
    np.testing.assert_array_equal(dense("mean-shift"), np.eye(CHANNELS))


def test_ds_is_the_truncated_pseudo_inverse():
    np.testing.assert_allclose(dense("ds"), np.linalg.pinv(truncated(S, 4), 1e-10) @ M, atol=1e-10)


@pytest.mark.parametrize("method", ["cca", "pls2"])
def test_uncut_it_equals_ds(method):
    np.testing.assert_allclose(dense(method, rank=ROWS - 1), np.linalg.pinv(S, 1e-10) @ M, atol=1e-7)


def test_cca_agrees_with_the_generalised_eigenproblem():
    to_scores = np.linalg.svd(S)[2][:4].T
    x, y = S @ to_scores, M @ np.linalg.svd(M)[2][:4].T
    x_weights = eigh(x.T @ y @ np.linalg.solve(y.T @ y, y.T @ x), x.T @ x)[1]
    y_weights = eigh(y.T @ x @ np.linalg.solve(x.T @ x, x.T @ y), y.T @ y)[1]
    own, other = x @ x_weights, y @ y_weights
    expected = to_scores @ x_weights @ np.linalg.pinv(own) @ other @ np.linalg.pinv(other) @ M
    np.testing.assert_allclose(dense("cca"), expected, atol=1e-8)


def test_pls2_agrees_with_scikit_learn():
    reference = PLSRegression(4, scale=False, tol=1e-20, max_iter=5000).fit(S, M)
    np.testing.assert_allclose(dense("pls2"), reference.coef_.T, atol=1e-7)


def test_sst_follows_its_formula():
    first, second = np.hsplit(np.linalg.svd(np.hstack([M, S]))[2][:4], 2)
    expected = np.eye(CHANNELS) + np.linalg.pinv(second) @ (first - second)
    np.testing.assert_allclose(dense("sst"), expected, atol=1e-10)


def test_pds_is_a_ridge_regression_on_each_window():
    window, expected = S[:, 18:23], np.eye(CHANNELS)[20]
    expected[18:23] += Ridge(1e-4 * np.sum(window**2)).fit(window, M[:, 20] - S[:, 20]).coef_
    np.testing.assert_allclose(dense("pds", "window 5, ridge 0.0001")[:, 20], expected, atol=1e-10)


def test_ridge_agrees_with_scikit_learn():
    expected = np.eye(CHANNELS) + Ridge(1e-3 * np.sum(S**2)).fit(S, M - S).coef_.T
    np.testing.assert_allclose(dense("ridge", "penalty 0.001"), expected, atol=1e-10)


def test_wiener_follows_its_formula():
    noise = (S - M).T @ (S - M) / ROWS
    signal = (M.T @ M + OTHERS.T @ OTHERS) / (ROWS + len(OTHERS)) + 1e-4 * np.trace(noise) * np.eye(CHANNELS)
    expected = np.linalg.solve(signal + 0.3 * noise, signal)
    np.testing.assert_allclose(dense("wiener", "floor 0.0001, noise 0.3"), expected, atol=1e-7)


def test_response_finds_a_wavelength_error_and_a_gain():
    found = dense("response", primary=1.2 * np.roll(S, 1, axis=1))
    np.testing.assert_allclose(found[:, 20], 1.2 * np.eye(CHANNELS)[19], atol=1e-6)


def test_informative_components_by_ds_regress_one_set_of_pls_scores_on_the_other():
    source, target = (PLSRegression(4, scale=False).fit(own, VALUES[:, 1]) for own in (S, M))
    between = np.linalg.pinv(source.x_scores_) @ target.x_scores_
    np.testing.assert_allclose(
        dense("ic-ds")[:, 1], source.x_rotations_ @ between @ target.y_loadings_[0], atol=1e-9
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_a_map_does_not_depend_on_the_spectras_scale(method, scale):
    unit = scale if method.startswith("ic") else 1  # their output is in the targets' units
    np.testing.assert_allclose(unit * dense(method, scale=scale), dense(method), atol=1e-6)


@settings(max_examples=10, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 1000))
def test_the_stored_step_applies_the_weighted_mean_of_the_maps(seed):
    maps = [own for method in METHODS.values() for _, own in method(pairs())]
    weights = np.random.default_rng(seed).normal(size=len(maps)).clip(min=0)
    step = Map.mean(maps, weights).step(AXIS, M[0], S[0], None)
    expected = M[0] + sum(weight * own(OTHERS - S[0]) for own, weight in zip(maps, weights, strict=True))
    np.testing.assert_allclose(step.bind(AXIS)(OTHERS), expected, atol=1e-7)
