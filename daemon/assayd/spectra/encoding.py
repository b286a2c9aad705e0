"""Bytes to text."""

from assayd.errors import AssaydError

# Unicode and the usual Windows code pages. Left to choose among all, the library misreads short texts.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_32", "cp1252", "cp1251", "cp932", "gbk", "cp949"]


def decode(data: bytes, name: str) -> str:
    """The text of a file in any usual encoding, with every line ending as a newline."""
    from charset_normalizer import from_bytes

    match = from_bytes(data, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
    if match is None:
        raise AssaydError(f"{name} is neither text nor in a binary format that assayd reads.", "unreadable")
    return str(match).replace("\r\n", "\n").replace("\r", "\n")
