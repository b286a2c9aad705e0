import math

import numpy as np
import pytest
from scipy.stats import linregress
from sklearn.metrics import r2_score, root_mean_squared_error

from assayd.calibration.statistics import agreement


def test_statistics_match_scipy_and_scikit_learn_and_skip_gaps():
    generator = np.random.default_rng(0)
    references = generator.uniform(5, 40, 30)
    predicted = 0.9 * references + generator.normal(1, 1, 30)
    found = agreement(np.r_[predicted, np.nan, 3], np.r_[references, 3, np.nan])
    errors = predicted - references
    assert found.rows == 30
    assert (found.rmse, found.r2, found.slope) == pytest.approx(
        (
            root_mean_squared_error(references, predicted),
            r2_score(references, predicted),
            linregress(predicted, references).slope,
        )
    )
    assert (found.bias, found.sep) == pytest.approx((errors.mean(), errors.std(ddof=1)))
    assert found.rpd == pytest.approx(references.std(ddof=1) / errors.std(ddof=1))
    assert found.rse == pytest.approx(100 * np.linalg.norm(errors) / np.linalg.norm(references))


def test_one_row_has_an_error_but_no_spread():
    found = agreement(np.array([2.0]), np.array([1.5]))
    assert found.rmse == 0.5
    assert math.isnan(found.sep)
