"""Formats that have a mark of their own. Each module has `read(data, name, options) -> Reading`."""

import re
from importlib import import_module

from assayd.spectra.reading import Reading, ReadOptions

_MARKS: dict[str, bytes] = {}


def read_marked(data: bytes, name: str, options: ReadOptions) -> Reading | None:
    """Read a file whose first bytes show its format; None for any other."""
    for module, mark in _MARKS.items():
        if re.match(mark, data, re.DOTALL):
            reading: Reading = import_module(f"{__name__}.{module}").read(data, name, options)
            return reading
    return None
