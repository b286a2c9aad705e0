"""Bytes to text."""

import codecs
import locale

from assayd.errors import AssaydError

# In order of preference. Files here are mostly digits, too little language to tell code pages apart by.
_CODE_PAGE = codecs.lookup(locale.getencoding()).name
_ENCODINGS = ["utf_8", "utf_32", "utf_16", _CODE_PAGE, "cp1252", "latin_1", "utf_16_le"]


def decode(data: bytes, name: str) -> str:
    """The text of a file in Unicode or a Windows code page, with every line ending as a newline."""
    from charset_normalizer import from_bytes

    matches = from_bytes(data, steps=1, threshold=3.0, cp_isolation=_ENCODINGS, preemptive_behaviour=False)
    if not matches:
        raise AssaydError(f"{name} is neither text nor in a binary format that assayd reads.", "unreadable")
    match = min(matches, key=lambda each: _ENCODINGS.index(each.encoding))
    # A writer that appends may begin each piece with a byte-order mark.
    return str(match).replace("\ufeff", "").replace("\r\n", "\n").replace("\r", "\n")
