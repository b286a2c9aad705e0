"""Spectra on one axis with their other columns, as training and validation take them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path

import numpy as np

from assayd.arrays import Matrix, Vector
from assayd.errors import AssaydError
from assayd.spectra import labels
from assayd.spectra.align import Aligner
from assayd.spectra.columns import ColumnTable
from assayd.spectra.files import finished
from assayd.spectra.formats import read_marked
from assayd.spectra.grid import Grid, grid_of, unpacked
from assayd.spectra.layout import layout_of
from assayd.spectra.numbers import Notation
from assayd.spectra.reading import DEFAULTS, MAX_VALUES, Reading, ReadOptions, Unreadable, load
from assayd.spectra.rows import RowTable
from assayd.spectra.sheet import Sheet
from assayd.spectra.spectrum import Spectrum


@dataclass
class Table(Sheet):
    """A sheet whose rows have spectra, all finite. A row without an id has its number for one."""

    axis: Vector
    spectra: Matrix
    axis_unit: str | None = None
    kind: str | None = None
    measured_at: list[datetime | None] | None = None

    @cached_property
    def times(self) -> list[datetime | None]:
        """Each row's time. A calibration can do without, so a cell that is no clear time gives None."""
        stated = self.dates(self.time_column, errors={}) if self.time_column else [None] * len(self)
        return [own or other for own, other in zip(self.measured_at or stated, stated, strict=True)]


def read_table(path: Path, options: ReadOptions = DEFAULTS) -> Table:
    """A table with a row or a column per sample, or an instrument's file of several spectra."""
    path, name = Path(path), str(path)
    data = unpacked(load(path), name)
    if reading := read_marked(data, name, options):
        return _from_reading(path, finished(reading, name, options), options)
    grid = grid_of(data, name, options)
    del data
    layout = layout_of(grid)
    if layout.channels:
        return _from_rows(path, grid, RowTable(grid, layout, options), options)
    source = ColumnTable(grid, layout, options)
    table = _from_reading(path, finished(source.reading(), name, options), options)
    # With a column per sample, the rows above the numbers are what would otherwise be columns.
    last = max(series.values for series in source.series)
    rows = [cells + [""] * (last + 1 - len(cells)) for _, cells in source.points.above if any(cells[1:])]
    table.columns = [labels.tidy(cells[0]) for cells in rows]
    table.cells = [[cells[series.values] for cells in rows] for series in source.series]
    table.places = [f"column {series.values + 1}" for series in source.series]
    table.notation = source.points.notation
    return table


def _from_rows(path: Path, grid: Grid, source: RowTable, options: ReadOptions) -> Table:
    # Pages that are never written take no memory, so room for a row per line is free.
    spectra = np.empty((min(grid.height, MAX_VALUES // len(source.axis)), len(source.axis)))
    cells, places, ids = [], [], list[str]()
    for record in source.records():
        if isinstance(record.values, AssaydError):
            raise record.values
        spectra[len(ids)] = record.values
        cells.append(record.cells)
        places.append(f"{grid.line_word} {record.line}")
        ids.append(record.id or str(len(ids) + 1))
    if not ids:
        raise AssaydError(f"{path} has a header, but no rows.", "unreadable")
    unit, kind = options.axis_unit or source.unit, (options.kind or "").strip().casefold() or source.kind
    sheet = path, source.columns, cells, places, ids, source.notation, options
    return Table(*sheet, source.axis, spectra[: len(ids)], unit, kind)


def _from_reading(path: Path, reading: Reading, options: ReadOptions) -> Table:
    for entry in reading.entries:
        if isinstance(entry, Unreadable):
            raise AssaydError(entry.message, entry.code)
    spectra = reading.spectra
    places = [f"spectrum {number}" for number in range(1, len(spectra) + 1)]
    cells = [[column[row] for column in reading.references.values()] for row in range(len(spectra))]
    ids = [each.id or "" for each in spectra]
    sheet = Sheet(path, list(reading.references), cells, places, ids, Notation("."), options)
    return table_of(sheet, spectra, [sheet.place(row) for row in range(len(sheet))])


def table_of(sheet: Sheet, spectra: Sequence[Spectrum], sources: Sequence[str]) -> Table:
    """Join a sheet and a spectrum for each row, on the axis and of the kind that most of them have."""
    alike: dict[object, list[Spectrum]] = {}
    for each in spectra:
        assert each.axis is not None
        alike.setdefault((each.axis.tobytes(), each.axis_unit, each.kind), []).append(each)
    groups = sorted(alike.values(), key=len, reverse=True)
    usual = groups[0][0]
    assert usual.axis is not None
    axis = np.unique(usual.axis)
    if len(groups) > 1 and len(axis) > 10:
        # Axes that follow a laser or a temperature differ a little, so the end points may not be shared.
        ends = np.array([each.axis[[0, -1]] for each, *_ in groups if each.axis is not None])
        low = ends[:, 0][ends[:, 0] <= axis[2]].max()
        axis = axis[(axis >= low) & (axis <= ends[:, 1][ends[:, 1] >= axis[-3]].min())]
    align, matrix = Aligner(axis, usual.axis_unit, usual.kind), np.empty((len(spectra), len(axis)))
    for row, (spectrum, source) in enumerate(zip(spectra, sources, strict=True)):
        try:
            matrix[row] = align(spectrum)
        except AssaydError as error:
            raise AssaydError(f"{source} does not fit the other spectra. {error}", error.code) from None
        if not np.isfinite(matrix[row]).all():
            raise AssaydError(f"{source} has values that are not finite. Remove it.", "not_finite")
    fields = sheet.path, sheet.columns, sheet.cells, sheet.places, sheet.ids, sheet.notation, sheet.options
    return Table(*fields, axis, matrix, usual.axis_unit, usual.kind, [each.measured_at for each in spectra])
