"""What can be said of one row of cells, in any kind of table."""

import re
from collections.abc import Sequence

from assayd.spectra import labels
from assayd.spectra.numbers import NUMBER

_TOTALS = re.compile(r"\s*(grand |sub)?(totals?|sum|summe|gesamt):?\s*", re.IGNORECASE)


def joined_time(cells: Sequence[str], indices: Sequence[int]) -> str:
    """A row's time, from one column or from a date and a time of day."""
    parts = [cells[at].strip() for at in indices]
    if len(parts) == 2 and parts[0] and ":" in parts[1]:
        return f"{re.sub('[T ]00:00:00$', '', parts[0])} {parts[1]}"
    return parts[0] if parts else ""


def is_aside(cells: list[str], header: list[str]) -> bool:
    """Whether a row below the header is no sample: the header again, a comment, a note or the totals."""
    first = cells[0].strip()
    remark = first.startswith("# ") or (len(cells) < len(header) and (first.startswith("#") or " " in first))
    if remark and not any(map(NUMBER.fullmatch, cells)):
        return True
    return cells == header or bool(_TOTALS.fullmatch(first))


def is_units(cells: list[str]) -> bool:
    """Whether the row under the header gives units."""
    filled = [cell.strip() for cell in cells[1:] if cell.strip()]
    unnamed = labels.key(cells[0]) in ("", "unit", "units")
    return unnamed and bool(filled) and not any(cell[0].isdigit() or NUMBER.match(cell) for cell in filled)


def width_of(cells: list[str]) -> int:
    """The number of cells up to the last that is filled."""
    width = len(cells)
    while width and not cells[width - 1].strip():
        width -= 1
    return width


def too_wide(place: str, cells: list[str], width: int) -> str:
    """The message for a row with more cells than the header."""
    return (
        f"{place} has {width_of(cells)} cells, but the header has {width}. Put quotes around cells that "
        "hold the separator, such as numbers with decimal commas, or give each column a name."
    )
