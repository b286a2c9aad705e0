"""Bruker OPUS, through brukeropus. The library trusts a file, so each block is checked before it sees it."""

from typing import Any

import numpy as np
from brukeropus.file.block import FileBlock, is_data_status_type_match, is_data_status_val_match
from brukeropus.file.parse import parse_directory, parse_params

from assayd.arrays import Matrix
from assayd.errors import AssaydError
from assayd.spectra.dates import time_if_clear
from assayd.spectra.formats.binary import Binary, sample_name
from assayd.spectra.reading import Reading, ReadOptions, Unreadable, pick, require_within_limits
from assayd.spectra.spectrum import Spectrum

_MAX_BLOCKS = 2000
_REFERENCE, _SAMPLE_ORIGIN = 2, 10
_UNITS = {"WN": "cm-1", "MI": "um", "NM": "nm"}
# By the type of data: OPUS's own name for the block and the kind of its values, the most preferred first.
_TYPES = {
    4: ("AB", "absorbance"),
    15: ("LRF", "absorbance"),
    5: ("TR", "transmittance"),
    12: ("Refl", "reflectance"),
    6: ("KM", "kubelka_munk"),
    16: ("ATR", "atr"),
    10: ("Raman", "intensity"),
    17: ("PAS", "photoacoustic"),
    11: ("Emission", "intensity"),
    19: ("Arithmetic AB", "absorbance"),
    18: ("Arithmetic TR", "transmittance"),
    1: ("ScSm", "single_beam"),
}


def read(data: bytes, name: str, options: ReadOptions) -> Reading:
    file = Binary(data, name)
    blocks = _blocks(file)
    block = _chosen(blocks, name, options.block)
    parameters = _status(file, block, blocks)
    status = parameters.data
    points, scale, first, last = (status.get(key) for key in ("npt", "csf", "fxv", "lxv"))
    if not (isinstance(points, int) and all(isinstance(each, float) for each in (scale, first, last))):
        raise file.damaged("the parameters of its spectrum are missing")
    stored = np.atleast_2d(block.data["y"] if block.is_data_series() else block.data)
    if not 0 < points <= stored.shape[1]:
        raise file.damaged(f"it announces {points:,} points and has {stored.shape[1]:,}")
    require_within_limits(name, len(stored), points)
    stored = stored[:, -points:] if block.is_compact_data() else stored[:, :points]
    matrix: Matrix = (stored.view(np.int32) if status.get("dpf") == 2 else stored).astype(np.float64) * scale
    # Where the stated extremes are not the values', zeros are a part of the block that was never written.
    if not stored[-1, -2:].any() and not (block.is_data() and is_data_status_val_match(block, parameters)):
        raise file.damaged("its spectrum ends in zeros, against the extremes that its header states")
    if block.is_data():
        file.require_written(block.start + 4 * (len(block.data) if block.is_compact_data() else points), "i4")

    axis, unit, kind = file.even_axis(first, last, points), _UNITS.get(status.get("dxu", "")), _kind(block)
    if status.get("dxu") == "LGW":
        axis, unit = np.exp(axis), "cm-1"
    if _TYPES[block.type[3]][0] == "Raman" and unit == "cm-1":
        unit = "raman_cm-1"
    origins = [each.data for each in blocks if each.type[2] == _SAMPLE_ORIGIN and each.type[1] != _REFERENCE]
    title = str(origins[-1].get("snm", "")) if origins and len(matrix) == 1 else ""
    id = sample_name(title.encode("latin-1").decode("cp1252", "replace").strip("; "))
    time = time_if_clear(f"{status.get('dat')} {status.get('tim')}", "dmy")
    spectra: list[Spectrum | Unreadable] = [Spectrum(row, axis, unit, kind, id, time) for row in matrix]
    # The last block is parameters or history, and either ends with a few zero bytes only.
    return Reading("opus", spectra, max(each.start + each.size for each in blocks) - file.written < 32)


def _blocks(file: Binary) -> list[Any]:
    start, room, count = file.fields("3i", 12)
    if not 0 < count <= room <= _MAX_BLOCKS:
        raise file.damaged(f"its directory claims {count:,} blocks")
    file.require(start, 12 * room)
    entries = parse_directory(file.data[start : start + 12 * room])
    for _, size, at in entries:
        file.require(at, size)
    if len(entries) < count or sum(size for _, size, _ in entries) > 2 * len(file.data):
        raise file.damaged(f"its directory does not list its {count} blocks")
    blocks = [FileBlock(file.data, *entry) for entry in entries]
    for block in blocks:
        if block.type[2] in (1, _SAMPLE_ORIGIN):
            block.data = _parameters(file, block)
    return blocks


def _parameters(file: Binary, block: Any) -> dict[str, Any]:
    at, end = block.start, block.start + block.size
    while file.data[at : at + 3] != b"END":
        key, type, words = file.fields("3sxhh", at)
        at += 8 + 2 * words
        if not key.isalnum() or words < {0: 2, 1: 4}.get(type, 0) or at >= end:
            raise file.damaged(f"the parameters at byte {block.start:,} have no end")
    parameters: dict[str, Any] = parse_params(block.bytes)
    return parameters


def _label(block: Any) -> str:
    label = "ScRf" if block.type[1] == _REFERENCE else _TYPES[block.type[3]][0]
    return f"{label} derivative" if block.type[4] else label


def _kind(block: Any) -> str:
    return _TYPES[block.type[3]][1] + ("_derivative" if block.type[4] else "")


def _chosen(blocks: list[Any], name: str, wanted: str | int | None) -> Any:
    """The wanted block, or the most processed. OPUS appends, so of two alike the later is the result."""
    spectra = [
        each for each in blocks if each.type[2] == 0 and each.type[3] in _TYPES and each.type[5] in (0, 2, 4)
    ]
    statuses = [each for each in blocks if each.is_data_status()]
    spectra = [
        each for each in spectra if any(is_data_status_type_match(each, status) for status in statuses)
    ]
    order = list(_TYPES)
    spectra.sort(
        key=lambda each: (each.type[4], order.index(each.type[3]), each.type[1], each.type[5], -each.start)
    )
    if wanted is not None:
        return spectra[pick([_label(each) for each in spectra], wanted, "block", name)]
    if samples := [each for each in spectra if each.type[1] != _REFERENCE]:
        return samples[0]
    if all(each.type[1] == _REFERENCE for each in blocks if each.is_data() or each.is_data_series()):
        raise AssaydError(f"{name} holds only a background, and no processed sample spectrum.", "no_spectrum")
    raise AssaydError(f"{name} holds no processed spectrum. Have OPUS save the result too.", "unreadable")


def _status(file: Binary, block: Any, blocks: list[Any]) -> Any:
    """Parse a block's values, and find its parameters: among several, those that state its extremes."""
    if block.is_data_series():
        count, start, size, details, table = file.fields("4x5i", block.start)
        if (
            min(count, start, size - 4, details, table) < 0
            or max(count * (size + details), 8 * table) > 2 * block.size
        ):
            raise file.damaged("its series of spectra claims more than it holds")
        file.require_written(block.start + block.size - details, "i4")
    block.parse()
    if block.parse_error:
        raise file.damaged("its block of values cannot be parsed")
    own = [each for each in blocks if each.is_data_status() and is_data_status_type_match(block, each)]
    if len(own) > 1:
        own = [each for each in own if is_data_status_val_match(block, each)]
    if not own:
        raise file.damaged("no parameters agree with its spectrum")
    return max(own, key=lambda each: each.start)
