"""Dates and times as people and instruments write them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_ZONES = {"Z": 0, "UTC": 0, "GMT": 0, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9}
_ZONES |= {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_CLOCK = re.compile(
    r"(?<![\d:])(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?\s*(?:([ap])\.?m\b\.?)?\s*"
    r"\(?([a-z]{1,4}\b)?\s*(?:([-+])(\d\d?):?(\d\d)?\b)?\)?",
    re.IGNORECASE | re.ASCII,
)
_NUMERIC = re.compile(r"(\d{1,4})([-/.]) ?(\d\d?)\2 ?(\d{1,4})", re.ASCII)
_EPOCH = re.compile(r"1\d{9}(\.\d+|\d{3})?", re.ASCII)  # seconds or milliseconds since 1970
_FIRST_YEAR, _LAST_YEAR = 1971, 2200  # within what every platform's clock functions accept


def order_of(cells: Iterable[str]) -> str | None:
    """Whether a column's dates put the day or the month first, if a number above 12 shows it."""
    orders = set()
    for cell in cells:
        if (found := _NUMERIC.search(cell)) and len(found[1]) <= 2:
            orders |= {order for order, part in (("dmy", found[1]), ("mdy", found[3])) if int(part) > 12}
    return orders.pop() if len(orders) == 1 else None


def moment(cell: str, order: str | None = None) -> datetime:
    """A date, with or without a time; local unless it names a zone. A ValueError says why it is not one."""
    text = cell.strip()
    if _EPOCH.fullmatch(text):
        return datetime.fromtimestamp(float(text) / (1000 if float(text) > 1e11 else 1), UTC)
    try:
        found = datetime.fromisoformat(text)
    except ValueError:
        found = _spelled(text[:100], order)
    if not _FIRST_YEAR <= found.year <= _LAST_YEAR:
        raise ValueError(f'"{text[:40]}" is not a date of our time')
    return found if found.tzinfo else found.astimezone()


def time_if_clear(cell: str, order: str | None = None) -> datetime | None:
    """A time of measurement. A spectrum can do without one, so any doubt gives None, as does a bare date."""
    if ":" in cell or _EPOCH.fullmatch(cell.strip()):
        with suppress(ValueError):
            return moment(cell, order)
    return None


def local_time(year: int, month: int, day: int, hour: int, minute: int, second: int) -> datetime | None:
    """The time that a binary file's fields give, if they give one."""
    return time_if_clear(f"{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}")


def _spelled(text: str, order: str | None) -> datetime:
    clock = _CLOCK.search(text)
    day = _date(text.replace(clock[0], " ") if clock else text, order)
    with suppress(ValueError):
        if day:
            return datetime.combine(date(*day), _time_of_day(clock) if clock else time())
    raise ValueError(f"{text[:40]!r} is not a date. Write it as 2027-01-31 14:30")


def _time_of_day(clock: re.Match[str]) -> time:
    hour, minute, second, fraction, half, zone, sign, hours, minutes = clock.groups("")
    offset = timedelta(hours=int(hours or 0), minutes=int(minutes or 0)) * (-1 if sign == "-" else 1)
    offset += timedelta(hours=_ZONES.get(zone.upper(), 0))
    return time(
        int(hour) % 12 + 12 * (half in "pP") if half else int(hour),
        int(minute),
        int(second or 0),
        int(fraction[:6].ljust(6, "0")),
        timezone(offset) if sign or zone.upper() in _ZONES else None,
    )


def _date(text: str, order: str | None) -> tuple[int, int, int] | None:
    numbers = re.findall(r"[0-9]+", text)
    months = [word[:3] for word in re.findall(r"[a-z]{3,}", text.lower()) if word[:3] in _MONTHS]
    if months and len(numbers) == 2:
        day, year = numbers[::-1] if len(numbers[0]) == 4 else numbers
        return _full_year(year), _MONTHS.index(months[-1]) + 1, int(day)
    found = _NUMERIC.search(text)
    if not found or len(numbers) != 3:
        return None
    first, mark, second, third = found.groups()
    if len(first) == 4 or (order == "ymd" and len(third) <= 2):
        return _full_year(first), int(second), int(third)
    if order not in ("dmy", "mdy"):
        order = "dmy" if mark == "." or int(first) == int(second) else order_of([text])
    if order is None:
        raise ValueError(
            f'"{found[0]}" is ambiguous: the day or the month may come first. '
            "State dmy or mdy with --date-order, or with the key `date_order`"
        )
    day, month = (first, second) if order == "dmy" else (second, first)
    return _full_year(third), int(month), int(day)


def _full_year(digits: str) -> int:
    year = int(digits[:5])
    return year if len(digits) > 2 else year + (1900 if year > 70 else 2000)
