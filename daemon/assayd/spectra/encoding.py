"""Bytes to text."""

from assayd.errors import AssaydError


def decode(data: bytes, name: str) -> str:
    """The text of a file in any usual encoding, with every line ending as a newline."""
    from charset_normalizer import from_bytes

    match = from_bytes(data).best()
    if match is None:
        raise AssaydError(f"{name} is not text.", "unreadable")
    return str(match).replace("\r\n", "\n").replace("\r", "\n")
