"""The rows of a table of lab values. A fault in one row or cell spoils no other."""

import csv
import dataclasses
import difflib
import io
import math
from collections.abc import Callable, Iterator, Mapping

import msgspec
from msgspec import Struct, structs

from assayd.errors import AssaydError
from assayd.service import clock
from assayd.service.lab import MAX_ROWS
from assayd.service.lab.messages import Receipt
from assayd.service.lab.settings import LabSettings
from assayd.settings import suggest
from assayd.spectra import Sheet, labels
from assayd.spectra.cells import joined_time
from assayd.spectra.numbers import NUMBER

WITHDRAWN = ("withdrawn", "void")
_MAX_NAME = 500
_LARGEST = 1e100  # its square is still a number
Entry = dict[str, str | int | float | None]


class Row(Struct, frozen=True):
    """One sample's values by target; None withdraws one. `time_fault` is why it has no `sampled_at`."""

    place: str
    id: str | None
    sampled_at: int | None
    time_fault: str | None
    values: dict[str, float | None]


def table_of_json(body: bytes) -> bytes:
    """One JSON object, or a list of them, as a CSV table."""
    try:
        decoded = msgspec.json.decode(body, type=Entry | list[Entry])
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise AssaydError(
            f'The lab values cannot be read: {error}. Send {{"id": "s17", "fat": 12.3}}.'
        ) from None
    entries = decoded if isinstance(decoded, list) else [decoded]
    columns = list(dict.fromkeys(name for entry in entries for name in entry))
    if len(entries) > MAX_ROWS or len(columns) > 100:
        raise AssaydError(f"Send at most {MAX_ROWS:,} rows and 100 fields at once.", "too_large")
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, quoting=csv.QUOTE_ALL)
    writer.writeheader()
    writer.writerows(entries)
    return text.getvalue().encode()


def by_stream(
    sheet: Sheet, streams: list[str], given: str | None, problems: list[str]
) -> Iterator[tuple[str, Sheet]]:
    """Each stream's part of a sheet. Rows that name none belong to the `given` one, or to the only one."""
    if len(sheet) > MAX_ROWS:
        raise AssaydError(
            f"{sheet.path} has over {MAX_ROWS:,} rows. Split it into smaller files.", "too_large"
        )
    if not sheet.id_column and not sheet.time_column:
        raise AssaydError(f'{sheet.path} needs a column "id" or "sampled_at", to match its rows to spectra.')
    usual = given or (streams[0] if len(streams) == 1 else None)
    if not usual and not sheet.has("stream"):
        raise AssaydError(
            f'{sheet.path} needs a column "stream", since there are several: {", ".join(streams)}.'
        )
    known = {name.casefold(): name for name in streams}
    rows: dict[str, list[int]] = {}
    for row, cell in enumerate(sheet.text("stream") if sheet.has("stream") else [""] * len(sheet)):
        if name := known.get(cell.casefold()) if cell else usual:
            rows.setdefault(name, []).append(row)
        else:
            fault = f'there is no stream "{cell[:80]}"' if cell else "the stream is missing"
            problems.append(f"{sheet.place(row)}: {fault}. {suggest(cell[:80], streams)}".strip())
    for name, own in rows.items():
        places, ids = ([column[row] for row in own] for column in (sheet.places, sheet.ids))
        yield (
            name,
            dataclasses.replace(sheet, cells=[sheet.cells[row] for row in own], places=places, ids=ids),
        )


def rows_of(sheet: Sheet, units: Mapping[str, str], settings: LabSettings, receipt: Receipt) -> list[Row]:
    """The rows with a value for a target in `units`; without targets, in any column of numbers."""
    options = sheet.options
    options = structs.replace(
        options,
        date_order=options.date_order or settings.date_order,
        decimal=options.decimal or settings.decimal,
    )
    sheet = dataclasses.replace(sheet, options=options)
    values: list[dict[str, float | None]] = [{} for _ in range(len(sheet))]
    for name in _targets(sheet, units, receipt.notes):
        faults: dict[int, str] = {}
        for row, (word, number) in enumerate(
            zip(sheet.words(name), sheet.numbers(name, faults), strict=True)
        ):
            if word in WITHDRAWN:
                values[row][name] = None
            elif row in faults:
                receipt.problems.append(faults[row])
            elif abs(number) < _LARGEST:
                values[row][name] = float(number)
            elif not math.isnan(number):
                receipt.problems.append(f"{sheet.place(row)}: {name} is {number:g}, which is no lab value.")
    when = _times(sheet)
    return [
        Row(sheet.place(row), sheet.ids[row][:_MAX_NAME] or None, *when(row), own)
        for row, own in enumerate(values)
        if own
    ]


def _targets(sheet: Sheet, units: Mapping[str, str], notes: list[str]) -> list[str]:
    if not units:
        others = {
            "",
            "stream",
            "set",
            *(each.casefold() for each in (sheet.id_column, sheet.time_column) if each),
        }
        named = [
            each for each in sheet.columns if each.casefold() not in others and not NUMBER.fullmatch(each)
        ]
        return [name for name in named[:100] if not all(map(math.isnan, sheet.numbers(name, {})))]
    found = [name for name in units if sheet.has(name)]
    if not found:
        raise AssaydError(
            f"{sheet.path} has a column for none of the targets ({', '.join(units)}). "
            f"Its columns are {', '.join(sheet.columns[:12])}. Rename the one that holds the lab values."
        )
    unused = set(sheet.columns).difference(map(sheet.header, found))
    spare = {labels.key(labels.without_unit(each)): each for each in unused}
    notes += [
        f'{sheet.path}: the column "{spare[near]}" is ignored. If it holds {name}, call it so.'
        for name in units
        if name not in found
        for near in difflib.get_close_matches(labels.key(name), spare, 1, 0.75)
    ]
    for name in found:
        header, unit = sheet.header(name), units[name]
        stated = header.removeprefix(labels.without_unit(header)).strip(" ()[]")
        alike = labels.key(stated) == labels.key(unit) or ("%" in stated and "%" in unit)
        if stated and unit and not alike and labels.key(header) != labels.key(name):
            raise AssaydError(
                f'{sheet.path} gives {name} in "{stated}", and the stream gives it in "{unit}". '
                f'Convert the values or, if the units are the same, call the column "{name}".'
            )
    return found


def _times(sheet: Sheet) -> Callable[[int], tuple[int | None, str | None]]:
    """A function from a row to its time, or else to what is wrong with that."""
    column = "sampled_at" if sheet.has("sampled_at") else sheet.time_column
    if column is None:
        return lambda _: (None, None)
    faults: dict[int, str] = {}
    moments, texts = sheet.dates(column, faults), sheet.text(column)
    parts = labels.time_indices(sheet.columns)

    def time_of(row: int) -> tuple[int | None, str | None]:
        if (moment := moments[row]) is None:
            return None, faults.get(row)
        if not (moment.hour or moment.minute) and ":" not in texts[row] + joined_time(
            sheet.cells[row], parts
        ):
            return None, f'{sheet.place(row)}: "{texts[row]}" has no time of day, so no spectrum matches it.'
        return clock.milliseconds(moment), None

    return time_of
