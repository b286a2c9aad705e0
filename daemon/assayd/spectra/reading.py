"""What a reader takes and gives, and the rules that all readers share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct

from assayd.errors import AssaydError
from assayd.spectra.spectrum import Spectrum

MAX_FILE_BYTES = 2**30
MAX_POINTS = 1_000_000
MAX_SPECTRA = 1_000_000
MAX_VALUES = 100_000_000


class ReadOptions(Struct, frozen=True, omit_defaults=True):
    """What settles an ambiguous file. Columns and blocks go by name, or by number from 1."""

    column: str | int | None = None
    block: str | int | None = None
    axis_unit: Literal["nm", "cm-1", "raman_cm-1"] | None = None
    kind: str | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    decimal: Literal[".", ","] | None = None
    sheet: str | int | None = None


DEFAULTS = ReadOptions()


class Unreadable(Struct, frozen=True):
    """One broken row of an otherwise sound table."""

    id: str
    code: str
    message: str


class Reading(Struct, frozen=True):
    """A file's spectra. `whole`: it is evidently complete. `table`: rows may be appended later.

    `references` holds the lab values that an instrument's file carries: by name, a cell for each entry.
    """

    format: str
    entries: list[Spectrum | Unreadable]
    whole: bool = True
    table: bool = False
    references: dict[str, list[str]] = {}

    @property
    def spectra(self) -> list[Spectrum]:
        """The entries that could be read."""
        return [entry for entry in self.entries if isinstance(entry, Spectrum)]


def load(path: Path) -> bytes:
    """A file's bytes, if there are not too many."""
    try:
        size = path.stat().st_size
        if size <= MAX_FILE_BYTES:
            with path.open("rb") as file:
                data = file.read(size + 1 if size else MAX_FILE_BYTES + 1)  # a pipe has no size
            if len(data) <= MAX_FILE_BYTES:
                return data
    except OSError as error:
        raise AssaydError(f"{path} cannot be opened: {error.strerror}.", "unreadable") from None
    raise too_large(str(path), f"more than {MAX_FILE_BYTES:,} bytes")


def too_large(name: str, what: str) -> AssaydError:
    """The error for a file past a limit."""
    return AssaydError(f"{name} is too large: it has {what}. Split it into smaller files.", "too_large")


def incomplete(name: str, sign: str) -> AssaydError:
    """The error for a file that was cut short, or is still being written."""
    return AssaydError(
        f"{name} is incomplete: {sign}. Let the writer finish, or copy it again.", "unreadable"
    )


def require_within_limits(name: str, spectra: int, points: int) -> None:
    """Refuse sizes that no instrument writes, before anything of that size is allocated."""
    for count, limit, what in (
        (points, MAX_POINTS, "points in a spectrum"),
        (spectra, MAX_SPECTRA, "spectra"),
        (spectra * points, MAX_VALUES, "values"),
    ):
        if count > limit:
            raise too_large(name, f"{count:,} {what}, and the limit is {limit:,}")


def listed(names: Sequence[str]) -> str:
    """Choices as a message shows them, with their numbers."""
    shown = (f'{at} "{each[:40]}"' if each else str(at) for at, each in enumerate(names[:20], 1))
    return ", ".join(shown) + (", ..." if len(names) > 20 else "")


def pick(names: Sequence[str], wanted: str | int, what: str, name: str) -> int:
    """The index of the column, block or sheet that an option asks for, by name or by number from 1."""
    word, folded = str(wanted).strip().casefold(), [each.strip().casefold() for each in names]
    if isinstance(wanted, str) and word in folded:
        return folded.index(word)
    if word.isdecimal():
        found = [at for at in range(len(names)) if str(at + 1) == word]
    else:
        found = [at for at, each in enumerate(folded) if each.startswith(word)]
    if len(found) != 1:
        raise AssaydError(
            f'{name} has no single {what} "{wanted}". Choose from: {listed(names)}.', "unreadable"
        )
    return found[0]


def ambiguous(name: str, what: str, names: Sequence[str]) -> AssaydError:
    """The error for a file in which several columns, blocks or sheets could be the one that is meant."""
    return AssaydError(
        f"{name} is ambiguous: more than one {what} could be meant ({listed(names)}). "
        f"Name one with --{what}, or with `{what}` in the source's config.",
        "unreadable",
    )
