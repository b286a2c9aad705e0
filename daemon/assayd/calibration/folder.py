"""The calibration folder: written beside its place and renamed in, and refused when damaged."""

import hashlib
import json
import os
import shutil
import uuid
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from assayd.arrays import Matrix
from assayd.calibration.coefficients import coefficient_table
from assayd.calibration.definition import Definition, Rows
from assayd.calibration.encoding import Arrays, decode, encode
from assayd.calibration.runtime import Calibration, identify
from assayd.errors import AssaydError

FORMAT_VERSION = 1
MAX_MANIFEST_BYTES = 16 * 2**20
MAX_FILE_BYTES = 4 * 2**30
_MANIFEST = "calibration.json"
_OWN_FILES = {_MANIFEST, "arrays.npz", "rows.npz", "coefficients.csv", "recipe.toml", "report.html"}
_CHECK_ROWS = 3
# What a file that passes its checksum can still raise, if it was not written by `write_calibration`.
_MALFORMED = (
    ValueError, LookupError, TypeError, AttributeError, AssertionError, ArithmeticError, RecursionError,
    EOFError, MemoryError, zipfile.BadZipFile, msgspec.MsgspecError,
)  # fmt: skip


class _SelfCheck(msgspec.Struct):
    """A few spectra with the answers that they gave when the folder was written."""

    spectra: Matrix
    answers: Matrix


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _damaged(folder: Path, cause: str) -> AssaydError:
    return AssaydError(
        f"The calibration {folder} is damaged: {cause}. Copy it again from its source, or train it again.",
        "calibration_damaged",
    )


def require_replaceable(folder: Path) -> None:
    """Refuse a place that holds anything but an earlier calibration, which writing there would remove."""
    if not folder.exists():
        parent = next(each for each in folder.resolve().parents if each.exists())
        if not parent.is_dir() or not os.access(parent, os.W_OK):
            raise AssaydError(f"{folder} cannot be made: {parent} is no writable folder. Name another.")
        return
    if not folder.is_dir():
        raise AssaydError(f"{folder} is a file. Name a folder for the calibration.")
    names = sorted(path.name for path in folder.iterdir())
    ours = (
        (_OWN_FILES | {path.name for path in folder.glob("network-*.onnx")}) if _MANIFEST in names else set()
    )
    if strangers := [name for name in names if name not in ours]:
        raise AssaydError(
            f"{folder} holds {strangers[0]}, which is no part of a calibration. Name a new or empty folder."
        )


def write_calibration(
    calibration: Calibration, folder: str | PathLike[str], documents: Mapping[str, str] | None = None
) -> None:
    """Write a calibration, with documents such as `report.html`, in place of any earlier one."""
    folder = Path(folder).resolve()
    require_replaceable(folder)
    draft, earlier = (
        folder.with_name(f".{folder.name}.{uuid.uuid4().hex[:8]}.{end}") for end in ("new", "old")
    )
    draft.mkdir(parents=True)
    try:
        _fill(draft, calibration)
        read_calibration(draft)  # what cannot be loaded must not replace what can
        for name, text in (documents or {}).items():
            (draft / name).write_text(text, encoding="utf-8")
        for path in draft.iterdir():
            with path.open("rb+") as file:
                os.fsync(file.fileno())
        if folder.exists():
            folder.rename(earlier)
        draft.rename(folder)
    finally:
        if earlier.exists() and not folder.exists():
            earlier.rename(folder)
        shutil.rmtree(draft, ignore_errors=True)
        shutil.rmtree(earlier, ignore_errors=True)
    if os.name == "posix":  # the rename, too, must outlast a power cut
        descriptor = os.open(folder.parent, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _answers(calibration: Calibration, spectra: Matrix) -> Matrix:
    with np.errstate(all="ignore"):
        return calibration.evaluate(spectra)[0]


def _fill(folder: Path, calibration: Calibration) -> None:
    spectra = calibration.rows.spectra[np.linspace(0, len(calibration.rows.ids) - 1, _CHECK_ROWS).astype(int)]
    check = _SelfCheck(spectra, _answers(calibration, spectra))
    plain, arrays, files = encode({"definition": calibration.definition, "self_check": check})
    np.savez(folder / "arrays.npz", allow_pickle=False, **arrays)
    plain_rows, row_arrays, _ = encode(calibration.rows)
    index = np.frombuffer(json.dumps(plain_rows).encode(), np.uint8)
    np.savez(folder / "rows.npz", allow_pickle=False, index=index, **row_arrays)
    if table := coefficient_table(calibration.definition):
        files["coefficients.csv"] = table.encode()
    for name, content in files.items():
        (folder / name).write_bytes(content)
    manifest = {
        "format_version": FORMAT_VERSION,
        "id": identify(plain["definition"]),
        "metrics": calibration.metrics,
        "provenance": calibration.provenance,
        "checksums": {path.name: _checksum(path) for path in sorted(folder.iterdir())},
        **plain,
    }
    (folder / _MANIFEST).write_bytes(msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")


def _read_arrays(path: Path) -> Arrays:
    with zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_FILE_BYTES:
            raise ValueError(f"{path.name} unpacks to more than {MAX_FILE_BYTES // 2**20} MiB")
    with np.load(path, allow_pickle=False) as arrays:
        return dict(arrays)


def _existing(folder: Path, name: str, most: int) -> Path:
    path = folder / Path(name).name
    if not path.is_file():
        raise _damaged(folder, f"{name} is missing")
    if path.stat().st_size > most:
        raise AssaydError(
            f"The calibration {folder} is too large: {name} exceeds the limit of {most // 2**20} MiB. "
            "Train with fewer rows or channels.",
            "too_large",
        )
    return path


def _verify(folder: Path, name: str, checksum: str) -> Path:
    path = _existing(folder, name, MAX_FILE_BYTES)
    if _checksum(path) != checksum:
        raise _damaged(folder, f"{name} does not match its checksum")
    return path


@contextmanager
def _refusing(folder: Path, name: str) -> Iterator[None]:
    """Turn what goes wrong in reading into a message that names the folder."""
    try:
        yield
    except AssaydError as error:
        if str(folder) in str(error):
            raise
        raise AssaydError(f"The calibration {folder} cannot be used: {error}", error.code) from error
    except OSError as error:
        raise AssaydError(
            f"The calibration {folder} cannot be read: {error.filename or name}: {error.strerror}.",
            "calibration_unreadable",
        ) from error
    except _MALFORMED as error:
        raise _damaged(folder, f"{name} cannot be understood ({error})") from error


def read_calibration(folder: str | PathLike[str]) -> Calibration:
    """Open a calibration after checking its version, its checksums and its stored answers."""
    folder = Path(folder)
    with _refusing(folder, _MANIFEST):
        if not (folder / _MANIFEST).is_file():
            cause = f"it has no {_MANIFEST}" if folder.exists() else "it does not exist"
            raise AssaydError(
                f"{folder} is not a calibration: {cause}. Name a folder that `assayd train` wrote.",
                "calibration_missing",
            )
        content = _existing(folder, _MANIFEST, MAX_MANIFEST_BYTES).read_bytes()
        return _open(folder, msgspec.json.decode(content, type=dict[str, Any]))


def _open(folder: Path, manifest: dict[str, Any]) -> Calibration:
    if manifest["format_version"] > FORMAT_VERSION:
        raise AssaydError(
            f"The calibration {folder} has format version {manifest['format_version']}, which is newer than "
            f"this assayd reads ({FORMAT_VERSION}). Upgrade assayd.",
            "calibration_newer",
        )
    if manifest["format_version"] != FORMAT_VERSION:
        raise _damaged(folder, f"there is no format version {manifest['format_version']}")
    if identify(manifest["definition"]) != manifest["id"]:
        raise _damaged(folder, f"{_MANIFEST} does not match its id")
    paths = {name: _verify(folder, name, checksum) for name, checksum in manifest["checksums"].items()}
    with _refusing(folder, "arrays.npz"):
        arrays = _read_arrays(paths["arrays.npz"])
    files = {name: path.read_bytes() for name, path in paths.items() if path.suffix == ".onnx"}
    # The id covers arrays and networks through their names, which are hashes of their content.
    _, named_arrays, named_files = encode([*arrays.values(), *files.values()])
    if [*named_arrays, *named_files] != [*arrays, *files]:
        raise _damaged(folder, "an array or a network does not match its id")
    home, rows_checksum = folder.resolve(), manifest["checksums"]["rows.npz"]

    def read_rows() -> Rows:
        with _refusing(home, "rows.npz"):
            row_arrays = _read_arrays(_verify(home, "rows.npz", rows_checksum))
            return decode(json.loads(row_arrays["index"].tobytes()), Rows, row_arrays, {})

    definition = decode(manifest["definition"], Definition, arrays, files)
    calibration = Calibration(
        definition, read_rows, manifest["metrics"], manifest["provenance"], manifest["id"]
    )
    check = decode(manifest["self_check"], _SelfCheck, arrays, files)
    # Another processor rounds differently, in float32 above all; a real fault is far larger.
    tolerance = np.array(
        [0.01 * own.half_width + 1e-5 * (own.highest - own.lowest) for own in definition.targets]
    )
    if not np.allclose(_answers(calibration, check.spectra), check.answers, 0, tolerance, equal_nan=True):
        raise _damaged(folder, f"the check spectra no longer give the answers in {_MANIFEST}")
    return calibration
