"""What the words in headers mean."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

_ID_NAMES = ["sample", "id", "sampleid", "samplename", "sampleno", "samplenr", "samplenumber", "samplecode"]
_ID_NAMES += ["samples", "name", "file", "filename", "spectrum", "probe", "muestra", "\u00e9chantillon"]
_TIME_NAMES = ["measuredat", "sampledat", "timestamp", "datetime", "sampletime", "sampled", "date", "time"]
_TIME_NAMES += ["sampledate", "datum"]
_AXIS = re.compile(
    r"\W*(wave(?!form)|wl\b|w$|wn\b|lambda|\u03bb|raman ?shift|nm\b|nanomet|cm-1|1/cm|x$|x[ _-]?axis|axis"
    r"|wellen|longueur|longitud)"
)
_KINDS = {
    "absorbance": r"absorbance|absorbanz|absorption|extin[ck]tion|\babs\b|^a$|^au$|^od$"
    r"|log\w* ?\(? ?1 ?/ ?[rt]|- ?log\w* ?\(? ?[rt](\b|efl|rans)",
    "kubelka_munk": r"kubelka|^k-?m$|f\(r\)",
    "transmittance": r"transmi(ttance|ssion)|^% ?t$|^t ?\(?%\)?$|^t$|^%tr\b",
    "reflectance": r"refle[ck]t(ance|ion|\.)|^% ?r$|^r ?\(?%\)?$",
    "irradiance": r"irradiance",
    "intensity": r"intensity|dark subtracted",
    "counts": r"counts|scope",
}


def tidy(cell: str) -> str:
    """A cell's text without padding, and with its accents in one form."""
    return unicodedata.normalize("NFC", cell.replace("\0", "").strip())


def key(header: str) -> str:
    """A header as it is compared: without letter case, spaces or joining marks."""
    return re.sub(r"[\s_\-./:#]", "", unicodedata.normalize("NFKC", header).casefold())


def without_unit(header: str) -> str:
    """ "Fat" for "Fat (%)", "Fat [g/L]" or "Fat %"."""
    return re.split(r"[(\[%]", header, maxsplit=1)[0].strip()


def id_index(headers: Sequence[str]) -> int | None:
    """The column that names the rows."""
    return _first(headers, _ID_NAMES)


def time_indices(headers: Sequence[str]) -> list[int]:
    """The column that says when, or a column of dates and one of times."""
    at = _first(headers, _TIME_NAMES)
    if at is None:
        return []
    clock = _first(headers, ["time", "zeit", "uhrzeit"]) if "dat" in key(headers[at]) else None
    return [at] if clock is None or "time" in key(headers[at]) else [at, clock]


def _first(headers: Sequence[str], names: Iterable[str]) -> int | None:
    keys = [key(without_unit(header)) for header in headers]
    return next((keys.index(name) for name in names if name in keys), None)


def names_axis(label: str) -> bool:
    """Whether a label is that of an axis."""
    return bool(_AXIS.match(_folded(label)))


def unit_in(label: str) -> str | None:
    """The axis unit that a label states. The readers turn "um" into "nm"."""
    text = _folded(label)
    if re.match(r"\W*pixel", text):
        return "pixel"  # so that it is never taken for wavelengths
    if re.search(r"raman|shift", text):
        return "raman_cm-1"
    if re.search(r"cm ?\^?\(?-1|1 ?/ ?cm|wave ?n(umber|r)|wellenzahl", text):
        return "cm-1"
    if re.search(r"(?<![a-z])nm\b|nanomet", text):
        return "nm"
    return "um" if re.search(r"(?<![a-z])[u\u03bc]m\b|micro(met|n)", text) else None


def kind_in(label: str) -> str | None:
    """The kind of values that a label states."""
    text = _folded(label)
    kind = next((kind for kind, pattern in _KINDS.items() if re.search(pattern, text)), None)
    percent = kind in ("transmittance", "reflectance") and ("%" in text or "percent" in text)
    return f"{kind}_percent" if percent else kind


def _folded(label: str) -> str:
    return unicodedata.normalize("NFKC", label[:200]).casefold().replace("\u2212", "-").strip()
