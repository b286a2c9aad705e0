"""A folder of files, joined with lab values."""

import numpy as np
import pytest

from assayd.errors import AssaydError
from assayd.spectra import read_samples
from tests.spectra import writers
from tests.spectra.writers import AXIS, SPECTRA, text


@pytest.fixture
def samples(tmp_path):
    def read(lab, files):
        for name, data in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_bytes(data)
        (tmp_path / "lab.csv").write_text(lab)
        return read_samples(tmp_path, tmp_path / "lab.csv")

    return read


def columns(values, axis=AXIS):
    return text(zip(axis, values, strict=True))


def test_rows_match_by_file_name_or_by_the_name_inside_and_the_rest_is_reported(samples):
    files = {
        "day 1/007.csv": columns(SPECTRA[0]),
        "b.0": writers.spc(SPECTRA[1:2]),
        "b.1": writers.spc(SPECTRA[1:2]),
        "export.jdx": writers.jcamp(writers.in_units(SPECTRA[2]), title="Wheat C"),
        "stray.csv": columns(SPECTRA[0]),
        "cut.spc": writers.spc(SPECTRA)[:600],
    }
    table, notes = samples("Sample;Fat\nwheat c;3,5\n7.0;1,5\nB;2,5\nlost;9\n", files)
    assert table.ids == ["wheat c", "7.0", "B", "B"] and table.numbers("fat").tolist() == [3.5, 1.5, 2.5, 2.5]
    assert table.spectra == pytest.approx(SPECTRA[[2, 0, 1, 1]])
    assert [word in note for word, note in zip(["cut.spc", "stray.csv", "lost"], notes, strict=True)] == [
        1
    ] * 3


def test_a_similar_name_does_not_borrow_lab_values(samples):
    files = dict.fromkeys(["7.0", "7.1", "7.2", "7.5.csv"], columns(SPECTRA[0]))
    table, (note,) = samples("id,fat\n7.0,1\n7.1,2\n", files)
    assert table.ids == ["7.0", "7.1"] and "7.2, 7.5.csv" in note


def test_spectra_come_to_the_usual_axis_and_kind(samples):
    files = {
        "a.csv": b"nm,Abs\n" + columns(AXIS / 2000),
        "b.csv": b"nm,Abs\n" + columns(AXIS / 2000),
        "c.csv": b"nm,%T\n" + columns(100 * 10 ** -((AXIS + 0.5) / 2000), AXIS + 0.5),
    }
    table, _ = samples("id,fat\na,1\nb,2\nc,3\n", files)
    assert (table.kind, table.axis_unit) == ("absorbance", "nm") and np.array_equal(table.axis, AXIS[1:])
    assert table.spectra[2] == pytest.approx(table.spectra[0])


@pytest.mark.parametrize(
    ("lab", "cause"),
    [
        ("id,fat\nx,1\n", "No spectrum in .* matches"),
        ("batch,fat\na,1\n", 'no column "sample" or "id"'),
        ("id,fat\na,1\nA,2\n", 'line 3: "A" is also in line 2'),
        ("id,fat\na,1\nb,2\n", r"b\.csv does not fit the other spectra"),
    ],
)
def test_a_join_that_cannot_be_trusted_is_refused(samples, lab, cause):
    with pytest.raises(AssaydError, match=cause):
        samples(lab, {"a.csv": columns(SPECTRA[0]), "b.csv": columns(SPECTRA[1, :20], AXIS[:20])})
