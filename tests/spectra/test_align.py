import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from assayd.errors import AssaydError
from assayd.spectra.align import Aligner, spectrum_from

GRID = np.arange(1100.0, 1701.0, 2.0)


def band(nanometres):
    return 0.2 + np.exp(-(((nanometres - 1400) / 60) ** 2))


def aligned(values, axis=None, unit=None, kind=None, used=slice(None)):
    return Aligner(GRID, "nm", "absorbance", used)(spectrum_from(values, axis, unit, kind))


def test_the_own_grid_passes_unchanged_in_either_direction():
    for step in (1, -1):
        assert np.array_equal(aligned(band(GRID)[::step], GRID[::step]), band(GRID))


@given(st.floats(0.3, 4), st.floats(0, 9))
def test_another_grid_that_covers_the_range_is_interpolated(step, margin):
    axis = np.arange(1100 - margin, 1700 + 2 * step, step)
    np.testing.assert_allclose(aligned(band(axis), axis), band(GRID), atol=2e-5)


@pytest.mark.parametrize("unit", ["cm-1", "1/CM", None])
def test_wavenumbers_are_converted(unit):
    axis = np.arange(5800.0, 9200.0, 4.0)
    np.testing.assert_allclose(aligned(band(1e7 / axis), axis, unit), band(GRID), atol=1e-6)


@pytest.mark.parametrize(("kind", "scale"), [("transmittance", 1), ("Reflectance_percent", 100)])
def test_a_stated_kind_is_converted(kind, scale):
    np.testing.assert_allclose(aligned(scale * 10 ** -band(GRID), GRID, kind=kind), band(GRID))


def test_only_the_range_in_use_need_be_covered():
    found = aligned(band(GRID[50:]), GRID[50:], used=slice(60, 301))
    assert np.array_equal(found[60:], band(GRID[60:]))
    assert np.isnan(found[:60]).all()


@pytest.mark.parametrize(
    ("axis", "more", "code", "words"),
    [
        (GRID[:-1], {}, "axis_range", "covers 1100-1698, but the calibration needs 1100-1700 nm"),
        (np.delete(GRID, slice(100, 120)), {}, "axis_range", "no points within 1298-1340 nm"),
        (GRID, {"unit": "cm-1"}, "axis_range", "covers 1100-1700 cm-1"),
        (GRID, {"unit": "raman_cm-1"}, "axis_unit", "cannot be converted"),
        (GRID, {"kind": "counts"}, "kind", "Export absorbance"),
        (np.r_[GRID[:-1], np.nan], {}, "unreadable", "not a finite number"),
    ],
)
def test_what_cannot_be_converted_is_refused_and_never_padded(axis, more, code, words):
    with pytest.raises(AssaydError, match=words) as caught:
        aligned(band(axis), axis, **more)
    assert caught.value.code == code


@pytest.mark.parametrize("axis", [None, GRID])
def test_a_wrong_count_of_values_is_refused(axis):
    with pytest.raises(AssaydError, match="300") as caught:
        aligned(band(GRID[1:]), axis)
    assert caught.value.code == "axis_length"
