"""Tables with a row per sample."""

import csv
import gzip
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np

from assayd.arrays import Matrix, Vector
from assayd.errors import AssaydError
from assayd.settings import suggest
from assayd.spectra.reading import DEFAULTS, Reading, ReadOptions
from assayd.spectra.spectrum import Spectrum


@dataclass
class Sheet:
    """Named columns of cells."""

    path: Path
    cells: dict[str, list[str]]
    ids: list[str]

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def columns(self) -> list[str]:
        return list(self.cells)

    @property
    def id_column(self) -> str | None:
        return next((self.header(name) for name in ("sample", "id") if self.has(name)), None)

    @property
    def time_column(self) -> str | None:
        return next((self.header(name) for name in ("measured_at", "sampled_at") if self.has(name)), None)

    @property
    def times(self) -> list[datetime | None]:
        return self.dates(self.time_column) if self.time_column else [None] * len(self)

    def has(self, name: str) -> bool:
        return any(name.strip().casefold() == header.casefold() for header in self.cells)

    def header(self, name: str) -> str:
        for header in self.cells:
            if name.strip().casefold() == header.casefold():
                return header
        raise AssaydError(f'{self.path} has no column "{name}". {suggest(name, self.cells)}')

    def text(self, name: str) -> list[str]:
        return self.cells[self.header(name)]

    def numbers(self, name: str, errors: dict[int, str] | None = None) -> Vector:
        return np.array([np.nan if cell in ("", "NA") else float(cell) for cell in self.text(name)])

    def dates(self, name: str, errors: dict[int, str] | None = None) -> list[datetime | None]:
        return [datetime.fromisoformat(cell).astimezone() if cell else None for cell in self.text(name)]

    def place(self, row: int) -> str:
        return f"{self.path}, line {row + 2}"


@dataclass
class Table(Sheet):
    """A sheet whose rows have spectra."""

    axis: Vector
    spectra: Matrix
    axis_unit: str | None = None
    kind: str | None = None


def _rows(data: bytes) -> list[list[str]]:
    text = (gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data).decode("utf-8-sig")
    return [row for row in csv.reader(text.splitlines()) if row]


def parse_sheet(data: bytes, name: str, options: ReadOptions = DEFAULTS) -> Sheet:
    header, *rows = _rows(data)
    sheet = Sheet(Path(name), {h: [row[i] for row in rows] for i, h in enumerate(header)}, [""] * len(rows))
    if sheet.id_column:
        sheet.ids = sheet.text(sheet.id_column)
    return sheet


def read_sheet(path: Path, options: ReadOptions = DEFAULTS) -> Sheet:
    return parse_sheet(path.read_bytes(), str(path), options)


def _table(data: bytes, name: str, options: ReadOptions) -> Table:
    sheet = parse_sheet(data, name)
    channels = sorted((h for h in sheet.cells if h.replace(".", "").isdigit()), key=float)
    spectra = np.array([sheet.cells.pop(h) for h in channels], dtype=float).T.copy()
    ids = [text or str(row + 1) for row, text in enumerate(sheet.ids)]
    return Table(
        sheet.path,
        sheet.cells,
        ids,
        np.array(channels, dtype=float),
        spectra,
        options.axis_unit,
        options.kind,
    )


def read_table(path: Path, options: ReadOptions = DEFAULTS) -> Table:
    return _table(Path(path).read_bytes(), str(path), options)


def read_samples(folder: Path, lab_path: Path, options: ReadOptions = DEFAULTS) -> tuple[Table, list[str]]:
    raise AssaydError("Folders cannot be read yet.")


def read_bytes(data: bytes, name: str, options: ReadOptions = DEFAULTS) -> Reading:
    whole = data.endswith(b"\n")
    try:
        rows = _rows(data)
        if len(rows[0]) == 2:
            pairs = np.array(sorted([float(x), float(y)] for x, y in rows[not rows[0][0][0].isdigit() :]))
            return Reading("text", [Spectrum(pairs[:, 1], pairs[:, 0], id=Path(name).name)], whole)
        table = _table(data, name, options)
        rest = zip(table.spectra, table.ids, table.times, strict=True)
        return Reading(
            "table", [Spectrum(v, table.axis, id=i, measured_at=t) for v, i, t in rest], whole, True
        )
    except (ValueError, IndexError, csv.Error) as error:
        raise AssaydError(f"{name} cannot be read: {error}", "unreadable") from None


def read_file(path: Path, options: ReadOptions = DEFAULTS) -> Reading:
    return read_bytes(Path(path).read_bytes(), str(path), options)
