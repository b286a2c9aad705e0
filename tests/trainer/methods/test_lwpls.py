import numpy as np
import pytest

from assayd.calibration.statistics import rmse
from assayd.errors import AssaydError
from assayd_trainer import LWPLS, PLS
from tests.calibration.models.test_lwpls import by_the_book, mixtures
from tests.support import shared, trained


def test_phi_and_components_alone_give_the_basic_definition():
    (spectra, references), queries = mixtures(70), mixtures(3, seed=1)[0]
    found = LWPLS(components=5, phi=0.6, rank="full").fit(spectra, references).predict(queries)
    wanted = [by_the_book(spectra, references, query, 5, 0.6)[-1] for query in queries]
    np.testing.assert_allclose(found, wanted, atol=1e-9)


def test_chosen_settings_beat_pls_where_the_relation_is_curved():
    (spectra, references), (queries, truth) = mixtures(250, 30), mixtures(100, 30, seed=1)
    local, linear = (rmse(each.fit(spectra, references).predict(queries), truth) for each in (LWPLS(), PLS()))
    assert local < 0.85 * linear


def test_default_compression_stays_within_a_hundredth_of_the_error_on_new_rows(tmp_path):
    recipe = {"data": shared("data/nirsoil/nirsoil.csv.gz"), "targets": ["Ciso"], "steps": [{"name": "snv"}]}
    training = trained(tmp_path / "c", **recipe, model={"name": "lwpls", "components": 15, "phi": 0.5})
    calibration, rows, test = training.calibration, training.data.train, training.data.test
    assert len(calibration.definition.members[0].model.library.axes) < 200

    def snv(spectra):
        return (spectra - spectra.mean(axis=1, keepdims=True)) / spectra.std(axis=1, keepdims=True)

    exact = LWPLS(15, 0.5, rank="full").fit(snv(rows.spectra), rows.references).predict(snv(test.spectra))
    found = [result.values["Ciso"].value for result in calibration.predict_many(test.spectra)]
    assert np.abs(found - exact[:, 0]).max() < 0.01 * calibration.metrics["Ciso"]["rmsecv"]


def test_a_library_whose_every_axis_matters_keeps_them_all():
    generator = np.random.default_rng(0)
    spectra, queries = generator.normal(size=(400, 150)), generator.normal(size=(20, 150))
    references = spectra.sum(axis=1) + generator.normal(size=400)
    default, exact = (LWPLS(8, 1.0, rank=rank).fit(spectra, references) for rank in (None, "full"))
    np.testing.assert_allclose(default.predict(queries), exact.predict(queries), atol=0.01)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"components": 4, "average_from": 6}, "average_from = 6 is above"),
        ({"components": 8, "neighbors": 8}, "neighbors = 8 cannot support"),
        ({"components": 8, "rank": 5}, "rank = 5 cannot support"),
        ({"refine": 0.1}, "needs a number for `rank`"),
        ({"distance": "euclidean", "distance_components": 3}, 'needs distance = "pls"'),
    ],
)
def test_settings_that_contradict_each_other_are_refused(settings, message):
    with pytest.raises(AssaydError, match=message):
        LWPLS(**settings).fit(*mixtures(40))
