import numpy as np
import pytest

from assayd.calibration.raw import RawLimits
from assayd_trainer import simulator

SPECTRA = simulator.standards(80)[0]
USUAL = simulator.process(1)[0][0]
CHANNELS = np.arange(len(USUAL))


def findings(spectrum, training=SPECTRA):
    with np.errstate(all="ignore"):
        faults, doubts = RawLimits.of(training).screen(spectrum[None], simulator.AXIS)
    return [fault.code for fault in faults.values()], [reason.code for reason in doubts.get(0, ())]


@pytest.mark.parametrize(
    ("spectrum", "code"),
    [
        (np.where(CHANNELS == 7, np.nan, USUAL), "not_finite"),
        (np.where(CHANNELS == 7, -np.inf, USUAL), "not_finite"),
        (0 * USUAL, "flat"),
        (0.4 + 1e-9 * USUAL, "flat"),
        (np.where(CHANNELS > 100, 0, USUAL), "flat"),
        (USUAL.clip(max=0.9 * USUAL.max()), "saturated"),
    ],
)
def test_a_broken_spectrum_is_a_fault(spectrum, code):
    assert findings(spectrum) == ([code], [])


def test_an_offset_or_a_gain_that_preprocessing_would_hide_is_a_doubt():
    assert findings(USUAL + 2) == ([], ["raw_level"])
    assert findings(USUAL.mean() + 6 * (USUAL - USUAL.mean())) == ([], ["raw_spread"])


@pytest.mark.parametrize("decimals", [2, 3, 4, 12])
def test_rounded_spectra_are_sound(decimals):
    assert RawLimits.of(SPECTRA).screen(simulator.process(200)[0].round(decimals), simulator.AXIS) == ({}, {})


def test_a_blanked_region_that_the_training_spectra_share_is_no_fault():
    blank = (CHANNELS > 60) & (CHANNELS < 90)
    assert findings(np.where(blank, 0, USUAL), np.where(blank, 0, SPECTRA)) == ([], [])
