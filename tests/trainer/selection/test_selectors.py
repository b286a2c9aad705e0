from itertools import pairwise

import numpy as np
import pytest
from sklearn.cluster import AgglomerativeClustering
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from assayd.calibration.folds import make_folds
from assayd.errors import AssaydError
from assayd_trainer import CARS, MCUVE, MWPLS, PLS, SCARS, Clustering
from tests.trainer.tables import mixtures

QUICK = [CARS(rounds=12), SCARS(rounds=12, runs=10), MCUVE(runs=30), MWPLS(window=1), Clustering()]


def planted(seed=0):
    """Noise in which only channels 17 and 42 matter."""
    generator = np.random.default_rng(seed)
    spectra = generator.normal(size=(80, 60))
    return spectra, spectra[:, 17] - spectra[:, 42] + generator.normal(0, 0.02, 80)


@pytest.mark.parametrize("selector", QUICK, ids=lambda selector: selector.name)
def test_selector_passes_the_checks_of_scikit_learn(selector):
    results = check_estimator(selector, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.parametrize("selector", QUICK[:4], ids=lambda selector: selector.name)
def test_planted_channels_are_found_at_any_scale_and_beside_a_dead_channel(selector):
    spectra, references = planted()
    spectra[:, 3] = 7
    found = selector.fit(spectra, references).get_support(indices=True)
    assert {17, 42} <= set(found) and len(found) < 30
    np.testing.assert_array_equal(selector.fit(spectra * 2**-20, references).get_support(indices=True), found)


def test_each_of_several_targets_gets_its_channels_whatever_its_size():
    spectra, references = planted()
    both = np.column_stack([references, 1e-6 * spectra[:, 5]])
    assert {5, 17, 42} <= set(SCARS(rounds=20, runs=10).fit(spectra, both).get_support(indices=True))


def test_cars_subsets_shrink_from_all_channels_to_two():
    spectra, references = planted()
    path = CARS(rounds=10).fit(spectra, references).selection_.path
    assert len(path[0].channels) == 60 and len(path[-1].channels) == 2
    for wider, narrower in pairwise(path):
        assert set(narrower.channels) < set(wider.channels)


def test_a_subsets_error_is_the_best_grouped_rmsecv_of_scikit_learn():
    spectra, amounts = mixtures()
    references, groups = amounts[:, 0], np.arange(40) // 2
    chosen = MCUVE(runs=20, components=3).fit(spectra, references, groups).selection_.chosen
    errors = [
        cross_val_predict(
            PLSRegression(count, scale=False),
            spectra[:, chosen.channels],
            references,
            cv=make_folds(groups, 5),
        )
        - references
        for count in (1, 2, 3)
    ]
    assert chosen.error == pytest.approx(np.sqrt(np.mean(np.square(errors), axis=1)).min())


def test_clustering_keeps_the_most_correlated_channel_of_each_average_linkage_cluster():
    spectra, amounts = mixtures(channels=50)
    correlations = np.corrcoef(spectra.T)
    labels = AgglomerativeClustering(4, metric="precomputed", linkage="average").fit_predict(1 - correlations)
    found = Clustering(clusters=4).fit(spectra, amounts[:, 0]).get_support(indices=True)
    assert sorted(labels[found]) == [0, 1, 2, 3]
    for channel in found:
        own = labels == labels[channel]
        assert correlations[channel, own].mean() == pytest.approx(
            correlations[own][:, own].mean(axis=1).max()
        )


def test_mwpls_joins_whole_windows():
    found = MWPLS(window=5).fit(*planted()).get_support(indices=True)
    assert {17, 42} <= set(found) and len(found) % 5 == 0 and len(found) <= 20


def test_most_limits_the_choice():
    spectra, amounts = mixtures()
    assert MCUVE(runs=20, most=2).fit(spectra, amounts[:, 0]).get_support().sum() <= 2


def test_selector_works_in_a_pipeline():
    assert cross_val_score(make_pipeline(CARS(rounds=10), PLS()), *planted(), cv=3).min() > 0.99


def test_a_setting_out_of_range_is_refused_in_a_notebook_too():
    with pytest.raises(AssaydError, match="CARS: in share"):
        CARS(share=2).fit(*planted())
