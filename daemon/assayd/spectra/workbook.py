"""The cells of a spreadsheet workbook, as text."""

import io
import re
import zipfile
import zlib
from datetime import date, time

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from assayd.errors import AssaydError
from assayd.spectra.grid import MAX_CELLS
from assayd.spectra.numbers import NUMBER
from assayd.spectra.reading import MAX_FILE_BYTES, ambiguous, pick, too_large

_EXCEL_COLUMNS = 16_384


def sheet_rows(data: bytes, name: str, wanted: str | int | None) -> list[tuple[int, list[str]]]:
    """The numbered rows of the wanted sheet, or else of the only visible one that holds numbers."""
    try:
        if data.startswith(b"PK"):
            _require_modest(data, name)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        if wanted is not None:
            return _rows(book, book.sheet_names[pick(book.sheet_names, wanted, "sheet", name)])
        sheets = [
            _rows(book, sheet.name)
            for sheet in book.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
        ]
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError) as error:
        raise AssaydError(
            f"{name} is not a whole workbook ({error}). Save it again as xlsx or CSV.", "unreadable"
        ) from None
    tables = [rows for rows in sheets if sum(_is_data(cells) for _, cells in rows[:200]) > 0]
    if len(tables) > 1:
        # A cover sheet has a number or two; a second table has many.
        tables = [rows for rows in tables if sum(_is_data(cells) for _, cells in rows[:200]) > 2] or tables
    if len(tables) > 1:
        raise ambiguous(name, "sheet", book.sheet_names)
    if not any(sheets):
        raise AssaydError(f"{name} is empty.", "unreadable")
    return tables[0] if tables else max(sheets, key=len)


def _is_data(cells: list[str]) -> bool:
    return sum(map(bool, cells)) > 1 and any(map(NUMBER.fullmatch, cells))


def _require_modest(data: bytes, name: str) -> None:
    """The library fills in the whole rectangle of a sheet, so one far cell could take all the memory."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(part.file_size for part in archive.infolist()) > 2 * MAX_FILE_BYTES:
            raise too_large(name, f"more than {2 * MAX_FILE_BYTES:,} bytes when unpacked")
        for part in archive.namelist():
            if "worksheets/" in part and part.endswith(".xml"):
                # Rows and cells that are only formatted end in "/>" and take no room.
                xml, filled = archive.read(part), rb"[^>/]*>"
                height = max(map(int, re.findall(rb'<row r="(\d{1,9})"' + filled, xml)), default=0)
                if height * _EXCEL_COLUMNS > MAX_CELLS:
                    columns = set(re.findall(rb'<c r="([A-Z]{1,3})\d+"' + filled, xml))
                    width = max(map(_column_number, columns), default=0)
                    if height * width > MAX_CELLS:
                        raise too_large(name, f"a sheet of {height:,} rows and {width:,} columns")


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def _rows(book: CalamineWorkbook, title: str) -> list[tuple[int, list[str]]]:
    sheet = book.get_sheet_by_name(title, load_merged_cells=False)
    rows = enumerate(sheet.to_python(), sheet.start[0] + 1 if sheet.start else 1)
    return [(number, cells) for number, row in rows if any(cells := list(map(_text, row)))]


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return cell.isoformat() if isinstance(cell, date | time) else str(cell).replace("\r", "").strip()
