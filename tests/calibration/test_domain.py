import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA

from assayd.calibration.domain import MOST_LANDMARKS, Gauge, fit_domain
from assayd.calibration.folds import make_folds
from assayd.calibration.intervals import half_width, widening
from assayd.spectra import read_table
from assayd_trainer import simulator
from tests.support import shared, trained


def domain_of(spectra):
    return fit_domain(spectra, make_folds(np.arange(len(spectra))), np.full((1, spectra.shape[1]), 1e-7))[0]


@pytest.mark.parametrize("rows", [60, 300])
def test_the_three_measures_equal_their_definitions(rows):
    spectra, queries = simulator.standards(rows)[0], simulator.standards(10, 1)[0]
    domain = domain_of(spectra)
    pca = PCA(len(domain.axes), whiten=True, svd_solver="full").fit(spectra)
    scores, known = (pca.transform(own) * np.sqrt(rows / (rows - 1)) for own in (queries, spectra))
    residuals = queries - pca.inverse_transform(pca.transform(queries))
    expected = [(scores**2).sum(axis=1), (residuals**2).sum(axis=1), cdist(scores, known).min(axis=1) ** 2]
    np.testing.assert_allclose(Gauge(domain)(queries) * domain.limits, np.transpose(expected), rtol=1e-4)


@pytest.mark.parametrize("rows", [20, 100, 500])
def test_new_spectra_of_the_same_kind_pass_and_a_bubble_does_not(rows):
    gauge, fresh = Gauge(domain_of(simulator.standards(rows)[0])), simulator.standards(500, 1)[0]
    assert (gauge(fresh).max(axis=1) <= 1).mean() > 0.93
    assert (gauge(simulator.with_bubble(fresh))[:, 1] > 1).all()


def test_the_gap_between_two_clusters_is_outside_by_the_neighbour_distance_alone():
    spectra = np.random.default_rng(0).normal(0, 0.01, (400, 4)) * [1, 1, 0.01, 0.01]
    spectra[::20, 0] += 1
    t2, q, neighbor = Gauge(domain_of(spectra))(np.array([[0.5, 0, 0, 0]]))[0]
    assert max(t2, q) < 1 < neighbor


def test_a_large_set_keeps_few_landmarks_and_still_knows_its_rare_samples():
    spectra = np.random.default_rng(0).normal(size=(12_000, 8)) * [9, 8, 7, 6, 1, 1, 1, 1]
    spectra[:4, :4] += 200 * np.eye(4)
    domain = domain_of(spectra)
    assert len(domain.scores) <= MOST_LANDMARKS
    assert (Gauge(domain)(spectra[:4])[:, 2] < 1).all()


def test_a_blend_is_uncertain_of_a_fault_that_only_its_second_member_sees(tmp_path):
    simulator.write_standards(tmp_path / "table.csv", 60)
    members = [
        {"steps": [{"name": "range", **ends}], "model": {"name": "pls", "components": 5}}
        for ends in ({"high": 560}, {"low": 500})
    ]
    calibration = trained(
        tmp_path / "out", data=tmp_path / "table.csv", targets=["Co"], member=members
    ).calibration
    spectrum = simulator.process(1)[0][0]
    assert calibration.predict(spectrum).quality == "good"
    spectrum[170:180] += 0.03
    assert "q" in [reason.code for reason in calibration.predict(spectrum).reasons]


@pytest.mark.parametrize("steps", [[], [{"name": "savgol", "window": 15, "deriv": 1}, {"name": "snv"}]])
def test_no_spectrum_of_another_instrument_is_good(tmp_path, steps):
    calibration = trained(
        tmp_path / "out", data=shared("data/corn/m5.csv"), targets=["protein"], steps=steps
    ).calibration
    results = calibration.predict_many(read_table(shared("data/corn/mp6.csv")).spectra)
    assert {result.quality for result in results} == {"uncertain"}


@pytest.mark.parametrize("rows", [8, 19, 60, 400])
@pytest.mark.parametrize("freedom", [5, 1000])
def test_intervals_cover_95_percent_on_average(rows, freedom):
    generator, covered = np.random.default_rng(0), []
    for _ in range(150):
        novelty = generator.uniform(0, 1, rows + 100)
        widths = np.array(list(map(widening, novelty)))
        errors = generator.standard_t(freedom, rows + 100) * widths
        covered.append(np.abs(errors[rows:]) <= half_width(errors[:rows], novelty[:rows]) * widths[rows:])
    assert 0.935 < np.mean(covered) < 0.975
