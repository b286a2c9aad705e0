"""Spectra, and the files and tables that hold them. Each format's reader loads on first use."""

from importlib import import_module
from typing import TYPE_CHECKING

from assayd.spectra.reading import MAX_FILE_BYTES, Reading, ReadOptions, Unreadable
from assayd.spectra.spectrum import Spectrum

if TYPE_CHECKING:
    from assayd.spectra.files import read_bytes, read_file
    from assayd.spectra.samples import read_samples
    from assayd.spectra.sheet import Sheet, parse_sheet, read_sheet
    from assayd.spectra.table import Table, read_table

__all__ = [
    "MAX_FILE_BYTES",
    "ReadOptions",
    "Reading",
    "Sheet",
    "Spectrum",
    "Table",
    "Unreadable",
    "parse_sheet",
    "read_bytes",
    "read_file",
    "read_samples",
    "read_sheet",
    "read_table",
]

_HOMES = {"read_bytes": "files", "read_file": "files", "read_samples": "samples"}
_HOMES |= {
    "Sheet": "sheet",
    "parse_sheet": "sheet",
    "read_sheet": "sheet",
    "Table": "table",
    "read_table": "table",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
