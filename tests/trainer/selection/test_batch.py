import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cross_decomposition import PLSRegression

from assayd_trainer.selection.batch import pls_batch


@given(seed=st.integers(0, 999), channels=st.integers(4, 40), scale=st.sampled_from([1e-6, 1.0, 1e6]))
def test_each_fit_equals_scikit_learn_on_its_own_rows(seed, channels, scale):
    generator = np.random.default_rng(seed)
    spectra, references = generator.normal(size=(20, channels)), generator.normal(5, 1, 20)
    masks = generator.permuted(np.tile(np.arange(20) < 14, (3, 1)), axis=1)
    predicted, coefficients = pls_batch(scale * (spectra - spectra.mean(axis=0)), references, masks * 1.0, 4)
    for fit, count in enumerate((1, 3, 4)):
        theirs = PLSRegression(count, scale=False).fit(spectra[masks[fit]], references[masks[fit]])
        np.testing.assert_allclose(predicted[fit, count - 1], theirs.predict(spectra), atol=1e-8)
        np.testing.assert_allclose(scale * coefficients[fit, count - 1], theirs.coef_[0], atol=1e-8)


def test_predictions_repeat_once_the_rank_has_run_out():
    generator = np.random.default_rng(0)
    spectra = generator.normal(size=(20, 2)) @ generator.normal(size=(2, 9))
    masks = (np.arange(20) < 15)[None] * 1.0
    predicted, coefficients = pls_batch(spectra - spectra.mean(axis=0), generator.normal(size=20), masks, 6)
    np.testing.assert_allclose(predicted[0, 5], predicted[0, 1], atol=1e-9)
    np.testing.assert_allclose(coefficients[0, 5], coefficients[0, 1], atol=1e-9)
