import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from assayd.service.journal import Journal
from assayd.service.sources import folder_files
from assayd.service.sources.folder_files import Mark, examine
from assayd.service.sources.folder_ledger import REMEMBERED_DAYS, Ledger
from assayd.spectra import ReadOptions, read_bytes

VALUES = np.random.default_rng(0).uniform(0.1, 1, (600, 40)).round(6)


def table(rows, named=True):
    header = ["sample"] * named + [str(1000 + 2 * channel) for channel in range(VALUES.shape[1])]
    lines = [header, *([f"s{row}"] * named + [*map(str, VALUES[row])] for row in range(rows))]
    return "".join(",".join(line) + "\r\n" for line in lines)


def look(data, mark):
    return examine(data, "day.csv", (len(data), 0, 0), mark, ReadOptions(), lambda _: True)


@given(st.lists(st.integers(0, len(table(8))), max_size=6))
def test_the_rows_that_are_sure_are_right_and_come_once_wherever_a_table_is_cut(cuts):
    data, mark, taken = table(8).encode(), Mark(), []
    for cut in [*sorted(cuts), len(data)]:
        news = look(data[:cut], mark)
        taken += [entry for entry, _ in news.entries[: news.sure]]
        rows = news.earlier.rows + b"".join(digest for _, digest in news.entries[: news.sure])
        mark = news.mark if news.complete else Mark(rows=rows)
    assert [entry.id for entry in taken] == [f"s{row}" for row in range(8)]
    assert np.array_equal([entry.values for entry in taken], VALUES[:8])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("named", [True, False])
def test_a_large_table_is_read_on_from_where_it_ended(monkeypatch, named, encoding):
    mark, sizes = look(table(596, named).encode(encoding), Mark()).mark, []
    monkeypatch.setattr(
        folder_files, "read_bytes", lambda data, *rest: sizes.append(len(data)) or read_bytes(data, *rest)
    )
    for rows in (598, 600):
        data = table(rows, named).encode(encoding)
        news, whole = look(data, mark), read_bytes(data, "day.csv").entries[-2:]
        assert [entry.id for entry, _ in news.entries] == [entry.id for entry in whole]
        assert np.array_equal([entry.values for entry, _ in news.entries], VALUES[rows - 2 : rows])
        mark = news.mark
    assert max(sizes) < len(data) / 10
    assert mark == look(data, Mark()).mark


def columns(*spectra):
    lines = [["nm", *(f"s{at}" for at in range(len(spectra)))]]
    lines += [[str(1000 + 2 * at), *(f"{each[at]:.6f}" for each in spectra)] for at in range(len(spectra[0]))]
    return "".join(",".join(line) + "\n" for line in lines).encode()


def test_a_table_that_grows_by_columns_gives_each_sample_once():
    mark, taken = Mark(), []
    for count in (1, 2, 3):
        news = look(columns(*VALUES[:count]), mark)
        mark, taken = news.mark, taken + [entry.values for entry, _ in news.entries]
    assert np.array_equal(taken, VALUES[:3])


@given(st.integers(8, 32), st.booleans())
def test_a_spectrum_with_either_end_left_from_the_last_is_seen_to_be_mixed(old, rising):
    mark, order = look(columns(VALUES[0]), Mark()).mark, 1 if rising else -1
    values = np.r_[VALUES[1, ::order][:-old], VALUES[0, ::order][-old:]][::order]
    assert look(columns(values), mark).mixed
    assert not look(columns(VALUES[1]), mark).mixed


def test_ends_that_are_level_in_every_spectrum_are_no_sign_of_mixing():
    first, second = np.pad(VALUES[:2], ((0, 0), (10, 10)))
    assert not look(columns(second), look(columns(first), Mark()).mark).mixed


def test_a_table_that_is_written_again_from_its_start_gives_only_its_new_rows():
    mark = look(table(5).encode(), Mark()).mark
    mark = look(table(2).encode(), mark).mark
    assert [entry.id for entry, _ in look(table(6).encode(), mark).entries] == ["s5"]


def test_only_the_marks_of_files_that_are_old_and_gone_are_swept(tmp_path):
    old, recent = (time.time_ns() - days * 86_400 * 10**9 for days in (REMEMBERED_DAYS + 1, 1))
    marks = {b"old-gone": old, b"old-here": old, b"recent-gone": recent}
    (tmp_path / "old-here").touch()
    journal = Journal(tmp_path / "journal.sqlite")
    journal.append(
        "s", [], {key: Mark((1, at, at)).encode() for key, at in marks.items()} | {b"\0last": b"7"}
    )
    ledger = Ledger(tmp_path, "s", journal.archive)
    assert (ledger.sweep(0), ledger.sweep(100)) == ([], [b"old-gone"])
    journal.close()
