import csv
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from msgspec.structs import replace

from assayd import load
from assayd.calibration import Calibration, write_calibration
from assayd.calibration.models.linear import Linear
from assayd_trainer import simulator
from tests.support import simulated_calibration, trained

SPECTRA = simulator.process(300)[0]


@pytest.fixture(scope="module", params=["pls", "lwpls"])
def calibration(request, tmp_path_factory):
    path = tmp_path_factory.mktemp(request.param) / "ions"
    simulated_calibration(path, request.param)
    return load(path)


@pytest.fixture(scope="module")
def linear(tmp_path_factory):
    return simulated_calibration(tmp_path_factory.mktemp("linear") / "ions")


def numbers(results):
    return np.array([[value.value for value in result.values.values()] for result in results], dtype=float)


def test_one_spectrum_gives_what_it_gives_in_a_long_batch(calibration):
    batch = calibration.predict_many(SPECTRA)
    rows = [0, 255, 256, 299]
    alone = [calibration.predict(SPECTRA[row].tolist()) for row in rows]
    np.testing.assert_allclose(numbers(alone), numbers(batch)[rows], rtol=1e-7)
    assert {result.calibration for result in batch} == {calibration.id}


@pytest.mark.parametrize("axis", [None, simulator.AXIS], ids=["no axis", "axis"])
def test_bad_rows_spoil_no_other_and_each_row_keeps_its_own_reasons(calibration, axis):
    spectra = SPECTRA[:7].copy()
    spectra[0, 5], spectra[2, 9], spectra[3] = np.nan, np.inf, 0.5
    spectra[4] += 3
    spectra[5] *= 1e200
    results = calibration.predict_many(spectra, axis)
    assert [result.quality for result in results] == ["bad", "good", "bad", "bad", "uncertain", "bad", "good"]
    assert results[4].reasons[0].code == "raw_level"
    clean = calibration.predict_many(SPECTRA[[1, 6]])
    np.testing.assert_allclose(numbers(results)[[1, 6]], numbers(clean), rtol=1e-7)


@pytest.mark.parametrize("model", [{"name": "pls"}, {"name": "lwpls", "phi": 1.0}])
def test_a_row_that_only_a_step_makes_not_finite_spoils_no_other(model, tmp_path):
    spectra, amounts = simulator.standards(40)
    simulator.write_table(tmp_path / "light.csv", simulator.AXIS, 10**-spectra, {"Co": amounts[:, 0]})
    recipe = {"targets": ["Co"], "steps": [{"name": "absorbance"}], "model": {**model, "components": 5}}
    calibration = trained(tmp_path / "light", data=tmp_path / "light.csv", **recipe).calibration
    light = 10 ** -SPECTRA[:3]
    light[1, 40] = -0.01
    assert [result.quality for result in calibration.predict_many(light)] == ["good", "bad", "good"]


@pytest.mark.parametrize(
    ("values", "code"),
    [([], "axis_length"), ([1.0, 2.0], "axis_length"), ("text", "unreadable"), (SPECTRA[:2], "unreadable")],
)
def test_what_is_no_spectrum_is_a_bad_result(linear, values, code):
    result = linear.predict(values)
    assert (result.quality, result.reasons[0].code, result.values["Co"].value) == ("bad", code, None)


def test_an_empty_batch_gives_no_results(calibration):
    assert calibration.predict_many(SPECTRA[:0]) == calibration.assess_many([]) == []


def test_the_callers_spectra_are_left_alone(calibration):
    spectra = SPECTRA[:3].copy()
    spectra.flags.writeable = False
    assert [result.quality for result in calibration.predict_many(spectra)] == ["good"] * 3


def test_threads_that_share_a_calibration_get_the_answers_of_one(calibration):
    def predict(row):
        return calibration.predict(SPECTRA[row, ::-1], simulator.AXIS[::-1])

    expected = numbers(map(predict, range(200)))
    with ThreadPoolExecutor(8) as pool:
        np.testing.assert_allclose(numbers(pool.map(predict, range(200))), expected, rtol=1e-12)


def corrected(calibration, slope, bias):
    first, *others = calibration.targets
    definition = replace(calibration.definition, targets=(first.corrected(slope, bias), *others))
    return Calibration(definition, calibration.rows)


def test_slopes_and_biases_compose_and_touch_their_own_target_alone(calibration):
    expected = numbers(calibration.predict_many(SPECTRA[:5]))
    expected[:, 0] = 0.9 * (1.1 * expected[:, 0] + 0.2) - 0.1
    twice = corrected(corrected(calibration, 1.1, 0.2), 0.9, -0.1)
    np.testing.assert_allclose(numbers(twice.predict_many(SPECTRA[:5])), expected, rtol=1e-12)


def test_the_coefficient_table_reproduces_corrected_predictions(linear, tmp_path):
    write_calibration(corrected(linear, 1.1, 0.2), tmp_path / "ions")
    header, intercepts, *rows = csv.reader((tmp_path / "ions" / "coefficients.csv").read_text().splitlines())
    table = np.array(rows, dtype=float)
    assert header == ["axis", *simulator.TARGETS]
    np.testing.assert_array_equal(table[:, 0], simulator.AXIS)
    by_hand = SPECTRA @ table[:, 1:] + np.array(intercepts[1:], dtype=float)
    np.testing.assert_allclose(by_hand, numbers(load(tmp_path / "ions").predict_many(SPECTRA)), rtol=1e-10)


def test_a_blend_is_the_weighted_sum_and_its_strictest_domain_judges(linear):
    (member,) = linear.definition.members
    strict = replace(member.domain, limits=tuple(limit / 1000 for limit in member.domain.limits))
    constant = Linear(np.zeros((len(simulator.AXIS), 1)), np.array([4.0]))
    members = member, replace(member, model=constant, targets=("Ni",), weight=0.25, domain=strict)
    result = Calibration(replace(linear.definition, members=members), linear.rows).predict(SPECTRA[0])
    assert result.values["Ni"].value == pytest.approx(linear.predict(SPECTRA[0]).values["Ni"].value + 1)
    assert [value.quality for value in result.values.values()] == ["good", "uncertain", "good"]
