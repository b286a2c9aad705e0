"""Keep users' text as text when a spreadsheet opens our CSV files."""

import re

_PLAIN_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def as_text(cell: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    runs = cell.startswith(("\t", "\r", "\n")) or cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if runs and not _PLAIN_NUMBER.fullmatch(cell) else cell
