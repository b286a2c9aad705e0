"""What a reader takes and gives."""

from typing import Literal

from msgspec import Struct

from assayd.spectra.spectrum import Spectrum

MAX_FILE_BYTES = 512 * 2**20
MAX_POINTS = 1_000_000
MAX_SPECTRA = 1_000_000
MAX_VALUES = 50_000_000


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
    """A file's spectra. `whole`: it is evidently complete. `table`: rows may be appended later."""

    format: str
    entries: list[Spectrum | Unreadable]
    whole: bool = True
    table: bool = False

    @property
    def spectra(self) -> list[Spectrum]:
        """The entries that could be read."""
        return [entry for entry in self.entries if isinstance(entry, Spectrum)]
