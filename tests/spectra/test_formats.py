"""The formats' variants for which there is no real file, and damage of every sort."""

import struct
import tracemalloc
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from assayd.errors import AssaydError
from assayd.spectra import ReadOptions, read_bytes
from tests.spectra import writers
from tests.spectra.writers import AXIS, SPECTRA

MARKED = ["opus", "spc", "omnic", "perkinelmer", "asd", "foss", "jcamp"]


def values_of(data, **options):
    return np.array([each.values for each in read_bytes(data, "file", ReadOptions(**options)).spectra])


def patched(data, at, layout, value):
    return data[:at] + struct.pack(layout, value) + data[at + struct.calcsize(layout) :]


@pytest.mark.parametrize("format", MARKED)
def test_every_variant_is_told_by_content_and_read(format):
    for data in writers.examples(format):
        reading = read_bytes(data, "misleading.csv")
        assert reading.format == format and reading.whole and len(reading.entries) in (1, 3)
        for spectrum, values in zip(reading.entries, SPECTRA, strict=False):
            assert spectrum.axis == pytest.approx(AXIS) and spectrum.values == pytest.approx(values, abs=4e-5)


@pytest.mark.parametrize("format", MARKED)
def test_no_stop_gives_other_values(format):
    for data in writers.examples(format):
        proper = values_of(data)
        for size in range(len(data) - 9, 0, -11):
            for stopped in (data[:size], data[:size].ljust(len(data), b"\0")):
                with suppress(AssaydError):
                    values = values_of(stopped)
                    # One last value of exactly zero cannot be told from an instrument's own.
                    last = None if read_bytes(stopped, "file").whole else -1
                    assert np.array_equal(values[:, :last], proper[: len(values), :last]), size


def test_a_spectrum_may_end_in_one_zero_but_is_then_not_evidently_whole():
    reading = read_bytes(writers.spc(SPECTRA[:1])[:-4] + bytes(4), "file")
    assert reading.entries[0].values[-1] == 0 and not reading.whole


def test_zeros_that_end_every_spectrum_of_a_file_are_the_instruments_own():
    padded = SPECTRA * (AXIS < 1170)
    assert values_of(writers.spc(padded)) == pytest.approx(padded)


@pytest.mark.parametrize(
    "data",
    [
        patched(writers.spc(SPECTRA), 4, "<I", 900_000),
        patched(writers.spc(SPECTRA), 24, "<I", 2**31),
        patched(writers.omnic(SPECTRA[:1]), 326, "<I", 2**31),
        patched(writers.opus((4, SPECTRA)), 52, "<i", 2**30),
        patched(writers.foss(SPECTRA, [1, 2, 3]), 2, "<H", 60_000),
        patched(writers.asd(SPECTRA[0]), 204, "<H", 60_000),
        writers.jcamp([1, 2, 3]).replace(b"NPOINTS=3", b"NPOINTS=2000000000"),
        writers.jcamp([1, 2, 3]).replace(b"1100AJT", b"1100AJs999999999"),
    ],
    ids=range(8),
)
def test_a_header_that_claims_too_much_is_refused_before_anything_is_allocated(data):
    with pytest.raises(AssaydError, match=r"incomplete|too large"):
        read_bytes(data, "file")  # loads the reader
    tracemalloc.start()
    with suppress(AssaydError):
        read_bytes(data, "file")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 500_000


def test_one_spectrum_of_several_can_be_named():
    assert values_of(writers.omnic(SPECTRA), block="S1") == pytest.approx(SPECTRA[1:2])
    assert values_of(writers.spc(SPECTRA), block=3) == pytest.approx(SPECTRA[2:])
    assert values_of(writers.linked_jcamp(SPECTRA), block="2") == pytest.approx(SPECTRA[1:2])
    assert values_of(writers.opus((4, SPECTRA[0]), (5, SPECTRA[1])), block="tr") == pytest.approx(
        SPECTRA[1:2]
    )


def test_foss_leaves_out_deleted_samples_and_lab_values_of_zero():
    reading = read_bytes(writers.foss(SPECTRA, [1.5, 2.5, 0], deleted=[1]), "file")
    assert [each.id for each in reading.entries] == ["s0", "s2"]
    assert reading.references == {"Ash": ["", ""], "Fat": ["1.5", ""]}


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.lists(st.integers(-3, 3) | st.integers(-(10**6), 10**6) | st.just(55), min_size=2, max_size=40),
    st.sampled_from(["AFFN", "PAC", "SQZ", "SQZDUP", "DIF", "DIFDUP"]),
    st.integers(2, 15),
)
def test_every_jcamp_compression_gives_back_its_numbers(integers, form, per_line):
    (values,) = values_of(writers.jcamp(integers, form, per_line=per_line))
    assert writers.in_units(values) == integers


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b"\n1114H", b"\n1114I", "fails its check"),
        (b"NPOINTS=40", b"NPOINTS=41", "header announces 41"),
        (b"NPOINTS=40", b"NPOINTS=0", "header announces 0|more points"),
        (b"\n1128", b"\n1168", "out of place"),
        (b"FIRSTX=1100\n##LASTX=1178", b"FIRSTX=1178\n##LASTX=1100", "does not run from"),
        (b"LASTX=1178", b"LASTX=1278", "does not run from"),
        (b"##FIRSTX=1100\n", b"", "##FIRSTX= must be a number"),
        (b"##END=\n", b"", "no ##END="),
    ],
)
def test_jcamp_is_held_to_its_own_checks(old, new, cause):
    data = writers.jcamp(list(range(1, 41)))
    assert old in data
    with pytest.raises(AssaydError, match=cause):
        read_bytes(data.replace(old, new), "file")


def test_jcamp_is_found_below_a_title_and_beside_its_interferogram():
    spectrum = writers.jcamp(writers.in_units(SPECTRA[0]))
    interferogram = writers.jcamp(list(range(40))).replace(b"SPECTRUM", b"INTERFEROGRAM")
    (found,) = read_bytes(b"Exported today\n" + spectrum + interferogram, "file").entries
    assert found.values == pytest.approx(SPECTRA[0], abs=1e-4)


def test_jcamp_points_may_have_a_width():
    (found,) = read_bytes(b"##TITLE=a\n##XYPOINTS=(XYW..XYW)\n1,4,9\n2,5,9\n##END=\n", "file").entries
    assert (found.axis.tolist(), found.values.tolist()) == ([1, 2], [4, 5])


@settings(derandomize=True, max_examples=400, deadline=None)
@given(
    st.sampled_from([data for format in [*MARKED, "text"] for data in writers.examples(format)]),
    st.lists(
        st.tuples(st.integers(0, 1200), st.binary(max_size=4), st.integers(0, 4)), min_size=1, max_size=4
    ),
)
def test_damage_gives_spectra_or_a_message(data, changes):
    for at, new, removed in changes:
        data = data[:at] + new + data[at + removed :]
    with suppress(AssaydError):
        for spectrum in read_bytes(data, "file").spectra:
            assert len(spectrum.axis) == len(spectrum.values) and (np.diff(spectrum.axis) >= 0).all()
