"""JCAMP-DX: single, joined and linked blocks, with XYDATA, XYPOINTS or the pages of NTUPLES."""

import re
from collections.abc import Iterator
from datetime import datetime

import numpy as np

from assayd.arrays import Vector
from assayd.errors import AssaydError
from assayd.spectra import labels
from assayd.spectra.dates import time_if_clear
from assayd.spectra.encoding import decode
from assayd.spectra.formats.asdf import ordinates, plain_numbers
from assayd.spectra.formats.binary import sample_name
from assayd.spectra.reading import (
    MAX_SPECTRA,
    Reading,
    ReadOptions,
    Unreadable,
    incomplete,
    pick,
    require_within_limits,
)
from assayd.spectra.spectrum import Spectrum

Block = dict[str, str]
"""A block's records, by label in capitals and without spaces."""

_RECORD = re.compile(r"\n[ \t]*##([^=\n]{0,200})=")
_LAST_LINE = re.compile(r"##END *=[^\n\0]*$", re.IGNORECASE)
_NOT_IN_LABELS = str.maketrans("", "", " \t-/_")
_BESIDE_THE_SAMPLE = re.compile(r": (dark|reference) spectrum$", re.IGNORECASE)
_PAGE_LABELS = ("NPOINTS", "FIRSTX", "LASTX", "XFACTOR", "YFACTOR", "XUNITS", "YUNITS")
_BEST_COMPRESSION = 100  # points a byte; real spectra reach about one
_HIGHEST_PERCENT = 1000


def read(data: bytes, name: str, options: ReadOptions) -> Reading:
    text = decode(data, name)
    blocks = [each for each in _blocks(text, name) if "XYDATA" in each or "XYPOINTS" in each]
    titles = [" ".join(block.get("TITLE", "").split()) for block in blocks]
    if options.block is not None:
        chosen = [pick(titles, options.block, "block", name)]
    else:
        chosen = [
            at
            for at, block in enumerate(blocks)
            if not _BESIDE_THE_SAMPLE.search(titles[at])
            and "INTERFEROGRAM" not in block.get("DATATYPE", "").upper()
        ]
    if not chosen:
        raise AssaydError(
            f"{name} holds no spectrum: no block has XYDATA or XYPOINTS of a sample.", "unreadable"
        )
    spectra: list[Spectrum | Unreadable] = []
    total = 0
    for at in chosen:
        block, place = blocks[at], f"{name}, block {at + 1}," if len(blocks) > 1 else name
        points = int(_number(block, "NPOINTS", place, default=0 if "XYPOINTS" in block else None))
        if (total := total + points) > _BEST_COMPRESSION * len(data):
            raise incomplete(name, f"it announces {total:,} points, far more than it can hold")
        require_within_limits(name, 1, points)
        require_within_limits(name, len(chosen), total // len(chosen))
        axis, values = _table(block, points, place)
        kind = _kind(block.get("YUNITS", ""), values)
        unit = labels.unit_in(block.get("XUNITS", ""))
        if unit == "cm-1" and "RAMAN" in block.get("DATATYPE", "").upper():
            unit = "raman_cm-1"
        software = titles[at].startswith("SPECTRASUITE EXPORTED")
        id = "" if software else sample_name(titles[at])
        spectra.append(Spectrum(values, axis, unit, kind, id, _time(block, options.date_order)))
    return Reading("jcamp", spectra, bool(_LAST_LINE.search(text.rstrip("\x1a \t\n")[-200:])))


def _blocks(text: str, name: str) -> Iterator[Block]:
    """Each block once it has ended, and each page of NTUPLES as a block of its own."""
    _, *records = _RECORD.split("\n" + re.sub(r"\$\$.*", "", text), maxsplit=20 * MAX_SPECTRA)
    opened: list[Block] = []
    ended = 0
    for label, value in zip(records[::2], records[1::2], strict=True):
        label = label.translate(_NOT_IN_LABELS).upper()
        if label == "END":
            if opened:
                ended += 1
                yield opened.pop()
            continue
        if not opened or (label == "TITLE" and (label in opened[-1] or "BLOCKS" in opened[-1])):
            opened.append({})
        opened[-1][label] = value.strip()
        if label == "DATATABLE":
            yield _page(opened[-1])
    for block in opened:
        # Some writers never close the outer block; then its count of blocks must show that all are there.
        if not re.fullmatch("[0-9]{1,9}", block.get("BLOCKS", "")):
            raise incomplete(name, "a block has no ##END=")
        if ended < int(block["BLOCKS"]):
            raise incomplete(name, f"it announces {block['BLOCKS']} blocks and has {ended}")
    if not ended:
        raise incomplete(name, "it has no ##END=")


def _page(block: Block) -> Block:
    """NTUPLES gives each attribute as a list, with an item for each variable."""
    form, _, table = block["DATATABLE"].partition("\n")
    symbols = [each.strip() for each in block.get("SYMBOL", "").split(",", 20)]
    used = re.match(r"\(\s*(\w)\s*(\+\+)?\s*\(?\s*(\w)", form)
    if not used or not {used[1], used[3]} <= set(symbols) or "PEAK" in form.upper():
        return {}

    def item(label: str, symbol: str) -> str:
        return (block.get(label, "").split(",", 20) + [""] * 21)[symbols.index(symbol)].strip()

    x, y = used[1], used[3]
    items = [block.get("NPOINTS") or item("VARDIM", y), item("FIRST", x), item("LAST", x)]
    items += [item("FACTOR", x), item("FACTOR", y), item("UNITS", x), item("UNITS", y)]
    page = {label: block.get(label, "")[:200] for label in ("DATATYPE", "LONGDATE", "DATE", "TIME")}
    page["TITLE"] = f"{block.get('TITLE', '')[:200]} {block.get('PAGE', '')[:200]}"
    page["XYDATA" if used[2] else "XYPOINTS"] = f"{'(X++(Y..Y))' if used[2] else '(XY..XY)'}\n{table}"
    return page | dict(zip(_PAGE_LABELS, items, strict=True))


def _number(block: Block, label: str, place: str, default: float | None = None) -> float:
    text = block.get(label, "")
    if not text and default is not None:
        return default
    try:
        if np.isfinite(number := float(text.split()[0].replace(",", "."))):
            return number
    except (ValueError, IndexError):
        pass
    raise AssaydError(f"{place} is not valid JCAMP-DX: ##{label}= must be a number.", "unreadable")


def _table(block: Block, points: int, place: str) -> tuple[Vector, Vector]:
    form, _, table = (block.get("XYDATA") or block.get("XYPOINTS", "")).partition("\n")
    if any("," in block.get(label, "") for label in ("FIRSTX", "LASTX", "FIRSTY", "MAXY", "YFACTOR")):
        table = re.sub(r",(?!\d)", " ", table.replace(", ", " ")).replace(",", ".")
    even, width = "++" in form, 3 if re.search("XY[WZ]", form.upper()) else 2
    x_factor, y_factor = (_number(block, label, place, 1.0) for label in ("XFACTOR", "YFACTOR"))
    first, last = (_number(block, label, place) if even else 0.0 for label in ("FIRSTX", "LASTX"))
    try:
        numbers, anchors = ordinates(table, points) if even else (plain_numbers(table), [])
        count = len(numbers) if even else len(numbers) / width
        if count != (points if points or even else int(count)) or count < 2:
            raise ValueError(f"has {count:,g} points, but the header announces {points:,}")
        if len(anchors) > 2:
            _require_in_place(anchors, np.linspace(first, last, points))
    except ValueError as error:
        cause = str(error).replace("could not convert string to float:", "holds the word")[:200]
        raise AssaydError(f"{place} is damaged or incomplete: its table {cause}.", "unreadable") from None
    if even:
        return np.linspace(first, last, points), np.array(numbers) * y_factor
    return np.array(numbers[::width]) * x_factor, np.array(numbers[1::width]) * y_factor


def _require_in_place(anchors: list[tuple[int, float]], axis: Vector) -> None:
    """Each line's abscissa must agree with the count of points and the header, as nearly as writers round."""
    indices, abscissas = np.array(anchors).T
    step = (abscissas[-1] - abscissas[0]) / indices[-1]
    slack = 2.5 * abs(step) + (1.0 if (abscissas == abscissas.round()).all() else 0.1)
    off = np.abs(abscissas - abscissas[0] - step * indices) > slack
    if off.any():
        raise ValueError(f"has a line out of place at the abscissa {abscissas[off.argmax()]:g}")
    # Writers are careless with XFACTOR and add up a rounded DELTAX, so the scale is fitted, with 1% to spare.
    stated = axis[indices.astype(int)]
    misfit = np.abs(abscissas - stated * (stated @ abscissas) / (stated @ stated))
    if misfit.max() > slack + 0.01 * np.ptp(abscissas):
        raise ValueError(f"does not run from ##FIRSTX={axis[0]:g} to ##LASTX={axis[-1]:g}")


def _kind(units: str, values: Vector) -> str | None:
    if "TRANSMI" in units.upper() and "REFLE" in units.upper():
        return None
    kind = labels.kind_in(units)
    # SpectraSuite labels its raw counts with the mode that the screen showed.
    return "counts" if kind and "_percent" in kind and np.median(values) > _HIGHEST_PERCENT else kind


def _time(block: Block, order: str | None) -> datetime | None:
    """The standard's order is YY/MM/DD. Writers that use another give the year four digits."""
    date = block.get("LONGDATE") or block.get("DATE", "")
    clock = re.sub(r"^(\d+:\d+)\.(\d\d)$", r"\1:\2", block.get("TIME", "")[:100])
    return time_if_clear(date if ":" in date else f"{date} {clock}", order or "ymd")
