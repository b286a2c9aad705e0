import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import assayd_trainer
from assayd.errors import AssaydError
from assayd_trainer import PLS, SNV, Range, SavitzkyGolay, simulator
from assayd_trainer.methods import METHODS
from tests.support import trained

SMALL = {"hidden": 2, "committee": 1, "restarts": 1}
# Settings that spare the checks a search in each of their many fits.
QUICK = {
    "ANN": SMALL,
    "PCANN": {**SMALL, "relevance": False},
    "RBF": {"width": 4.0},
    "LWPLS": {"phi": 2.0, "rank": "full"},
}
ELSEWHERE = {"ONNX", "GPR", "CARS", "SCARS", "MCUVE", "MWPLS", "Clustering"}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", sorted(set(assayd_trainer.__all__) - ELSEWHERE))
def test_estimator_passes_scikit_learns_checks(name):
    check_estimator(getattr(assayd_trainer, name)(**QUICK.get(name, {})))


def test_every_method_of_a_recipe_is_exported_under_its_name():
    for name, method in METHODS.items():
        assert method.name == name and issubclass(getattr(assayd_trainer, method.__name__), method)


def test_training_a_linear_model_does_not_wait_for_scikit_learn(tmp_path):
    simulator.write_standards(tmp_path / "table.csv")
    (tmp_path / "r.toml").write_text(
        'data = "table.csv"\ntargets = ["Co"]\nselection = {name = "cars", rounds = 3}'
    )
    code = "import sys, assayd.cli; sys.exit(assayd.cli.main() or 'sklearn' in sys.modules)"
    command = [sys.executable, "-c", code, "train", "r.toml", "-o", "c"]
    assert subprocess.run(command, cwd=tmp_path, check=False).returncode == 0


def test_pipeline_predicts_what_the_same_recipe_does(tmp_path):
    simulator.write_standards(tmp_path / "table.csv")
    steps = [{"name": "range", "low": 380, "high": 700}, {"name": "savgol", "deriv": 0.5}, {"name": "snv"}]
    recipe = {"data": tmp_path / "table.csv", "steps": steps, "model": {"name": "pls", "components": 4}}
    calibration = trained(tmp_path / "c", targets=["Co"], **recipe).calibration
    rows = calibration.rows
    pipeline = make_pipeline(Range(380, 700, simulator.AXIS), SavitzkyGolay(deriv=0.5), SNV(), PLS(4))
    predicted = pipeline.fit(rows.spectra, rows.references).predict(rows.spectra)
    np.testing.assert_allclose(predicted, calibration.evaluate(rows.spectra)[0], atol=1e-10)


def test_grid_search_may_give_numpy_numbers():
    spectra = np.random.default_rng(0).normal(size=(40, 6))
    search = GridSearchCV(PLS(), {"components": np.arange(1, 7)}).fit(spectra, spectra @ np.arange(6.0) + 2)
    np.testing.assert_allclose(search.best_estimator_.coef_, np.arange(6.0), atol=1e-9)
    assert search.best_estimator_.intercept_ == pytest.approx(2)


def test_range_names_the_columns_that_it_keeps():
    frame = pd.DataFrame(np.eye(4), columns=["900", "902", "904", "906"])
    cut = Range(low=902, high=904, axis=frame.columns).set_output(transform="pandas")
    assert list(cut.fit_transform(frame)) == ["902", "904"]


@pytest.mark.parametrize("estimator", [PLS(0), PLS(2.5), SavitzkyGolay(window=4), Range(axis=[1, 2])])
def test_wrong_parameter_is_refused_at_the_fit(estimator):
    with pytest.raises(AssaydError):
        estimator.fit(np.eye(12), np.arange(12))


def test_window_wider_than_the_spectra_gives_a_warning():
    with pytest.warns(UserWarning, match="needs 11 channels"):
        SavitzkyGolay().fit(np.eye(5))
