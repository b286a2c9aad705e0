"""Real files, against readings that other programs confirmed."""

import csv
from datetime import datetime

import numpy as np
import pytest

from assayd.errors import AssaydError
from assayd.spectra import ReadOptions, read_bytes, read_file, read_table
from tests.spectra.damage import inside_a_number, stops
from tests.support import shared

FOLDERS = ["opus", "spc", "jcamp", "spa", "perkinelmer_sp", "asd", "ocean", "avantes", "uvvis", "nirscan"]
FOLDERS += ["bwtek", "csv"]
REFUSALS = {
    "opus/background.0": "only a background",
    "jcamp/DX_example.dx": "announces 176 blocks and has 1",
    "avantes/feather.RFL8": "Avantes binary",
    "uvvis/shimadzu_01.spc": "Shimadzu",
}


def real(name):
    return shared(f"instrument-files/{name}")


def expected(folder):
    with real("expected.csv").open(encoding="utf-8") as file:
        return [row for row in csv.DictReader(file) if row["file"].startswith(f"{folder}/")]


@pytest.mark.parametrize("folder", FOLDERS)
def test_each_file_is_read_as_expected(folder):
    for row in expected(folder):
        if row["file"] in REFUSALS:
            assert "refuse" in row["outcome"]
            with pytest.raises(AssaydError, match=REFUSALS[row["file"]]):
                read_file(real(row["file"]))
            continue
        reading = read_file(real(row["file"]))
        first = reading.spectra[0]
        assert (reading.whole, len(reading.spectra)) == (True, int(row["spectra"])), row["file"]
        assert len(first.axis) == int(row["points"]), row["file"]
        ends = [float(row[column]) for column in ("x_first", "x_last", "y_first", "y_last")]
        assert [*first.axis[[0, -1]], *first.values[[0, -1]]] == pytest.approx(ends, rel=1e-6), row["file"]
        stated = [
            None if row[column].endswith("unstated") else row[column] for column in ("x_unit", "y_kind")
        ]
        assert [first.axis_unit, first.kind] == stated, row["file"]


@pytest.mark.parametrize("folder", [*FOLDERS, "foss"])
def test_a_stopped_file_is_refused_or_gives_a_part_of_the_same_spectrum(folder):
    for path in sorted(real(folder).iterdir()):
        if f"{folder}/{path.name}" in REFUSALS:
            continue
        whole, proper = path.read_bytes(), read_file(path).spectra
        for label, data in stops(whole):
            try:
                reading = read_bytes(data, path.name)
            except AssaydError as error:
                assert error.code != "no_spectrum", (path, label)
                continue
            for spectrum, original in zip(reading.spectra, proper, strict=False):
                same = np.isin(original.axis, spectrum.axis)
                wrong = np.count_nonzero(spectrum.values != original.values[same])
                assert wrong <= bool(inside_a_number(data, whole) and not reading.whole), (path, label)
                assert spectrum.kind == original.kind, (path, label)


@pytest.mark.parametrize(
    ("name", "id", "time"),
    [
        ("opus/file.0", "File Test", "2019-05-03T13:34:44.641-04:00"),
        ("spc/Ft-ir.spc", "Ft-ir.spc", "1995-04-18T09:20"),
        ("jcamp/VIAVI.dx", "JDSU_Phar_Rotate_Sample1_1", "2017-10-09T12:53:46+02:00"),
        ("spa/cylohex.spa", "Cyclohexane Sample", "1994-08-26T16:45:59Z"),
        ("perkinelmer_sp/spectra.sp", "strip01", "2006-03-09T09:17:56"),
        ("asd/v6sample00000.asd", "v6sample00000.asd", "2009-07-21T12:39:29"),
        ("ocean/OceanView.txt", "OceanView.txt", "2014-03-18T08:44:17-05:00"),
        ("nirscan/CalciumO1_229118_20180506_172815.csv", None, "2018-05-06T17:28:15"),
        ("uvvis/cary_CuPCtS_H2O_vis.csv", "sample1", "2014-01-15T16:59:54"),
    ],
)
def test_a_file_gives_its_sample_name_and_time(name, id, time):
    first = read_file(real(name)).spectra[0]
    assert (first.id, first.measured_at) == (id or real(name).name, datetime.fromisoformat(time).astimezone())


def test_each_spc_subfile_has_its_own_exponent():
    assert read_file(real("spc/m_evenz.spc")).spectra[0].values.max() == pytest.approx(0.129525, abs=1e-6)


def test_another_opus_block_can_be_named():
    (reference,) = read_file(real("opus/background.0"), ReadOptions(block="ScRf")).spectra
    assert reference.values[[0, -1]] == pytest.approx([0.012608351, 0.012416654])


def test_a_foss_calibration_set_is_a_table_with_its_lab_values():
    table = read_table(real("foss/CALK10.CAL"))
    assert table.spectra.shape == (205, 1050) and table.axis[[0, -1]].tolist() == [400, 2498]
    assert (table.ids[0], table.numbers("ref_1")[0]) == ("T2D0AM", 83.1772)
