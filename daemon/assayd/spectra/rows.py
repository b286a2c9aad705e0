"""Tables with a row per spectrum."""

from collections.abc import Iterator
from itertools import islice
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from assayd.arrays import Vector
from assayd.errors import AssaydError
from assayd.spectra import labels
from assayd.spectra.cells import is_aside, is_units, joined_time, too_wide, width_of
from assayd.spectra.dates import time_if_clear
from assayd.spectra.grid import Grid
from assayd.spectra.layout import Layout
from assayd.spectra.numbers import NUMBER, BadCell, last_is_cut, notation_of, numbers_in
from assayd.spectra.reading import Reading, ReadOptions, Unreadable, require_within_limits
from assayd.spectra.spectrum import Spectrum
from assayd.spectra.vendors import Preamble


class Record(NamedTuple):
    """A row: its cells that are not channels, and its spectrum or else what is wrong with it."""

    line: int
    id: str
    cells: list[str]
    values: Vector | AssaydError


class RowTable:
    """The header of a table, and a pass over its rows. What a row gives does not depend on later rows."""

    def __init__(self, grid: Grid, layout: Layout, options: ReadOptions) -> None:
        start, above, channels = layout
        assert channels is not None
        self._grid, self._start, self._options = grid, start, options
        (line, self._header), *first = islice(grid.rows(), start, start + 6)
        self._width = width_of(self._header)
        self._others = sorted(set(range(self._width)) - set(channels.indices))
        self.columns = [labels.tidy(self._header[at]) for at in self._others]
        self._id = labels.id_index(self.columns)
        if self._id is None and self._others[:1] == [0] and self._first_column_names_rows():
            self._id = 0
        sample = [cells[at] for _, cells in first for at in channels.indices[:60] if at < len(cells)]
        self.notation = notation_of(sample, options.decimal, grid.notation)
        try:
            axis = numbers_in(channels.numbers, notation_of(channels.numbers, options.decimal, self.notation))
        except BadCell as error:
            raise AssaydError(f"{grid.place(line)}, the header: {error}.", "unreadable") from None
        order = np.argsort(axis, kind="stable")
        self.axis, self.unit = axis[order], channels.unit
        if self.unit is None and self.columns and labels.names_axis(self.columns[0]):
            self.unit = labels.unit_in(self.columns[0])
        preamble = Preamble(above, [])
        self._ocean = preamble.vendor.format == "ocean"  # a time series, whose rows begin with their time
        self.unit, self.kind = self.unit or preamble.unit, preamble.kind(None, grid.name)
        if len(twice := self.axis[1:][np.diff(self.axis) == 0]):
            raise AssaydError(
                f"{grid.place(line)}: the header has {twice[0]:g} twice. Remove one column.", "unreadable"
            )
        if self.unit == "um":
            self.axis, self.unit = self.axis * 1000, "nm"
        self._indices = [channels.indices[at] for at in order]
        in_a_run = self._indices == list(range(self._indices[0], self._indices[-1] + 1))
        run = slice(self._indices[0], self._indices[-1] + 1)
        self._channels = itemgetter(run) if in_a_run else itemgetter(*self._indices)

    def _first_column_names_rows(self) -> bool:
        return not self.columns[0] or labels.names_axis(self.columns[0])

    def records(self) -> Iterator[Record]:
        """Every row below the header that is meant as a sample."""
        grid, moved = self._grid, None
        for count, (line, cells) in enumerate(islice(grid.rows(), self._start + 1, None), 1):
            unfinished = not grid.closed and line == grid.height
            if not unfinished and (is_aside(cells, self._header) or (count == 1 and is_units(cells))):
                moved = None if cells == self._header else moved
                continue
            require_within_limits(grid.name, count, len(self.axis))
            others = [cells[at] if at < len(cells) else "" for at in self._others]
            if any(self.columns) and others == self.columns and not unfinished:
                moved = line
                continue
            values: Vector | AssaydError
            try:
                values = self._values(line, cells, unfinished, moved)
            except AssaydError as error:
                values = error.with_traceback(None)
            yield Record(line, "" if self._id is None else labels.tidy(others[self._id]), others, values)

    def _values(self, line: int, cells: list[str], unfinished: bool, moved: int | None) -> Vector:
        place = self._grid.place(line)
        if moved:
            raise AssaydError(
                f"{place} follows another header, in line {moved}. Start a new file for other channels.",
                "unreadable",
            )
        if len(cells) < self._width:
            raise AssaydError(
                f"{place} has {len(cells)} cells, but the header has {self._width}: the row is incomplete.",
                "unreadable",
            )
        if width_of(cells) > self._width and self._grid.line_word == "line":
            raise AssaydError(too_wide(place, cells, self._width), "unreadable")
        if unfinished and (cells[-1].endswith("\0") or (NUMBER.fullmatch(cells[-1]) and self._cut(cells))):
            raise AssaydError(f"{place} is incomplete: the file ends inside its last cell.", "unreadable")
        try:
            return numbers_in(self._channels(cells), self.notation)
        except BadCell as error:
            column = self._header[self._indices[error.index]].strip()
            raise AssaydError(f'{place}, column "{column}": {error}.', error.code) from None

    def _cut(self, cells: list[str]) -> bool:
        return len(cells) - 1 not in self._others and last_is_cut(cells[len(self._others) :])

    def reading(self) -> Reading:
        """A spectrum for each row. Those without an id are left for the caller to name."""
        when = [0] if self._ocean and self.columns else labels.time_indices(self.columns)
        order = self._options.date_order
        entries: list[Spectrum | Unreadable] = [
            Unreadable(id, values.code, str(values))
            if isinstance(values, AssaydError)
            else Spectrum(
                values, self.axis, self.unit, self.kind, id, time_if_clear(joined_time(cells, when), order)
            )
            for _, id, cells, values in self.records()
        ]
        return Reading("table", entries, self._grid.closed, table=True)
