"""What the lines around the numbers of a text export say, in each vendor's words."""

import re
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import NamedTuple

from assayd.spectra import labels
from assayd.spectra.dates import time_if_clear
from assayd.spectra.grid import Row


class Vendor(NamedTuple):
    """`mark` finds its exports. `counted`: a file with fewer points than it announces is surely cut."""

    format: str
    mark: str
    unit: str | None = None
    date_order: str | None = None
    counted: bool = False


_VENDORS = [
    Vendor("ocean", r"^OOIBase32", "nm", "mdy", counted=True),
    Vendor("ocean", r"^(SpectraSuite|Jaz) .*File", "nm", counted=True),
    Vendor("ocean", r"^>>>>>", "nm"),
    Vendor("avantes", r"^Data measured with spectrometer", "nm"),
    Vendor("jasco", r"^ORIGIN\W+JASCO", date_order="ymd", counted=True),
    Vendor("bwtek", r"^File Version\W+BW", "nm"),
    Vendor("nirscan", r"^\W*Scan Config", "nm", "dmy"),
    Vendor("perkinelmer-text", r"^PE .*ASCII"),
    Vendor("cary", r"^Wave\w+ \(\S+\)\t(Abs|%T|%R|F\(R\)|Log\(1/R\))\t"),
    Vendor("shimadzu", r"^Wavelength nm\."),
]
_PLAIN = Vendor("text", "")
_SETTING = re.compile(r"[#\s]*([^\t:=]{1,60}?)\s*[\t:=][\s:=]*(.*)")
_COUNTS = ["npoints", "nrofdatapoints", "numberofmeasurementpoints", "numberofpixelsinfile"]
_COUNTS += ["numberofpixelsinspectrum", "numberofpixelsinprocessedspectrum"]
_IDS = ["sampleid", "samplename", "sample"]
_TIMES = ["measuredat", "collectiontime", "hostdatetime", "datadatetime", "datetime", "timestamp", "date"]


class Preamble:
    """The settings above and below a block of numbers."""

    def __init__(self, above: Sequence[Row], below: Sequence[Row]) -> None:
        lines = ["\t".join(cells[:20]).strip(" \0")[:300] for _, cells in above]
        text = "\n".join(lines)
        self.vendor = next((each for each in _VENDORS if re.search(each.mark, text, re.MULTILINE)), _PLAIN)
        self._lines = lines
        self.ended = any(re.fullmatch(r">+End .*<<<<<|##END=.*", " ".join(cells)) for _, cells in below[-1:])
        self._settings: dict[str, list[str]] = {}
        for line in lines + ["\t".join(cells[:20])[:300] for _, cells in below[:2000]]:
            if found := _SETTING.fullmatch(line):
                self._settings.setdefault(labels.key(found[1]), []).append(found[2].split("\t\t")[0].strip())

    def setting(self, *names: str) -> str:
        """The value of the first of some settings that is there."""
        return next((self._settings[name][0] for name in names if name in self._settings), "")

    @property
    def points(self) -> int:
        """The number of points announced, or 0."""
        found = re.match(r"[0-9]{1,9}", self.setting(*_COUNTS))
        return int(found[0]) if found else 0

    @property
    def id(self) -> str:
        """The sample's name, or ""."""
        name = self.setting("title") if self.vendor.format == "jasco" else self.setting(*_IDS)
        return "" if "\t" in name or labels.kind_in(name) else labels.tidy(name)

    @property
    def unit(self) -> str | None:
        """The axis unit, where the column's own name does not give it."""
        if stated := self.setting("xunits", "xaxismode", "xaxisunit", "xunit"):
            if labels.unit_in(stated) == "cm-1" and "raman" in self.setting("datatype").lower():
                return "raman_cm-1"
            return labels.unit_in(stated) or (self.vendor.unit if "wavelength" in stated.lower() else None)
        return self._perkinelmer_label(1, labels.unit_in) or self.vendor.unit

    def kind(self, named: str | None, file_name: str) -> str | None:
        """The kind of values, given the one that their column's name states."""
        if named:
            percent = self.vendor.format == "avantes" and named in ("transmittance", "reflectance")
            return f"{named}_percent" if percent else named
        if self.vendor.format == "ocean":
            # These files say it only in the extension, or in the name of the node that was saved.
            # The software's word comes after any that the user put in the name.
            node = re.search(
                r"^Data from .*(absorbance|transmission|reflection)", self._lines[0], re.IGNORECASE
            )
            extension = file_name.rpartition(".")[2]
            kind = labels.kind_in(node[1] if node else extension if len(extension) > 3 else "")
            return f"{kind}_percent" if kind in ("transmittance", "reflectance") else kind
        return labels.kind_in(self.setting("yunits", "yunit")) or self._perkinelmer_label(2, labels.kind_in)

    def _perkinelmer_label(self, offset: int, meaning: Callable[[str], str | None]) -> str | None:
        marks = [at for at, line in enumerate(self._lines[:-2]) if line == "#GR"]
        return meaning(self._lines[marks[0] + offset]) if marks else None

    def times(self, order: str | None) -> list[datetime | None]:
        """The times of measurement, in the order in which they are stated."""
        stated = next((self._settings[name] for name in _TIMES if name in self._settings), [])
        clock, order = self.setting("time"), order or self.vendor.date_order
        return [time_if_clear(each if ":" in each else f"{each} {clock}", order) for each in stated]
