"""A folder of instrument files, joined by id with a table of lab values."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from assayd.errors import AssaydError
from assayd.spectra import labels
from assayd.spectra.files import read_file
from assayd.spectra.reading import DEFAULTS, ReadOptions, Unreadable
from assayd.spectra.sheet import Sheet, read_sheet
from assayd.spectra.spectrum import Spectrum
from assayd.spectra.table import Table, table_of


def read_samples(folder: Path, lab: Path, options: ReadOptions = DEFAULTS) -> tuple[Table, list[str]]:
    """A row for each spectrum that has lab values, in the lab's order, and notes on all that is left out."""
    sheet = read_sheet(lab, options)
    rows = _rows_by_id(sheet)
    numbered = any(re.search(r"\.0*[1-9]\d*$", id) for id in sheet.ids)  # then 7.2 is no replicate of 7.0
    matched: list[tuple[int, Spectrum, str]] = []
    unmatched, faults = [], []
    for path in _files(Path(folder), Path(lab)):
        try:
            reading = read_file(path, options)
        except AssaydError as error:
            faults.append(str(error))
            continue
        faults += [entry.message for entry in reading.entries if isinstance(entry, Unreadable)]
        relative = path.relative_to(folder)
        for spectrum in reading.spectra:
            own = spectrum.id or ""
            by_file = [relative.as_posix(), path.name]
            if not (numbered and path.suffix[1:].isdecimal()):
                by_file.append(Path(path.name.removesuffix(".gz")).stem)
            names = [own, *by_file] if len(reading.entries) > 1 else [*by_file, own]
            row = next((rows[key] for key in map(id_key, names) if key in rows), None)
            shown = str(relative) if len(reading.entries) == 1 else f"{own} in {relative}"
            if row is None:
                unmatched.append(shown)
            else:
                matched.append((row, spectrum, f"{folder}: {shown}"))
    used = {row for row, _, _ in matched}
    lonely = [id or sheet.places[row] for row, id in enumerate(sheet.ids) if row not in used]
    notes = [f"Left out: {fault}" for fault in faults[:20]]
    if len(faults) > 20:
        notes.append(f"{len(faults) - 20} more files or rows cannot be read, and are left out.")
    if unmatched:
        notes.append(f"Spectra without a row in {lab} are left out ({len(unmatched)}): {_some(unmatched)}.")
    if lonely:
        notes.append(f"Rows of {lab} without a spectrum are left out ({len(lonely)}): {_some(lonely)}.")
    if not matched:
        advice = "An id must be a file's name, with or without its extension, or the sample name in the file."
        raise AssaydError("\n".join([f"No spectrum in {folder} matches a row of {lab}. {advice}", *notes]))
    matched.sort(key=lambda match: match[0])
    order, spectra, sources = zip(*matched, strict=True)
    joined = replace(
        sheet,
        cells=[sheet.cells[row] for row in order],
        places=[sheet.places[row] for row in order],
        ids=[sheet.ids[row] for row in order],
    )
    return table_of(joined, spectra, sources), notes


def _files(folder: Path, lab: Path) -> Iterator[Path]:
    if not folder.is_dir():
        raise AssaydError(f"{folder} is not a folder.")
    for path in sorted(folder.rglob("*")):
        hidden = any(part.startswith((".", "~$")) for part in path.relative_to(folder).parts)
        if path.is_file() and not hidden and path.suffix.lower() != ".toml" and not path.samefile(lab):
            yield path


def _rows_by_id(sheet: Sheet) -> dict[str, int]:
    if sheet.id_column is None:
        raise AssaydError(
            f'{sheet.path} has no column "sample" or "id", so its rows cannot be matched to files.'
        )
    rows: dict[str, int] = {}
    for row, id in enumerate(sheet.ids):
        if (
            id
            and (first := rows.setdefault(id_key(id), row)) != row
            and sheet.cells[first] != sheet.cells[row]
        ):
            raise AssaydError(
                f'{sheet.place(row)}: "{id}" is also in {sheet.places[first]}. Keep one row for each sample.'
            )
    return rows


def id_key(id: str) -> str:
    """An id as it is compared. Spreadsheets turn 007 into 7 and 7 into 7.0, so those are all one."""
    return re.sub(r"^0*(\d+)([.,]0)?$", r"\1", labels.tidy(id)[:500].casefold().replace("\\", "/"))


def _some(names: list[str]) -> str:
    return ", ".join(names[:50]) + (", ..." if len(names) > 50 else "")
