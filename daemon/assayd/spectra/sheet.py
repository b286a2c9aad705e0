"""Named columns of cells: lab sheets, and the part of a table that is not spectra."""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np

from assayd.arrays import Vector
from assayd.errors import AssaydError
from assayd.settings import suggest
from assayd.spectra import labels
from assayd.spectra.cells import is_aside, is_units, joined_time, too_wide, width_of
from assayd.spectra.dates import moment, order_of
from assayd.spectra.grid import Grid, Row, grid_of, unpacked
from assayd.spectra.numbers import Notation, notation_of, number
from assayd.spectra.reading import DEFAULTS, ReadOptions, load, require_within_limits

T = TypeVar("T")


@dataclass
class Sheet:
    """Columns are found by name, whatever the letter case, and with or without a unit in brackets.

    `ids` is "" for a row without one. A method that takes `errors` puts the message for each bad cell
    there, by row, and goes on; without it, the first bad cell raises.
    """

    path: Path
    columns: list[str]
    cells: list[list[str]]
    places: list[str]
    ids: list[str]
    notation: Notation
    options: ReadOptions

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def id_column(self) -> str | None:
        """The header of the column that names the rows."""
        at = labels.id_index(self.columns)
        return None if at is None else self.columns[at]

    @property
    def time_column(self) -> str | None:
        """The header of the column that says when."""
        return next((self.columns[at] for at in labels.time_indices(self.columns)), None)

    @cached_property
    def times(self) -> list[datetime | None]:
        """Each row's time, or None."""
        return self.dates(self.time_column) if self.time_column else [None] * len(self)

    def has(self, name: str) -> bool:
        """Whether there is such a column."""
        return bool(self._matches(name))

    def header(self, name: str) -> str:
        """A column's name as the file spells it."""
        return self.columns[self._index(name)]

    def text(self, name: str) -> list[str]:
        """A column's cells, without padding."""
        at = self._index(name)
        return [labels.tidy(row[at]) for row in self.cells]

    def words(self, name: str) -> list[str]:
        """A column of keywords, in lower case and without stray punctuation."""
        return [unicodedata.normalize("NFKC", cell).casefold().strip(" .") for cell in self.text(name)]

    def numbers(self, name: str, errors: dict[int, str] | None = None) -> Vector:
        """A column's numbers, with NaN for cells that are empty or say n/a."""
        cells = self.text(name)
        notation = notation_of(cells, self.options.decimal, self.notation)
        return np.array(self._parsed(name, cells, lambda cell: number(cell, notation), errors), dtype=float)

    def dates(self, name: str, errors: dict[int, str] | None = None) -> list[datetime | None]:
        """A column's times, local unless they name a zone. A column of dates takes in one called "time"."""
        cells, when = self.text(name), labels.time_indices(self.columns)
        if when[1:] and when[0] == self._index(name):
            cells = [joined_time(row, when) for row in self.cells]
        order = self.options.date_order or order_of(cells)
        return self._parsed(name, cells, lambda cell: moment(cell, order), errors)

    def place(self, row: int) -> str:
        """Where a row stands, as messages name it."""
        return f"{self.path}, {self.places[row]}"

    def _parsed(
        self, name: str, cells: list[str], parse: Callable[[str], T], errors: dict[int, str] | None
    ) -> list[T | None]:
        values: list[T | None] = [None] * len(cells)
        for row, cell in enumerate(cells):
            try:
                values[row] = parse(cell) if cell else None
            except ValueError as error:
                message = f'{self.place(row)}, column "{self.header(name)}": {error}.'
                if errors is None:
                    raise AssaydError(f"{message} Correct the cell, or leave it empty.") from None
                errors.setdefault(row, message)
        return values

    def _matches(self, name: str) -> list[int]:
        forms: tuple[Callable[[str], str], ...] = (str, str.casefold, labels.key)
        for form in forms:
            if found := [at for at, each in enumerate(self.columns) if form(each) == form(labels.tidy(name))]:
                return found if name.strip() else []
        bare = [labels.key(labels.without_unit(each)) for each in self.columns]
        return [at for at, each in enumerate(bare) if each and each == labels.key(name)]

    def _index(self, name: str) -> int:
        found = self._matches(name)
        if not found:
            raise AssaydError(
                f'{self.path} has no column "{name}". {suggest(name, filter(None, self.columns))}'
            )
        if len(found) > 1:
            both = " and ".join(f'"{self.columns[at]}"' for at in found[:2])
            raise AssaydError(f'{self.path} has more than one column "{name}": {both}. Rename one.')
        return found[0]


def parse_sheet(data: bytes, name: str, options: ReadOptions = DEFAULTS) -> Sheet:
    """A table of lab values from the bytes of a text file or a workbook."""
    grid = grid_of(unpacked(data, name), name, options)
    rows = list(grid.rows())
    start = _header_index(rows, grid)
    header, body = rows[start][1], rows[start + 1 :]
    if body and is_units(body[0][1]):
        del body[0]
    body = [(line, cells) for line, cells in body if not is_aside(cells, header)]
    width = width_of(header)
    require_within_limits(name, len(body), width)
    for line, cells in body:
        # Beside a workbook's table people keep notes; in text, a further cell means that others have moved.
        if grid.line_word == "line" and width_of(cells) > width:
            raise AssaydError(too_wide(grid.place(line), cells, width))
    if body and body[-1][1][-1].endswith("\0") and not grid.closed:
        raise AssaydError(f"{name} is incomplete: it ends in zero bytes. Save or copy it again.")
    columns = [labels.tidy(cell) for cell in header[:width]]
    table = [cells[:width] + [""] * (width - len(cells)) for _, cells in body]
    at = labels.id_index(columns)
    return Sheet(
        Path(name),
        columns,
        table,
        [f"{grid.line_word} {line}" for line, _ in body],
        ["" if at is None else labels.tidy(cells[at]) for cells in table],
        notation_of([cell for cells in table[:200] for cell in cells[:50]], options.decimal, grid.notation),
        options,
    )


def read_sheet(path: Path, options: ReadOptions = DEFAULTS) -> Sheet:
    """A table of lab values from a text file or a workbook."""
    return parse_sheet(load(Path(path)), str(path), options)


def _header_index(rows: list[Row], grid: Grid) -> int:
    """The header is the first wide row of words, and best one that names the samples."""
    head = [[cell.strip() for cell in cells if cell.strip()] for _, cells in rows[:100]]
    if not head:
        raise AssaydError(f"{grid.name} is empty.", "unreadable")
    widest = max(map(len, head))

    def merit(at: int) -> tuple[bool, ...]:
        cells = head[at]
        return (
            len(cells) > 1 and not cells[0].endswith(":"),
            labels.id_index(cells) is not None and 2 * len(cells) > widest,
            2 * len(cells) >= widest and not any(cell[0].isdigit() for cell in cells),
            bool(labels.time_indices(cells)) or labels.id_index(cells) is not None,
            len(cells) == widest,
        )

    return max(range(len(head)), key=merit)
