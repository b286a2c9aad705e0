import numpy as np
import pytest

from assayd.calibration.domain import fit_domain
from assayd.calibration.folds import make_folds
from assayd.calibration.learning.learner import Learner, Sample
from assayd.calibration.learning.lesson import Lesson, apply
from assayd.calibration.learning.offset import offset_step, signature
from assayd.calibration.models.library import Library
from assayd.spectra import read_table
from assayd_trainer import simulator
from tests.support import shared, trained

CLEAN, AMOUNTS = simulator.standards(100, seed=7)
FILM = 0.05 * np.exp(-0.5 * ((simulator.AXIS - 500) / 20) ** 2)
DOMAIN = fit_domain(CLEAN[:60], make_folds(np.arange(60), 3, 0), np.zeros((1, len(FILM))))[0]


def test_an_offset_is_removed_by_as_much_as_a_spectrum_holds_of_it():
    lab = CLEAN[60:70]
    remove = offset_step(DOMAIN, simulator.AXIS, lab + FILM, lab - DOMAIN.mean).bind(simulator.AXIS)
    for amount in (0, 0.5, 1, 2):
        np.testing.assert_allclose(remove(CLEAN[70:] + amount * FILM), CLEAN[70:], atol=0.002)


@pytest.mark.parametrize("amounts", [[0, 0, 0, 0], [0, 0, 1, 0], [1, -1, 1, -1]])
def test_usual_spectra_one_fault_and_faults_that_disagree_show_no_offset(amounts):
    lab = CLEAN[60:64] + np.outer(amounts, FILM)
    assert offset_step(DOMAIN, simulator.AXIS, lab, np.zeros_like(lab)) is None


def test_a_signature_is_each_channels_slope_on_the_target():
    expected = np.polyfit(AMOUNTS[:, 0], CLEAN, 1)[0]
    np.testing.assert_allclose(signature(Library.of(CLEAN), AMOUNTS[:, 0]), expected, atol=1e-9)


def test_a_very_local_model_learns_another_instrument_as_if_its_offset_were_known(tmp_path):
    m5, mp6 = (read_table(shared(f"data/corn/{name}.csv")) for name in ("m5", "mp6"))
    rows, protein = np.flatnonzero(np.array(m5.words("set")) == "train"), m5.numbers("protein")
    checked, fitted = rows[1::4], np.delete(rows, np.s_[1::4])
    simulator.write_table(tmp_path / "m5.csv", m5.axis, m5.spectra[fitted], {"protein": protein[fitted]})
    model = {"name": "lwpls", "components": 10, "phi": 0.3, "rank": "full"}
    recipe = {"data": tmp_path / "m5.csv", "targets": ["protein"], "steps": [], "folds": 5, "model": model}
    calibration = trained(tmp_path / "m5", **recipe).calibration

    def rmsep(own, spectra):
        return np.sqrt(np.mean((own.evaluate(spectra[checked])[0][:, 0] - protein[checked]) ** 2))

    samples = [Sample(str(at), 0.0, mp6.spectra[at], mp6.spectra[at], protein[at]) for at in fitted[:10]]
    outcome = Learner(calibration, calibration.targets[0], 200, None)(samples)
    spectra = {each.key: each.spectrum for each in samples}
    learned = apply(calibration, Lesson({"protein": outcome.teaching}), spectra)
    known = (mp6.spectra - m5.spectra)[fitted].mean(axis=0)
    assert outcome.held == []  # the trained model's scatter is not the lab's fault
    assert rmsep(learned, mp6.spectra) < 1.2 * rmsep(calibration, mp6.spectra - known)
    assert rmsep(learned, m5.spectra) < 1.5 * rmsep(calibration, m5.spectra)
