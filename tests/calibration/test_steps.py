import numpy as np
import pytest
from chemotools import baseline, scale, scatter
from hypothesis import given
from hypothesis import strategies as st
from pybaselines import Baseline
from scipy import signal, special
from sklearn.preprocessing import normalize

from assayd.calibration.encoding import decode, encode
from assayd.calibration.steps import AnyStep, Chain, learn_chain
from assayd.calibration.steps.savgol import filter_matrix
from assayd.errors import AssaydError
from assayd.settings import convert
from assayd_trainer import simulator

AXIS = simulator.AXIS
GENERATOR = np.random.default_rng(0)
SPECTRA = simulator.measure(GENERATOR.uniform(1, 3, (12, 3)), GENERATOR)
NAMES = [
    "absorbance", "als-baseline", "autoscale", "detrend", "emsc", "linear-baseline", "msc", "normalize",
    "range", "savgol", "snv",
]  # fmt: skip


def learned(name, spectra=SPECTRA, axis=AXIS, **settings):
    return learn_chain([convert({"name": name, **settings}, AnyStep, "step")], spectra, axis)


def als(spectra):
    fit = Baseline(AXIS).asls
    return [row - fit(row, lam=1e5, p=0.02, tol=1e-12, max_iter=100)[0] for row in spectra]


def without_cubic(spectra):
    return [row - np.polynomial.Polynomial.fit(AXIS, row, 3)(AXIS) for row in spectra]


def snv(spectra):  # chemotools divides by n, and we by n - 1
    return scatter.StandardNormalVariate().fit_transform(spectra) * np.sqrt(1 - 1 / len(AXIS))


@pytest.mark.parametrize(
    ("name", "settings", "reference"),
    [
        ("snv", {}, snv),
        ("msc", {}, scatter.MultiplicativeScatterCorrection().fit_transform),
        ("emsc", {"degree": 2}, scatter.ExtendedMultiplicativeScatterCorrection(order=2).fit_transform),
        ("linear-baseline", {}, baseline.LinearCorrection().fit_transform),
        ("detrend", {"degree": 1}, signal.detrend),
        ("detrend", {"degree": 3}, without_cubic),
        ("als-baseline", {"smoothness": 1e5, "asymmetry": 0.02}, als),
        ("normalize", {}, scale.NormScaler(2).fit_transform),
        ("normalize", {"norm": "l1"}, scale.NormScaler(1).fit_transform),
        ("normalize", {"norm": "max"}, lambda x: normalize(x, "max")),
        ("autoscale", {}, lambda x: (x - x.mean(axis=0)) / x.std(axis=0, ddof=1)),
        ("absorbance", {}, lambda x: -np.log10(x)),
        ("absorbance", {"scale": "percent"}, lambda x: 2 - np.log10(x)),
        ("range", {"low": 400, "high": 501}, lambda x: x[:, (AXIS >= 400) & (AXIS <= 501)]),
    ],
)
def test_step_agrees_with_an_independent_implementation(name, settings, reference):
    np.testing.assert_allclose(learned(name, **settings)[1], reference(SPECTRA.copy()), atol=1e-8)


@given(st.integers(1, 20), st.integers(0, 4), st.integers(0, 4), st.integers(0, 30), st.integers(1, 3))
def test_whole_orders_equal_scipy_at_every_channel(half, polyorder, deriv, spare, rows):
    window = 2 * half + 1
    polyorder = min(polyorder, window - 1)
    deriv = min(deriv, polyorder)
    spectra = SPECTRA[:rows, : window + spare]
    ours = learned("savgol", spectra, AXIS[: window + spare], window=window, polyorder=polyorder, deriv=deriv)
    expected = signal.savgol_filter(spectra, window, polyorder, deriv, mode="interp")
    np.testing.assert_allclose(ours[1], expected, atol=1e-9)


def test_half_order_taps_are_the_known_ones():
    taps = filter_matrix(5, 2, 0.5)[2]
    np.testing.assert_allclose(taps, [-0.362962, 0.083760, 0.297815, 0.279201, 0.027920], atol=5e-7)


@given(st.floats(0, 3), st.integers(2, 12))
def test_fractional_filter_follows_its_formula(order, half):
    position, power = np.arange(1.0, 2 * half + 2)[:, None], np.arange(4)
    derivative = special.gamma(power + 1) * special.rgamma(power + 1 - order) * position ** (power - order)
    expected = derivative @ np.linalg.pinv(position**power)
    np.testing.assert_allclose(filter_matrix(2 * half + 1, 3, order), expected, atol=1e-8)


@pytest.mark.parametrize("name", NAMES)
def test_stored_step_treats_rows_apart_and_leaves_its_input_alone(name):
    chain, expected = learned(name)
    plain, arrays, files = encode(chain.steps)
    stored = Chain(decode(plain, tuple[AnyStep, ...], arrays, files), AXIS)
    spectra = SPECTRA.copy()
    spectra[3] = np.nan
    spectra[6, [0, -1]] = np.inf
    spectra.flags.writeable = False
    with np.errstate(all="ignore"):
        together = stored(spectra)
    np.testing.assert_allclose(np.delete(together, [3, 6], 0), np.delete(expected, [3, 6], 0), atol=1e-12)
    np.testing.assert_allclose(stored(spectra[:1]), expected[:1], atol=1e-12)


def test_emsc_undoes_gain_and_a_curved_baseline_on_an_uneven_axis():
    axis = 1e7 / AXIS[::-1]
    chain, _ = learned("emsc", axis=axis)
    disturbed = 1.7 * SPECTRA + 0.3 + 1e-5 * axis - 1e-9 * axis**2
    np.testing.assert_allclose(chain(disturbed), chain(SPECTRA), atol=1e-10)


def test_autoscale_does_not_blow_up_a_constant_channel():
    spectra = SPECTRA.copy()
    spectra[:, 0] = 0.1
    assert abs(learned("autoscale", spectra)[0](spectra + 1e-6)[0, 0]) < 1e-3


def test_stiffest_baseline_is_nearly_straight():
    corrected = learned("als-baseline", smoothness=1e10, asymmetry=1e-4)[1]
    assert np.abs(np.diff(SPECTRA - corrected, 2)).max() < 1e-7


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("savgol", {"window": 10}, "Use 9 or 11"),
        ("savgol", {"window": 301}, "needs at least 301 channels, but gets 201"),
        ("savgol", {"window": 5, "polyorder": 5}, "wider than 5"),
        ("savgol", {"deriv": 2.5}, "Raise polyorder"),
        ("range", {"low": 0, "high": 10}, r"low = 0, high = 10\) keeps no channel of the axis 350-750"),
        ("range", {"low": 600, "high": 500}, "keeps no channel"),
    ],
)
def test_step_that_cannot_work_says_why(name, settings, message):
    with pytest.raises(AssaydError, match=message):
        learned(name, **settings)
