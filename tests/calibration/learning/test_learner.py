import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from assayd.calibration import Calibration
from assayd.calibration.learning.drift import Evidence, fit_drift
from assayd.calibration.learning.growth import grown_library, grown_lwpls
from assayd.calibration.learning.learner import Learner, Sample
from assayd.calibration.learning.lesson import Lesson, apply
from assayd.calibration.learning.record import is_better
from assayd.calibration.models.library import Library
from assayd.calibration.models.lwpls import Lwpls
from assayd.errors import AssaydError
from assayd_trainer import simulator
from tests.support import trained

CLEAN, AMOUNTS = simulator.standards(115, seed=7)
FILMED = CLEAN + 0.05 * np.exp(-0.5 * ((simulator.AXIS - 500) / 50) ** 2)
COBALT, LATER = AMOUNTS[:, 0], slice(15, None)
LWPLS = {"name": "lwpls", "components": 6, "phi": 0.8}
DERIVATIVE = [{"name": "savgol", "window": 9, "polyorder": 2, "deriv": 1}]
RECIPES = {
    "pls": {"steps": [], "model": {"name": "pls", "components": 6}},
    "exact": {"steps": [], "model": LWPLS | {"rank": "full"}},
    "compressed": {"steps": [], "model": LWPLS | {"rank": 12, "distance_components": 4, "neighbors": 60}},
    "joint": {"steps": [], "model": LWPLS | {"rank": "full", "joint": True}},
    "blend": {
        "member": [
            {"steps": [], "model": LWPLS | {"rank": "full"}},
            {"steps": DERIVATIVE, "model": {"name": "gpr"}},
            {"steps": DERIVATIVE, "model": {"name": "pls", "components": 6}},
        ]
    },
}


@pytest.fixture(scope="module")
def calibration_of(tmp_path_factory):
    folder, made = tmp_path_factory.mktemp("learning"), {}
    simulator.write_standards(folder / "standards.csv", 80)

    def get(name):
        if name not in made:
            recipe = {"data": folder / "standards.csv", "targets": ["Co", "Ni"], "folds": 5, **RECIPES[name]}
            made[name] = trained(folder / name, **recipe).calibration
        return made[name]

    return get


def samples_of(spectra, values):
    pairs = enumerate(zip(spectra, values, strict=True))
    return [Sample(str(at), 3600.0 * at, spectrum, spectrum, value) for at, (spectrum, value) in pairs]


def learn(calibration, spectra, values, half_life=None):
    """The outcome for the first target, and the calibration that it makes after being stored."""
    samples, target = samples_of(spectra, values), calibration.targets[0]
    outcome = Learner(calibration, target, 200, half_life)(samples)
    lesson = Lesson.decoded(Lesson({target.name: outcome.teaching}).encoded())
    return outcome, apply(calibration, lesson, {sample.key: sample.spectrum for sample in samples})


def check(calibration, spectra, true, name="Co"):
    """RMSEP, the share of good results, and the share that is good with an interval that misses."""
    values = [result.values[name] for result in calibration.predict_many(spectra)]
    errors = np.array([value.value for value in values]) - true
    good = np.array([value.quality == "good" for value in values])
    missed = np.abs(errors) > [value.high - value.value for value in values]
    return np.sqrt(np.mean(errors**2)), good.mean(), np.mean(good & missed)


@pytest.mark.parametrize("name", RECIPES)
def test_a_change_in_the_spectra_is_learned_and_nothing_else_suffers(calibration_of, name):
    calibration = calibration_of(name)
    outcome, learned = learn(calibration, FILMED[:15], COBALT[:15])
    assert is_better(outcome.learned_errors, outcome.trained_errors)
    before = check(calibration, FILMED[LATER], COBALT[LATER])[0]
    error, good, misled = check(learned, FILMED[LATER], COBALT[LATER])
    assert error < before / 10 and good > 0.8 and misled <= 0.08
    assert check(learned, CLEAN[LATER], COBALT[LATER])[0] < before / 10
    # Nickel has had no lab values, so it is as wrong, and as uncertain, as it was.
    nickel = [check(each, FILMED[LATER], AMOUNTS[LATER, 1], "Ni") for each in (calibration, learned)]
    assert nickel[1] == pytest.approx(nickel[0]) and nickel[1][1] == 0


@pytest.mark.parametrize("name", ["exact", "blend"])
def test_a_trial_predicts_as_the_calibration_made_without_that_value(calibration_of, name):
    calibration = calibration_of(name)
    shifted = replace(
        calibration.definition, targets=tuple(t.corrected(1.1, -0.2) for t in calibration.targets)
    )
    calibration = Calibration(shifted, calibration.rows)
    without = learn(calibration, FILMED[:9], COBALT[:9])[1]
    outcome = learn(calibration, FILMED[:10], COBALT[:10])[0]
    assert outcome.judged[-1] == 9
    expected = without.predict(FILMED[9]).values["Co"].value - COBALT[9]
    assert outcome.learned_errors[-1] == pytest.approx(expected, abs=1e-7)


def test_libraries_take_the_samples(calibration_of):
    members = learn(calibration_of("blend"), FILMED[:8], COBALT[:8])[1].definition.members
    models = {type(each.model).__name__: each.model for each in members if "Co" in each.targets}
    assert len(models["Lwpls"].references) == len(models["Gpr"].centres) == 88


@pytest.mark.parametrize("name", ["pls", "exact"])
def test_a_new_lab_method_is_learned_as_slope_and_bias(calibration_of, name):
    values = 1.15 * COBALT + 0.4
    learned = learn(calibration_of(name), CLEAN[:15], values[:15])[1]
    error, good, misled = check(learned, CLEAN[LATER], values[LATER])
    assert error < 0.03 and good > 0.8 and misled <= 0.08


@pytest.mark.parametrize("name", ["pls", "exact"])
def test_values_from_before_a_sudden_change_do_not_hold_the_calibration_back(calibration_of, name):
    spectra = np.vstack([CLEAN[:25], 0.94 * CLEAN[25:]])
    learned = learn(calibration_of(name), spectra[:35], COBALT[:35])[1]
    error, _, misled = check(learned, spectra[35:], COBALT[35:])
    assert error < 0.025 and misled <= 0.08


def test_values_beyond_the_range_leave_the_range_as_it_was(calibration_of):
    generator, calibration = np.random.default_rng(0), calibration_of("exact")
    amounts = generator.uniform([11, 1, 0.3], [16, 8, 2], (60, 3))
    spectra = simulator.measure(amounts, generator)
    learned = learn(calibration, spectra[:20], amounts[:20, 0] + 0.5)[1]
    error, good, _ = check(learned, spectra[20:], amounts[20:, 0] + 0.5)
    assert error < 0.1 and good > 0.7
    assert check(learned, CLEAN, COBALT)[0] < 0.1


def test_a_few_values_do_not_make_strange_spectra_good(calibration_of):
    assert check(learn(calibration_of("exact"), FILMED[:4], COBALT[:4])[1], FILMED, COBALT)[1] == 0


def test_a_fault_and_twice_or_the_opposite_of_the_change_are_still_found_after_learning(calibration_of):
    learned = learn(calibration_of("pls"), FILMED[:15], COBALT[:15])[1]
    assert check(learned, FILMED + 0.01 * np.sin(simulator.AXIS / 7), COBALT)[1] == 0
    assert check(learned, 2 * FILMED - CLEAN, COBALT)[1] == 0
    assert check(learned, 2 * CLEAN - FILMED, COBALT)[1] == 0
    assert check(learned, CLEAN, COBALT)[1] > 0.9


def test_one_faulty_spectrum_with_a_fitting_value_does_not_make_its_fault_usual(calibration_of):
    calibration, spectra, values = calibration_of("exact"), CLEAN[:12].copy(), COBALT[:12].copy()
    spectra[8] = simulator.with_bubble(spectra[8])
    values[8] = calibration.predict(spectra[8]).values["Co"].value
    outcome, learned = learn(calibration, spectra, values)
    assert 8 not in outcome.held
    assert "q" in [reason.code for reason in learned.predict(simulator.with_bubble(CLEAN[20])).reasons]
    assert learned.definition.raw_limits.level == pytest.approx(calibration.definition.raw_limits.level)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(1, 30), st.integers(-8, 6), st.integers(-8, 6), st.booleans())
def test_a_drift_is_finite_for_errors_and_spectra_of_any_size(count, error_power, feature_power, repeated):
    generator = np.random.default_rng(count)
    features = (
        10.0**feature_power * generator.normal(size=(1 if repeated else count, 5)) * np.ones((count, 1))
    )
    errors, levels = 10.0**error_power * generator.normal(size=(2, count))
    drift = fit_drift(Evidence(errors, levels, features, np.vecdot(features, features), 10.0))
    assert np.isfinite([drift.bias, drift.tilt, *drift.coefficients, *drift.bygone]).all()


def test_the_labs_own_noise_is_seldom_taken_for_drift(calibration_of):
    calibration, generator, verdicts = calibration_of("pls"), np.random.default_rng(0), []
    for _ in range(20):
        rows = generator.permutation(len(CLEAN))[:12]
        outcome = learn(calibration, CLEAN[rows], COBALT[rows] + generator.normal(0, 0.02, 12))[0]
        verdicts.append(is_better(outcome.learned_errors, outcome.trained_errors))
    assert sum(verdicts) <= 2


def test_a_lesson_does_not_depend_on_what_the_learner_saw_before(calibration_of):
    calibration, samples = calibration_of("compressed"), samples_of(FILMED[:10], COBALT[:10])
    learner = Learner(calibration, calibration.targets[0], 200, None)
    for earlier in (samples[5:], samples[:7], [replace(each, value=1.0) for each in samples]):
        learner(earlier)
    assert learner(samples).teaching == learn(calibration, FILMED[:10], COBALT[:10])[0].teaching


def test_weights_halve_with_each_half_life(calibration_of):
    learned = learn(calibration_of("exact"), FILMED[:4], COBALT[:4], half_life=3600)[1]
    priors = learned.definition.members[0].model.priors
    assert priors[-5:].tolist() == [0.125, 0.125, 0.25, 0.5, 1]


def test_a_grown_library_predicts_as_one_made_from_all_the_rows():
    spectra, references = np.vstack([CLEAN[:40], FILMED[40:50], FILMED[49:50]]), AMOUNTS[[*range(50), 49], :1]
    whole = Lwpls(Library.of(spectra), references, ((5, 5),), 0.7)
    part = replace(whole, library=Library.of(spectra[:40]), references=references[:40])
    grown = grown_lwpls(part, spectra[40:], references[40:], np.ones(11), 1.0)
    np.testing.assert_allclose(grown.bind()(FILMED[50:]), whole.bind()(FILMED[50:]), atol=1e-8)


@pytest.mark.parametrize("tail", [False, True])
def test_a_compressed_library_holds_new_directions_and_not_new_noise(tail):
    library = Library.of(CLEAN[:80], 12, tail)
    assert len(grown_library(library, CLEAN[80:]).axes) == 12
    grown = grown_library(library, FILMED[80:])
    restored = grown.scores[80:] @ grown.axes + (grown.tail[80:] if tail else 0)
    assert np.abs(restored * grown.scale + grown.mean - FILMED[80:]).max() < 0.003


def test_a_damaged_or_newer_lesson_is_refused():
    for change, cause in ((b"\x93\x01", "cannot be read"), (Lesson({}, version=99).encoded(), "Upgrade")):
        with pytest.raises(AssaydError, match=cause):
            Lesson.decoded(change)
