"""Two-column files and vendors' text, in layouts beyond those of the real files."""

from datetime import datetime

import numpy as np
import pytest

from assayd.errors import AssaydError
from assayd.spectra import ReadOptions, read_bytes
from tests.spectra.writers import AXIS, SPECTRA, text

A, B, C = SPECTRA
PAIRS = list(zip(AXIS, A, strict=True))
TABS = text(PAIRS, "\t")


def columns(*each, delimiter=","):
    return text(zip(AXIS, *each, strict=True), delimiter)


def read(data, name="file.txt", **options):
    return read_bytes(data, name, ReadOptions(**options))


EXPORTS = {
    "bare": (text(PAIRS), None, None),
    "appended with marks": (b"".join(b"\xef\xbb\xbf" + line for line in TABS.splitlines(True)), None, None),
    "descending": (text(PAIRS[::-1]), None, None),
    "aligned": (b"".join(b"%10.2f %12.4E\n" % pair for pair in PAIRS), None, None),
    "a page feed": (text(PAIRS, " ") + b"\x0c\n", None, None),
    "spaces and decimal commas": (text(PAIRS, " ").replace(b".", b","), None, None),
    "semicolons and decimal commas": (text(PAIRS, ";").replace(b".", b","), None, None),
    "trailing separators": (text(PAIRS, ";").replace(b"\n", b";\n"), None, None),
    "leading separators": (b"".join(b"\t" + line for line in TABS.splitlines(True)), None, None),
    "axis last": (b"Abs,nm\n" + text(pair[::-1] for pair in PAIRS), "nm", "absorbance"),
    "remarks": (b"nm,Abs,Remarks\n" + columns(A, ["checked"] * 40), "nm", "absorbance"),
    "pandas series": (b",0\n" + text(PAIRS), None, None),
    "x and y": (b"x,y\n" + text(PAIRS), None, None),
    "named": (b"Wavenumber (cm-1),%T\n" + text(PAIRS), "cm-1", "transmittance_percent"),
    "snake case": (b"wavelength_nm,absorbance\n" + text(PAIRS), "nm", "absorbance"),
    "index first": (b",nm,Abs\n" + text((n, *pair) for n, pair in enumerate(PAIRS)), "nm", "absorbance"),
    "pixel first": (b"Pixel,nm,Counts\n" + text((n, *pair) for n, pair in enumerate(PAIRS)), "nm", "counts"),
    "comments": (b"# run 1, 2, 3\n#Wave\t\t#Intensity\n" + TABS + b"# end\n", None, "intensity"),
    "comment amid": (text(PAIRS[:9]) + b"# detector change\n" + text(PAIRS[9:]), None, None),
    "rruff": (b"##NAMES=Quartz\n##LOCALITY=Here\n" + text(PAIRS, ", ") + b"##END=\n\n", None, None),
    "shimadzu": (b'"a - RawData"\r\n"Wavelength nm.","Abs."\r\n' + text(PAIRS), "nm", "absorbance"),
    "shimadzu r": (b'"a - RawData"\n"Wavelength nm."\t"R%"\n' + TABS, "nm", "reflectance_percent"),
    "labsolutions": (b"##TITLE=a\n##XUNITS=1/CM\n##YUNITS=%T\n" + TABS, "cm-1", "transmittance_percent"),
    "irsolution": (
        b"##TITLE=No Description\n##DATA TYPE=INFRARED SPECTRUM\n##XUNITS=1/CM\n##YUNITS=Abs\n" + TABS,
        "cm-1",
        "absorbance",
    ),
    "numbered": (b"No.,nm,Abs\n" + text((n, *pair) for n, pair in enumerate(PAIRS)), "nm", "absorbance"),
    "spread first": (b"nm,Abs SD,Abs\n" + columns(B, A), "nm", "absorbance"),
    "chemstation": (b"Wavelength (nm),Absorbance (AU),Std.Dev.\n" + columns(A, B), "nm", "absorbance"),
    "reference first": (b"nm,Reference Absorbance,Sample Absorbance\n" + columns(B, A), "nm", "absorbance"),
    "logarithm": (b"nm,Log (1 / Reflectance)\n" + text(PAIRS), "nm", "absorbance"),
    "negative logarithm": (b"nm,-log(Transmittance)\n" + text(PAIRS), "nm", "absorbance"),
    "jasco raman": (
        b"DATA TYPE\tRAMAN SPECTRUM\nORIGIN\tJASCO\nXUNITS\t1/CM\nXYDATA\n" + TABS,
        "raman_cm-1",
        None,
    ),
    "oceanview with a prefix": (
        b"Data from reflection_cell_Absorbance__0__1.txt Node\n>>>>>Begin Spectral Data<<<<<\n" + TABS,
        "nm",
        "absorbance",
    ),
    "bwspec with a correction": (
        b"File Version;BWSpec4\nlaser_wavelength;785\n"
        b"Raman Shift;Dark Subtracted #1;RelativeIntensityCorrection_Ratio #1\n"
        + columns(A, B, delimiter=";"),
        "raman_cm-1",
        "intensity",
    ),
    "perkinelmer csv": (b"Created as New Dataset,Sample 1\ncm-1,A\n" + text(PAIRS), "cm-1", "absorbance"),
    "perkinelmer asc": (
        b"PE UV  SUBTECH  SPECTRUM  ASCII  PEDS  4.00\n-1\n#HDR\n-1\n-1\n#GR\nNM\nA\n1.0\n0.0\n#DATA\n"
        + TABS,
        "nm",
        "absorbance",
    ),
    "jasco": (
        b"TITLE,\nORIGIN,JASCO\nXUNITS,1/CM\nYUNITS,%T\nNPOINTS,   40\nXYDATA\n"
        + text(PAIRS)
        + b"\n[Comments]\nResponse,1 sec\nData points,40\n",
        "cm-1",
        "transmittance_percent",
    ),
    "oceanview": (
        b"Data from Absorbance__0__1.txt Node\nXAxis mode: Wavelengths\n>>>>>Begin Spectral Data<<<<<\n"
        + TABS,
        "nm",
        "absorbance",
    ),
    "oceanview raman": (
        b"XAxis mode: Raman Shifts\n>>>>>Begin Spectral Data<<<<<\n" + TABS,
        "raman_cm-1",
        None,
    ),
    "jaz irradiance": (
        b"Jaz Absolute Irradiance File\n>>>>>Begin Processed Spectral Data<<<<<\nW\tD\tS\tP\n"
        + columns(B, C, A, delimiter="\t")
        + b">>>>>End Processed Spectral Data<<<<<\n>>>>>Begin Calibration Data<<<<<\n[uJoule/count]\n"
        + text([each] for each in B),
        "nm",
        None,
    ),
    "avantes scope": (
        b"Data measured with spectrometer [name]: 1\n"
        b"Wave ;Sample ;Dark ;Reference;Scope\n[nm] ;[counts] ;[counts] ;[counts]\n"
        + columns(A, B, C, delimiter=";"),
        "nm",
        "counts",
    ),
    "avantes absorbance": (
        b"Data measured with spectrometer [name]: 1\n"
        b"Wave ;Sample ;Dark ;Absorbance\n[nm] ;[counts] ;[counts] ;[A.U]\n"
        + columns(B, C, A, delimiter=";"),
        "nm",
        "absorbance",
    ),
    "avantes irradiance": (
        b"Wave;Sample;Absolute Irradiance;Photon Counts\n" + columns(B, A, C, delimiter=";"),
        None,
        "irradiance",
    ),
    "pixels": (b"File Version;BWSpec4\nPixel;Absorbance #1\n" + text(PAIRS, ";"), "pixel", "absorbance"),
    "bwspec": (
        b"File Version;BWSpec4\nlaser_wavelength;0\n"
        b"Wavelength;Raman Shift;Dark Subtracted #1;%TR #1;Absorbance #1;\n"
        + columns(AXIS - 1000, B, C, A, [""] * 40, delimiter=";"),
        "nm",
        "absorbance",
    ),
    "nirscan intensity": (
        b"Scan Config Name:,a\nWavelength (nm),Sample Signal (unitless)\n" + text(PAIRS),
        "nm",
        None,
    ),
}


@pytest.mark.parametrize("form", EXPORTS)
def test_an_export_gives_its_one_spectrum_with_unit_and_kind(form):
    data, unit, kind = EXPORTS[form]
    reading = read(data)
    (spectrum,) = reading.entries
    assert np.array_equal(spectrum.axis, AXIS) and np.array_equal(spectrum.values, A)
    assert (spectrum.axis_unit, spectrum.kind, spectrum.id) == (unit, kind, "file.txt")
    assert reading.whole and not reading.table


def test_samples_that_share_an_axis_are_named_by_the_titles_above_them():
    a, b = read(b"Name,a,b\nWavelength (nm),Abs,Abs\n" + columns(A, B)).entries
    assert (a.id, b.id, b.kind) == ("a", "b", "absorbance") and np.array_equal(b.values, B)


def test_an_ocean_time_series_has_its_unit_kind_and_times():
    head = b"Data from Transmission__0__1.txt Node\nXAxis mode: Wavelengths\n>>>>>Begin Spectral Data<<<<<\n"
    (spectrum,) = read(
        head + text([("", "", *AXIS), ("2027-01-02 10:00:01", 1798884001000, *A)], "\t")
    ).entries
    assert (spectrum.axis_unit, spectrum.kind) == ("nm", "transmittance_percent")
    assert spectrum.measured_at == datetime(2027, 1, 2, 10, 0, 1).astimezone()


def test_commas_for_both_decimals_and_columns_are_named_as_the_cause():
    with pytest.raises(AssaydError, match="may mark decimals as well as columns"):
        read(b"1100,5,0,25\n1101,5,0,26\n1102,5,0,27\n1103,5,0,28\n")


def test_cary_samples_side_by_side_keep_their_own_ranges_names_and_times():
    short = [(x, y) if at < 30 else ("", "") for at, (x, y) in enumerate(zip(AXIS, B, strict=True))]
    rows = [(x, c, *pair, x, a, "") for x, c, pair, a in zip(AXIS, C, short, A, strict=True)]
    log = "".join(f"\n{name},\nCollection Time: 1/15/2014 4:0{at}:00 PM\n" for at, name in enumerate("xba"))
    data = b"Baseline 100%T,,b,,a,,\n" + b"Wavelength (nm),Abs," * 3 + b"\n" + text(rows) + log.encode()
    b, a = read(data).entries
    assert (b.id, a.id, a.kind) == ("b", "a", "absorbance")
    assert np.array_equal(b.values, B[:30]) and np.array_equal(a.values, A)
    assert a.measured_at == datetime(2014, 1, 15, 16, 2).astimezone()
    assert [each.id for each in read(data, column="A").entries] == ["a"]


def test_an_oceanview_time_series_has_a_row_per_spectrum():
    rows = [
        ["", "", *AXIS],
        *([f"2027-01-13 10:00:0{at}.5", 1800000000000 + at, *SPECTRA[at]] for at in range(3)),
    ]
    reading = read(b"Data from a.txt Node\n>>>>>Begin Spectral Data<<<<<\n" + text(rows, "\t"))
    assert reading.table and np.array_equal([each.values for each in reading.entries], SPECTRA)


@pytest.mark.parametrize("header", [b"", b"nm,Absorbance,Transmittance\n"])
def test_columns_that_could_each_be_the_spectrum_need_naming(header):
    with pytest.raises(AssaydError, match=r"ambiguous.*--column"):
        read(header + columns(A, B))
    assert np.array_equal(read(header + columns(A, B), column=3).entries[0].values, B)
    with pytest.raises(AssaydError, match='no single column "7"'):
        read(header + columns(A, B), column=7)


@pytest.mark.parametrize(
    "names", ["A,B,C", "X,Y,Z", "blank,s1,s2", "Abs 1,Abs 2,Abs 3", "Sample #1,Sample #2,Sample #3"]
)
def test_named_columns_are_samples(names):
    reading = read(f"Wavelength,{names}\n".encode() + columns(A, B, C))
    assert [each.id for each in reading.entries] == names.split(",")


def test_a_value_that_is_not_finite_stays_so_for_the_calibration_to_judge():
    (spectrum,) = read(b"1096,NaN\n1098,-Infinity\n" + text(PAIRS)).entries
    assert np.isnan(spectrum.values[:2]).all() and np.array_equal(spectrum.values[2:], A)


def test_blocks_below_each_other_need_naming():
    data = b"nm,Counts\n" + columns(A) + b"nm,Abs\n" + columns(B)
    with pytest.raises(AssaydError, match=r"line 42.*--block"):
        read(data)
    (second,) = read(data, block=2).entries
    assert second.kind == "absorbance" and np.array_equal(second.values, B)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b"10:00 started\n10:01 lamp on, 3 V\n", "holds no spectrum"),
        (bytes(range(256)) * 4, "neither text nor|holds no spectrum"),
        (columns(A) + columns(B), "line 41: column 1 is not an axis"),
        (text(zip(A, B, strict=True)), "not an axis"),
        (text(PAIRS[:9]) + b"1118,oops\n" + text(PAIRS[10:]), "line 10, column 2: 'oops' is not a number"),
        (text(PAIRS[:1]) + b"1102,oops\n" + text(PAIRS[2:]), "line 2, column 2"),
        (text(PAIRS[:9]) + b"11I8,0.5\n" + text(PAIRS[10:]), "line 10"),
        (text(PAIRS[:9]) + b"1118,0,5\n" + text(PAIRS[10:]), "line 10 has 3 cells"),
        (b"nm,Abs\n" + text((int(x), y) for x, y in PAIRS).replace(b".", b","), "line 2 has 3 cells"),
        (b"nm,Abs\n#REF!,0.5\n" + text(PAIRS), "line 2, column 1"),
        (text(["a", *values] for values in SPECTRA), "holds no spectrum"),
        (b"sample,fat\n1,12.5\n2,13\n3,14\n", "numbers the samples"),
        (text(PAIRS) + b"118", "ends inside line 41"),
        (text(PAIRS)[:-3] + bytes(3), "ends in zero bytes"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(data, cause):
    with pytest.raises(AssaydError, match=cause):
        read(data)


def test_a_file_without_its_last_newline_is_read_but_not_evidently_whole():
    assert not read(text(PAIRS).strip()).whole


def test_a_last_number_with_fewer_digits_than_all_others_is_cut():
    data = b"".join(b"%d,%.5f\n" % (x, x / 7) for x in range(1100, 1300))
    assert len(read(data[:-1]).entries) == 1
    with pytest.raises(AssaydError, match="inside its last number"):
        read(data[:-2])


def test_only_a_uv_visible_scan_gets_a_unit_from_its_axis():
    axes = np.arange(200, 801), np.arange(400, 1001), np.arange(200, 3200), np.linspace(200, 800, 512)
    units = [read(text((x, 0.5) for x in axis)).entries[0].axis_unit for axis in axes]
    assert units == ["nm", None, None, None]


def test_options_state_what_the_file_does_not():
    (spectrum,) = read(text(PAIRS), axis_unit="cm-1", kind="Reflectance").entries
    assert (spectrum.axis_unit, spectrum.kind) == ("cm-1", "reflectance")
