"""Spectra, and the files and tables that hold them. Each format's reader loads on first use."""

from assayd.spectra.files import read_bytes, read_file
from assayd.spectra.reading import MAX_FILE_BYTES, Reading, ReadOptions, Unreadable
from assayd.spectra.samples import read_samples
from assayd.spectra.sheet import Sheet, parse_sheet, read_sheet
from assayd.spectra.spectrum import Spectrum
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
