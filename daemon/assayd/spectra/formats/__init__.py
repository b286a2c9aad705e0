"""Formats that have a mark of their own. Each module has `read(data, name, options) -> Reading`."""

import re
from importlib import import_module

import numpy as np
from msgspec import structs

from assayd.errors import AssaydError
from assayd.spectra.reading import Reading, ReadOptions, pick

_MARKS = {
    "opus": rb"\n\n\xfe\xfe",
    "omnic": rb"Spectral Data File",
    "perkinelmer": rb"PEPE.{40}x\0",
    "asd": rb"(ASD|as[2-9])(?=.{0,200}\0\0)",
    "foss": rb"[\x01\x02]\0.{6}[\0-\x20]\0",
    "spc": rb"(?!PK\x03\x04).[KLM](?=.{0,30}\0\0)",
}
# Shimadzu's text borrows TITLE, DATA TYPE and the units from JCAMP-DX, so those are no sign of it.
_JCAMP = re.compile(rb"##\s*(JCAMP[^=\n]*|XYDATA|XYPOINTS|NTUPLES)\s*=", re.IGNORECASE)
_UNSUPPORTED = {
    rb"(AVS|STR)\d\d.{0,20}\0": "an Avantes binary file. Have AvaSoft export it as ASCII",
    rb"Spectral Exte File": "an OMNIC series. Have OMNIC split it into SPA files",
    rb"\x11Varian UV": "a Cary binary file. Have WinUV save it as CSV",
    rb"%PDF-|\x89PNG|\xff\xd8\xff": "a document or a picture, not a spectrum",
}
_OLE = b"\xd0\xcf\x11\xe0"
_OLE_WORKBOOK = "Workbook".encode("utf-16-le")


def read_marked(data: bytes, name: str, options: ReadOptions) -> Reading | None:
    """Read a file whose first bytes show its format; None for any other."""
    module = _format_of(data, name)
    if module is None:
        return None
    with np.errstate(all="ignore"):  # a damaged number becomes one that is not finite, which is judged later
        reading: Reading = import_module(f"{__name__}.{module}").read(data, name, options)
    if options.block is None or module in ("opus", "jcamp"):  # these two have blocks that are not samples
        return reading
    at = pick([entry.id or "" for entry in reading.entries], options.block, "block", name)
    references = {column: [cells[at]] for column, cells in reading.references.items()}
    return structs.replace(reading, entries=[reading.entries[at]], references=references)


def _format_of(data: bytes, name: str) -> str | None:
    for module, mark in _MARKS.items():
        if re.match(mark, data, re.DOTALL):
            return module
    if _JCAMP.search(data[:64_000].replace(b"\0", b"")):
        return "jcamp"
    for mark, what in _UNSUPPORTED.items():
        if re.match(mark, data, re.DOTALL):
            raise AssaydError(f"{name} is in an unsupported format: it is {what}.", "unreadable")
    if data.startswith(_OLE) and _OLE_WORKBOOK not in data:
        raise AssaydError(
            f"{name} is in an unsupported format: it is an OLE container, such as Shimadzu's .spc (which is "
            "not Galactic SPC) or JASCO's .jws. Have the instrument's software export it as text.",
            "unreadable",
        )
    return None
