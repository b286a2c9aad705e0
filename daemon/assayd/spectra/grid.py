"""Delimited text and workbooks, as rows of cells."""

import csv
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import compress, count, islice, repeat

from assayd.errors import AssaydError
from assayd.spectra.encoding import decode
from assayd.spectra.numbers import NUMBER, Notation
from assayd.spectra.reading import MAX_FILE_BYTES, MAX_POINTS, MAX_SPECTRA, ReadOptions, incomplete, too_large

Row = tuple[int, list[str]]
"""A line's number, from 1, and its cells."""

HEAD_ROWS = 1000  # a header must come within this many rows
MAX_CELLS = 40_000_000  # where all must be held as text at once: in workbooks, and with a column per sample
_SPACES = (  # all that `split` drops
    "\t\n\v\f\r\x1c\x1d\x1e\x1f \x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008"
    "\u2009\u200a\u2028\u2029\u202f\u205f\u3000"
)
_MAX_LINES = 2 * MAX_SPECTRA + HEAD_ROWS  # some writers leave every other line empty
_MAX_CELL_LINES = 50
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@dataclass
class Grid:
    """`rows()` gives the rows that are not empty. `closed`: the last one is known to be finished."""

    name: str
    rows: Callable[[], Iterator[Row]]
    height: int
    closed: bool = True
    delimiter: str | None = None
    line_word: str = "line"

    @cached_property
    def notation(self) -> Notation:
        """The notation to assume where the numbers show none. Semicolons go with decimal commas."""
        if self.delimiter == ";":
            cells = (cell for _, row in islice(self.rows(), 50) for cell in row[:50])
            if any("," in cell and NUMBER.fullmatch(cell) for cell in cells):
                return Notation(",")
        return Notation(".")

    def place(self, line: int) -> str:
        """A line, as messages name it."""
        return f"{self.name}, {self.line_word} {line}"


def unpacked(data: bytes, name: str) -> bytes:
    """A file's content, decompressed if it is gzipped."""
    if not data.startswith(b"\x1f\x8b"):
        return data
    import gzip
    import io
    import zlib

    content = io.BytesIO()
    try:
        with gzip.open(io.BytesIO(data)) as file:
            while content.tell() <= MAX_FILE_BYTES and (chunk := file.read(2**22)):
                content.write(chunk)
    except (OSError, EOFError, zlib.error):
        raise incomplete(name, "its gzip stream is cut or damaged") from None
    if content.tell() > MAX_FILE_BYTES:
        raise too_large(name, f"more than {MAX_FILE_BYTES:,} bytes when unpacked")
    return content.getvalue()


def grid_of(data: bytes, name: str, options: ReadOptions) -> Grid:
    """The rows of a text file or a workbook."""
    if data.startswith(_WORKBOOKS):
        from assayd.spectra.workbook import sheet_rows

        rows = sheet_rows(data, name, options.sheet)
        return Grid(name, rows.__iter__, len(rows), line_word="row")
    text = decode(data, name)
    if text.count("\n") > _MAX_LINES:
        raise too_large(name, f"more than {_MAX_LINES:,} lines")
    lines = text.split("\n")
    if lines[-1].endswith("\0"):  # space that the writer reserved and has not filled; one marks it
        lines[-1] = lines[-1].rstrip("\0") + "\0"
    lines[-1] = lines[-1].removesuffix("\x1a")  # the end-of-file mark of DOS
    closed = lines[-1] == ""
    if not any(line.strip("\0 \t") for line in lines):
        raise AssaydError(f"{name} is empty.", "unreadable")
    if stated := re.fullmatch(r'"?sep=(.)"?[,;\t]*', lines[0], re.IGNORECASE):
        lines[0] = ""
    delimiter = stated[1] if stated and stated[1] in ",;|\t" else _delimiter(lines)
    if max(lines, key=len).count(delimiter or " ") > 2 * MAX_POINTS:
        raise too_large(name, f"more than {MAX_POINTS:,} cells in a line")
    if "```" in text:  # the code fence that comes with text copied from a page
        lines = ["" if line.startswith("```") else line for line in lines]
    filled = list(map(bool, map(str.lstrip, lines, repeat(f'{_SPACES}"{delimiter or ""}'))))
    rows_of = _quoted_rows if '"' in text else _plain_rows
    return Grid(name, partial(rows_of, lines, filled, delimiter), len(lines), closed, delimiter)


def _delimiter(lines: list[str]) -> str | None:
    """The delimiter that divides every line, or else leaves the most digits in numbers. None is spaces."""
    filled = lines if len(lines) > 200 else [line for line in lines if line]
    sample = [line[:400] for line in filled[:4] + filled[4 :: len(filled) // 24 * 2 + 1]]
    scores: dict[str | None, tuple[bool, int, int]] = {}
    for delimiter in ("\t", ";", "|", ",", None):
        rows = [row for line in sample if (delimiter or " ") in line and (row := _split(line, delimiter))[1:]]
        if delimiter is None and scores:  # names hold spaces too, so only lines of numbers speak for them
            rows = [row for row in rows if all(map(NUMBER.fullmatch, row[1:-1] or row[1:]))]
            rows = rows if 2 * len(rows) > len(sample) else []
        if rows:
            even = delimiter is not None and len(rows) == len(sample) and "," not in sample[0]
            digits = sum(len(cell.strip()) for row in rows for cell in row if NUMBER.fullmatch(cell))
            scores[delimiter] = even, digits, len(rows)
    return max(scores, key=scores.__getitem__, default=",")


def _split(line: str, delimiter: str | None) -> list[str]:
    if '"' in line:
        with suppress(csv.Error):
            return next(csv.reader([line.strip(" ")], delimiter=delimiter or " ", skipinitialspace=True))
    return line.split(delimiter)


def _plain_rows(lines: list[str], filled: list[bool], delimiter: str | None) -> Iterator[Row]:
    cells = map(str.split, compress(lines, filled), repeat(delimiter))
    return zip(compress(count(1), filled), cells, strict=True)


def _quoted_rows(lines: list[str], filled: list[bool], delimiter: str | None) -> Iterator[Row]:
    numbered = enumerate(lines, 1)
    for number, line in numbered:
        if not filled[number - 1]:
            continue
        cells = _split(line, delimiter)
        if line.count('"') % 2:
            # A cell may hold line breaks. A quote that is never closed must not swallow the rows below.
            following = (f"{each}\n" for each in lines[number - 1 : number + _MAX_CELL_LINES])
            reader = csv.reader(following, delimiter=delimiter or " ", skipinitialspace=True, strict=True)
            with suppress(csv.Error):
                cells = next(reader)
                for _ in range(reader.line_num - 1):
                    next(numbered)
        yield number, cells
