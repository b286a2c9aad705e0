"""Any file to spectra. The content tells the format, since extensions lie."""

from pathlib import Path, PurePath

import numpy as np
from msgspec import structs

from assayd.errors import AssaydError
from assayd.spectra.columns import ColumnTable
from assayd.spectra.formats import read_marked
from assayd.spectra.grid import grid_of, unpacked
from assayd.spectra.layout import layout_of
from assayd.spectra.reading import (
    DEFAULTS,
    MAX_FILE_BYTES,
    Reading,
    ReadOptions,
    Unreadable,
    incomplete,
    load,
    too_large,
)
from assayd.spectra.rows import RowTable
from assayd.spectra.spectrum import Spectrum

_LONGEST_AXIS = 1e30
_HIGHEST_FRACTION = 2.0  # a transmittance or reflectance that is often above this is in percent


def read_file(path: Path, options: ReadOptions = DEFAULTS) -> Reading:
    """The spectra in a file, of which there is at least one."""
    reading = read_bytes(load(Path(path)), str(path), options)
    if not reading.entries:
        raise AssaydError(f"{path} has a header, but no rows.", "unreadable")
    return reading


def read_bytes(data: bytes, name: str, options: ReadOptions = DEFAULTS) -> Reading:
    """The spectra in a file's content. A table that has only its header so far has none."""
    if len(data) > MAX_FILE_BYTES:
        raise too_large(name, f"more than {MAX_FILE_BYTES:,} bytes")
    data = unpacked(data, name)
    reading = read_marked(data, name, options)
    if reading is None:
        grid = grid_of(data, name, options)
        layout = layout_of(grid)
        if layout.channels:
            reading = RowTable(grid, layout, options).reading()
            if not reading.entries and not reading.whole:
                raise incomplete(name, "it ends inside its header")
        else:
            reading = ColumnTable(grid, layout, options).reading()
    return finished(reading, name, options)


def finished(reading: Reading, name: str, options: ReadOptions) -> Reading:
    """Give every entry an id, and every spectrum an ascending axis and what the options state."""
    base, several = PurePath(name).name, reading.table or len(reading.entries) > 1
    entries: list[Spectrum | Unreadable] = []
    for number, entry in enumerate(reading.entries, 1):
        id = entry.id or (f"{base}#{number}" if several else base)
        if isinstance(entry, Unreadable):
            entries.append(structs.replace(entry, id=id))
            continue
        axis, values, unit, kind = entry.axis, entry.values, entry.axis_unit, entry.kind
        assert axis is not None
        if not len(axis) or not np.abs(axis).max() < _LONGEST_AXIS:
            raise AssaydError(f"{name} is damaged: {id} has no axis of finite numbers.", "unreadable")
        if unit == "um":
            axis, unit = axis * 1000, "nm"
        if not reading.table and (axis[1:] < axis[:-1]).any():
            order = np.argsort(axis, kind="stable")
            axis, values = axis[order], values[order]
        if kind in ("transmittance", "reflectance") and 4 * np.sum(values > _HIGHEST_FRACTION) > len(values):
            kind = f"{kind}_percent"
        kind = options.kind.strip().casefold() if options.kind else kind
        entries.append(Spectrum(values, axis, options.axis_unit or unit, kind, id, entry.measured_at))
    return structs.replace(reading, entries=entries)
