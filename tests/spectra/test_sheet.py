"""Lab sheets, and the numbers and dates in them."""

import math
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from assayd.errors import AssaydError
from assayd.spectra import ReadOptions, parse_sheet
from assayd.spectra.dates import moment
from assayd.spectra.numbers import Notation, numbers_in


def sheet(text, **options):
    return parse_sheet(text.encode(), "lab.csv", ReadOptions(**options))


@pytest.mark.parametrize(
    "text",
    [
        "sample,fat\nA 1,12.5\nA 2,\n",
        "Lab report\nDate;13.01.2027\n\nSample ID;Fat (%)\n;%\nA 1;12,5\nA 2;n/a\nTotal;12,5\n",
        "Exported by:,Lee\nSample:,all\nID,FAT,note\nA 1 ,12.5 %,fine\n A 2,,\n",
        'sample\tfat\n"A 1"\t1,25E+01\nA 2\t-\n\t\n',
    ],
)
def test_a_sheet_is_read_as_people_type_it(text):
    read = sheet(text)
    assert read.ids == ["A 1", "A 2"]
    assert np.array_equal(read.numbers("fat"), [12.5, math.nan], equal_nan=True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["Käse 1", "Blé d'été", "Größe 5 µm", "Año 3", "Rübe"])
def test_names_survive_the_usual_encodings(encoding, name):
    data = f"sample;fat\r\n{name};1,5\r\nB;2,5\r\n".encode(encoding)
    assert parse_sheet(data, "lab.csv").ids == [name, "B"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234", "12,5"], [1.234, 12.5]),
        (["1.234", "12.5"], [1.234, 12.5]),
        (["1.234", "2.345,5"], [1234, 2345.5]),
        (["1,234", "2,345.5"], [1234, 2345.5]),
        (["1\u00a0234,5", "\u22122"], [1234.5, -2]),
        (["12.5", "13,5"], [12.5, 13.5]),
        (["\uff11\uff12", ".5"], [12, 0.5]),
    ],
)
def test_a_column_shows_its_own_notation(cells, expected):
    assert sheet(f"id\tfat\na\t{cells[0]}\nb\t{cells[1]}\n").numbers("fat").tolist() == expected


def test_a_mark_that_could_be_either_is_refused_until_it_is_stated():
    text = "id\tfat\na\t1,234\nb\t980\n"
    with pytest.raises(AssaydError, match=r'line 2, column "fat": "1,234" is ambiguous.*--decimal'):
        sheet(text).numbers("fat")
    assert [sheet(text, decimal=mark).numbers("fat")[0] for mark in ",."] == [1.234, 1234]


def test_bad_cells_can_be_collected_by_row():
    errors = {}
    values = sheet("id,fat\na,<0.1\nb,2\nc,inf\n").numbers("fat", errors)
    assert values[1] == 2 and list(errors) == [0, 2] and "'<0.1' is not a number" in errors[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,fta\na,1\n", 'no column "fat". Did you mean "fta"'),
        ("id,fat,fat\na,1,2\n", "more than one column"),
        ("id,fat\na,1,5\n", "line 2 has 3 cells, but the header has 2"),
    ],
)
def test_a_fault_is_named(text, cause):
    with pytest.raises(AssaydError, match=cause):
        sheet(text).numbers("fat")


@pytest.mark.parametrize(
    "cell",
    [
        "2027-03-14 15:30",
        "2027/03/14 15:30:00",
        "14.03.2027 15:30",
        "14/3/27 15:30",
        "3/14/2027 3:30:00 PM",
        "14-Mar-2027 15:30",
        "March 14, 2027 3:30 pm",
        "Sun Mar 14 15:30:00 2027",
    ],
)
def test_a_date_without_a_zone_is_local(cell):
    assert moment(cell) == datetime(2027, 3, 14, 15, 30).astimezone()


@pytest.mark.parametrize(
    "cell", ["2027-03-14T21:00+0530", "14/03/2027 11:30 (GMT-4)", "2027-03-14 15:30 UTC", "1805038200"]
)
def test_a_date_with_a_zone_is_that_instant(cell):
    assert moment(cell) == datetime(2027, 3, 14, 15, 30, tzinfo=UTC)


def test_the_order_of_day_and_month_comes_from_the_column_or_an_option():
    text = "id,date,time\na,01/02/2027,12:10 AM\n"
    with pytest.raises(AssaydError, match=r'"01/02/2027" is ambiguous.*--date-order'):
        sheet(text).dates("date")
    assert sheet(text, date_order="mdy").times == [datetime(2027, 1, 2, 0, 10).astimezone()]
    assert sheet(f"{text}b,13/02/2027,10:00\n").times[0] == datetime(2027, 2, 1, 0, 10).astimezone()


@pytest.mark.parametrize("cell", ["31.02.2027", "2027-01-13 25:00", "10:15", "46000", "soon", "0001-01-01"])
def test_what_is_not_a_date_is_refused(cell):
    with pytest.raises(ValueError, match="not a date"):
        moment(cell)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(
    st.lists(st.floats(-1e300, 1e300), min_size=1, max_size=8),
    st.sampled_from(["{!r}", "{:.3f}", "{:+.5E}", " {:08.2f} "]),
    st.sampled_from(".,"),
)
def test_numbers_agree_with_python(values, form, mark):
    cells = [form.format(value) for value in values]
    parsed = numbers_in([cell.replace(".", mark) for cell in cells], Notation(mark))
    assert parsed.tolist() == [float(cell) for cell in cells]
