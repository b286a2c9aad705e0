"""Tables as people save them."""

import gzip
import io
from datetime import UTC, datetime

import numpy as np
import openpyxl
import pytest

from assayd.errors import AssaydError
from assayd.spectra import ReadOptions, Unreadable, read_bytes, read_file, read_table
from tests.spectra.writers import AXIS, SPECTRA, table_rows, text
from tests.support import shared

ROWS = table_rows()
PLAIN = text(ROWS)
GERMAN = text(ROWS, ";").replace(b".", b",")


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(list(row))
    book.save(file)
    return file.getvalue()


def changed(row, column, cell):
    rows = table_rows()
    rows[row][column] = cell
    return text(rows)


@pytest.fixture
def table(tmp_path):
    def read(data, **options):
        (tmp_path / "table.csv").write_bytes(data)
        return read_table(tmp_path / "table.csv", ReadOptions(**options))

    return read


FORMS = {
    "plain": PLAIN,
    "semicolons": text(ROWS, ";"),
    "decimal commas": GERMAN,
    "tabs and decimal commas": GERMAN.replace(b";", b"\t"),
    "quoted decimal commas": text([f'"{str(cell).replace(".", ",")}"' for cell in row] for row in ROWS),
    "spaces": text(ROWS, "  "),
    "padded": text(ROWS, " , "),
    "utf-16": PLAIN.decode().replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": PLAIN.decode().encode("utf-16-le"),
    "bom": b"\xef\xbb\xbf" + PLAIN,
    "windows code page": "Meßwerte für Käse, 20 °C\n".encode("cp1252") + PLAIN,
    "old mac": PLAIN.replace(b"\n", b"\r"),
    "blank lines": PLAIN.replace(b"\n", b"\r\r\n") + b",,,\n",
    "no last newline": PLAIN.strip(),
    "titles": b"sep=,\nRun 7\nOperator,Lee\nSettings,1,2,3\n\n" + PLAIN,
    "totals and notes": PLAIN + b"Total,,,7.5\nchecked by QA\n",
    "header again": text([*ROWS[:2], ROWS[0], *ROWS[2:]]),
    "units row": text([ROWS[0], ["", "", "", "%"], *ROWS[1:]]),
    "empty last column": PLAIN.replace(b"\n", b",\n"),
    "capitals": text([[cell.upper() for cell in ROWS[0]], *ROWS[1:]]),
    "nm": text(table_rows("{:g} nm")),
    "X": text(table_rows("X{:g}")),
    "prefix": text(table_rows("abs_{:.1f}")),
    "descending": text([*row[:4], *row[:3:-1]] for row in ROWS),
    "lab values last": text([*row[4:], *row[:4]] for row in ROWS),
    "samples in columns": text(zip(*ROWS, strict=True)),
    "labelled samples in columns": text(zip(*table_rows("{:g} nm"), strict=True), ";"),
    "gzip": gzip.compress(PLAIN),
    "xlsx": workbook(about=[["Run 7"]], data=[["Title"], [], *ROWS]),
    "xlsx in columns": workbook(data=zip(*ROWS, strict=True)),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_usual_form_gives_the_same_table_and_spectra(table, form):
    read = table(FORMS[form])
    assert (read.ids, read.words("set")) == (["s0", "s1", "s2"], ["train"] * 3)
    assert read.numbers("fat").tolist() == [1.5, 2.5, 3.5]
    assert read.times[0] == datetime(2027, 1, 13, 10, tzinfo=UTC)
    assert np.array_equal(read.axis, AXIS) and np.array_equal(read.spectra, SPECTRA)
    spectra = read_bytes(FORMS[form], "table.csv").entries
    assert [each.id for each in spectra] == read.ids
    assert np.array_equal([each.values for each in spectra], SPECTRA)


@pytest.mark.parametrize("corner", ["sample", "", "Wavelength (nm)"])
@pytest.mark.parametrize("ids", [["1", "2", "3"], ["b", "a", "c"], ["S1", "S2", "S3"], ["17", "4", "250"]])
def test_numbered_samples_are_not_taken_for_the_axis(table, corner, ids):
    rows = [[corner, *AXIS], *([id, *values] for id, values in zip(ids, SPECTRA, strict=True))]
    for form in (rows, zip(*rows, strict=True)):
        read = table(text(form))
        assert read.ids == ids and np.array_equal(read.spectra, SPECTRA)


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_table_of_numbers_alone_has_its_axis_on_top(count):
    reading = read_bytes(text([AXIS, *SPECTRA[:count]]), "in/run.csv")
    assert [each.id for each in reading.entries] == [f"run.csv#{number + 1}" for number in range(count)]
    assert np.array_equal([each.values for each in reading.entries], SPECTRA[:count])


def test_numbered_channels_beside_elapsed_times_stay_channels(table):
    rows = [["time", *range(1, 41)], *([5 * row + 10, *SPECTRA[row % 3]] for row in range(60))]
    assert table(text(rows)).spectra.shape == (60, 40)


@pytest.mark.parametrize("header", ["sample,y,540", "y,batch,540 nm"])
def test_a_table_may_have_a_single_channel(table, header):
    read = table(f"{header}\n1,1,0.1\n2,1,0.2\n3,1,0.3\n".encode())
    assert (read.axis.tolist(), read.spectra.tolist()) == ([540], [[0.1], [0.2], [0.3]])


def test_the_header_gives_the_unit(table):
    assert table(text(table_rows("{:g} cm-1"))).axis_unit == "cm-1"
    assert table(PLAIN).axis_unit is None
    assert table(text(table_rows("{:g} µm"))).axis[0] == 1_100_000


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("", 'line 3, column "1102": the cell is empty'),
        ("NaN", "not a finite number"),
        ("1e999", "not a finite number"),
        ("#DIV/0!", "'#DIV/0!' is not a number"),
        ("0,5", "line 3 has 45 cells, but the header has 44"),
        ('"0.5', "line 3 has 6 cells"),
        ("1_0", "not a number"),
    ],
)
def test_a_broken_row_is_named_and_spares_the_others(table, cell, cause):
    first, broken, last = read_bytes(changed(2, 5, cell), "table.csv").entries
    assert isinstance(broken, Unreadable) and broken.id == "s1" and cause in broken.message
    assert np.array_equal([first.values, last.values], SPECTRA[[0, 2]])
    with pytest.raises(AssaydError, match="line 3"):
        table(changed(2, 5, cell))


def test_a_quoted_cell_may_hold_separators_and_line_breaks(table):
    assert table(changed(1, 0, '"a, ""b""\nc"')).ids == ['a, "b"\nc', "s1", "s2"]


def test_rows_below_a_changed_header_are_not_read_on_the_old_axis():
    moved = [*ROWS[0][:4], *(AXIS + 10)]
    entries = read_bytes(text([*ROWS[:2], moved, ROWS[2]]), "table.csv").entries
    assert len(entries) == 2 and "follows another header" in entries[1].message


def test_a_channel_given_twice_is_refused(table):
    with pytest.raises(AssaydError, match="has 1100 twice"):
        table(changed(0, 5, "1100.0"))


@pytest.mark.parametrize("data", [PLAIN, GERMAN, text([AXIS, *SPECTRA]), text(row[2:] for row in ROWS)])
def test_what_a_finished_row_gives_never_changes_as_the_table_grows(data):
    def facts(reading):
        return [(each.id, each.measured_at, each.values.tolist()) for each in reading.spectra]

    final, header = facts(read_bytes(data, "log.csv")), data.index(b"\n") + 1
    for size in range(header, len(data), 3):
        reading, finished = read_bytes(data[:size], "log.csv"), data[:size].count(b"\n") - 1
        assert reading.table and reading.whole == data[:size].endswith(b"\n")
        assert facts(reading)[:finished] == final[:finished]


def test_a_header_alone_is_an_error_for_a_command(tmp_path):
    (tmp_path / "log.csv").write_bytes(text(ROWS[:1]))
    with pytest.raises(AssaydError, match="a header, but no rows"):
        read_file(tmp_path / "log.csv")


def test_a_workbook_with_two_tables_needs_its_sheet_named(table):
    data = workbook(raw=ROWS, smoothed=[ROWS[0], *ROWS[:0:-1]])
    with pytest.raises(AssaydError, match=r'1 "raw", 2 "smoothed".*--sheet'):
        table(data)
    assert table(data, sheet="Smoothed").ids == table(data, sheet=2).ids == ["s2", "s1", "s0"]


def test_one_far_cell_cannot_fill_the_memory(table):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"], book.active["XFD1000000"] = 1, 2
    book.save(file)
    with pytest.raises(AssaydError, match="1,000,000 rows and 16,384 columns"):
        table(file.getvalue())


@pytest.mark.parametrize("form", ["gzip", "xlsx"])
def test_a_cut_archive_is_refused(table, form):
    for size in range(4, len(FORMS[form]) - 1, len(FORMS[form]) // 20):
        with pytest.raises(AssaydError, match=r"incomplete|not a whole workbook"):
            table(FORMS[form][:size])


def test_a_gzip_that_unpacks_past_the_limit_is_refused(table, monkeypatch):
    monkeypatch.setattr("assayd.spectra.grid.MAX_FILE_BYTES", 1000)
    with pytest.raises(AssaydError, match="when unpacked"):
        table(FORMS["gzip"])


def test_a_public_table_agrees_with_numpy():
    path = shared("data/tecator/tecator.csv")
    expected = np.loadtxt(path, delimiter=",", skiprows=1, usecols=range(4, 106))
    read = read_table(path)
    assert np.array_equal(read.spectra, expected[:, 2:]) and np.array_equal(
        read.numbers("fat"), expected[:, 0]
    )
