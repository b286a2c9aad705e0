"""Recipes and configs: TOML as people save it, checked into typed values."""

import difflib
import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from assayd.errors import AssaydError

T = TypeVar("T")

MAX_TOML_BYTES = 2**20
_HINTS = {
    "^```": "Remove the code fence (```), which is not part of the file.",
    "[\u2018\u2019\u201c\u201d\u201e]": 'Replace the curly quotes with straight ones (").',
    r'"[^"]*\\': "Write a Windows path in single quotes, as 'C:\\data', or with forward slashes.",
    r"=\s*[-+]?\d+,\d": "Write numbers with a decimal point, as 0.5.",
    r"=\s*(True|False|TRUE|FALSE)\b": "Write true and false in lower case.",
    r"=\s*(?!true|false)[A-Za-z]": 'Put text in quotes, as name = "value".',
    "[\u00a0\u200b\u3000]": "The line holds an invisible special space: type it again.",
}
_PLAIN_TYPES = {
    "int": "a whole number",
    "float": "a number",
    "str": "text in quotes",
    "bool": "true or false",
    "array": "a list in [ ]",
    "object": "a table",
    "null": "nothing",
}


def folded(word: str) -> str:
    """A key or a name without what people vary in typing it: letter case, spaces, - and _."""
    return re.sub(r"[\s_-]", "", word).casefold()


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or else lists them."""
    by_folded = {name.casefold(): name for name in known}
    containing = [name for name in by_folded if word.casefold() in re.split(r"[\s_-]", name)]
    if nearest := containing[:3] or difflib.get_close_matches(word.casefold(), by_folded, n=1):
        offers = " or ".join(f'"{by_folded[name]}"' for name in nearest)
        return f"Did you mean {offers}?"
    names = list(by_folded.values())
    return f"Choose from: {', '.join(names[:30])}{', ...' if len(names) > 30 else '.'}" if names else ""


def read_toml(path: Path) -> dict[str, Any]:
    """Parse a TOML file in any encoding; a syntax error comes with its line and a likely remedy."""
    from assayd.spectra.encoding import decode

    try:
        with path.open("rb") as file:
            data = file.read(MAX_TOML_BYTES + 1)
    except OSError as error:
        raise AssaydError(f"{path} cannot be opened: {error.strerror}.") from None
    if len(data) > MAX_TOML_BYTES:
        raise AssaydError(f"{path} is larger than 1 MB, so it is not a recipe or a config.")
    text = decode(data, str(path))
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise AssaydError(f"{path} is not valid TOML: it is nested too deeply.") from None
    except ValueError as error:
        number = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(number[1]) - 1 if number else -1].strip()[:200]
        hint = next((hint for pattern, hint in _HINTS.items() if re.search(pattern, line)), "")
        raise AssaydError(f"{path} is not valid TOML: {error}.\n  {line}\n{hint}".rstrip()) from None


def convert(raw: object, type: type[T], source: str, base: Path | None = None) -> T:
    """Check parsed TOML against a type; relative paths start at `base`. Errors begin with `source`."""

    def to_path(wanted: Any, value: object) -> Path:
        if not issubclass(wanted, Path):  # such as the array that a step learns
            raise TypeError("this cannot be set by hand. Remove it")
        if not isinstance(value, str | Path):
            raise TypeError("expected a path in quotes")
        # In double quotes TOML reads the \t and \n of C:\temp\new as control characters.
        if re.search(r"[\x00-\x1f]", str(value)):
            raise ValueError("write a Windows path in single quotes, as 'C:\\data', or with forward slashes")
        return (base or Path()) / Path(value).expanduser()

    try:
        return msgspec.convert(_spelled(raw, inspect.type_info(type), "$"), type, dec_hook=to_path)
    except msgspec.ValidationError as error:
        raise AssaydError(f"{source}: {_in_plain_words(str(error))}") from None


def _known(word: str, known: Iterable[str], what: str, place: str) -> str:
    """The known word that differs from `word` in letter case and separators at most."""
    names = list(known)
    for name in sorted(names, key=lambda name: name != word):
        if folded(name) == folded(word):
            return name
    raise msgspec.ValidationError(f'unknown {what} "{word}". {suggest(word, names)} - at `{place}`')


def _spelled(raw: object, wanted: inspect.Type, place: str) -> object:
    """A copy with keys and choices spelled as the type has them; msgspec reports all other faults."""
    options = _alternatives(wanted)
    if isinstance(raw, str) and not any(
        isinstance(each, inspect.StrType | inspect.CustomType) for each in options
    ):
        literals = [
            value for each in options if isinstance(each, inspect.LiteralType) for value in each.values
        ]
        if choices := [value for value in literals if isinstance(value, str)]:
            return _known(raw, choices, "choice", place)
    for option in options:
        if isinstance(raw, list | tuple) and isinstance(option, inspect.CollectionType):
            return [_spelled(item, option.item_type, f"{place}[{index}]") for index, item in enumerate(raw)]
        if isinstance(raw, dict) and isinstance(option, inspect.DictType):
            return {key: _spelled(item, option.value_type, f"{place}.{key}") for key, item in raw.items()}
    records = [each for each in options if isinstance(each, inspect.StructType | inspect.DataclassType)]
    return _spelled_record(raw, records, place) if records and isinstance(raw, dict) else raw


def _alternatives(wanted: inspect.Type) -> list[inspect.Type]:
    if isinstance(wanted, inspect.Metadata):
        return _alternatives(wanted.type)
    if isinstance(wanted, inspect.UnionType):
        return [option for member in wanted.types for option in _alternatives(member)]
    return [wanted]


def _spelled_record(
    raw: dict[str, object], records: list[inspect.StructType | inspect.DataclassType], place: str
) -> dict[str, object]:
    record, spelled, rest = records[0], dict[str, object](), dict(raw)
    if isinstance(record, inspect.StructType) and (field := record.tag_field):
        tags = {str(each.tag): each for each in records if isinstance(each, inspect.StructType)}
        given = next((key for key in raw if key.casefold() == field), None)
        if given is not None:
            spelled[field] = tag = _known(str(rest.pop(given)), tags, field, place)
            record = tags[tag]
        elif len(tags) > 1:
            raise msgspec.ValidationError(
                f'"{field}" is missing. Choose from: {", ".join(tags)}. - at `{place}`'
            )
    fields = {field.encode_name: field.type for field in record.fields}
    for key, value in rest.items():
        name = _known(key, fields, "key", place)
        if name in spelled:
            raise msgspec.ValidationError(f'"{name}" is given twice - at `{place}`')
        spelled[name] = _spelled(value, fields[name], f"{place}.{name}")
    return spelled


def _in_plain_words(message: str) -> str:
    """Turn "Expected `int`, got `str` - at `$.steps[0].window`" into a user's words, counting from 1."""
    fault, _, place = message.partition(" - at `$")
    place = re.sub(r"\[(\d+)\]", lambda index: f" {int(index[1]) + 1}", place.strip("`.")).replace(".", ", ")
    fault = re.sub(r"Object missing required field `(.*)`", r'"\1" is missing', fault)

    def plain(types: re.Match[str]) -> str:
        names = [name for name in types[2].split(" | ") if name != "null"] or ["null"]
        return f"{types[1].lower()} {' or '.join(_PLAIN_TYPES.get(name, name) for name in names)}"

    fault = re.sub(r"(Expected|got) `([\w |]+)`", plain, fault).strip()
    return f"{f'in {place}: ' if place else ''}{fault}{'' if fault.endswith(('.', '?')) else '.'}"
