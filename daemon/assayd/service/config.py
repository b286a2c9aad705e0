"""The daemon's config. Each source and output keeps its own settings, in its own module."""

from __future__ import annotations

import ipaddress
import os
import re
import unicodedata
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Protocol

from msgspec import Meta, Struct, field, structs

from assayd.errors import AssaydError
from assayd.service.lab.settings import LabSettings
from assayd.service.outputs import OUTPUTS
from assayd.service.sources import SOURCES
from assayd.settings import convert, read_toml, suggest

if TYPE_CHECKING:
    from assayd.service.daemon import Daemon
    from assayd.service.stream import Stream

Seconds = Annotated[float, Meta(gt=0, le=1e9)]
Megabytes = Annotated[float, Meta(gt=0, le=1e9)]
MAX_STREAMS = 256
# A name becomes part of topics, file names and node ids.
_NAME = re.compile(r"\w([\w. -]{0,62}\w)?")
_MAX_NAME_BYTES = 200


class Part(Protocol):
    """A running source, output or server. `start` raises AssaydError if it cannot work at all."""

    def start(self) -> None: ...

    def stop(self) -> object: ...


class SourceSettings(Struct, frozen=True, tag_field="type"):
    """The base of each source module's `Settings`."""

    def check(self, running: bool) -> str:
        """Raise AssaydError if the source cannot work; else describe it. A running daemon holds its ports."""
        raise NotImplementedError

    def open(self, daemon: Daemon, stream: Stream) -> Part:
        """The source, not yet started."""
        raise NotImplementedError

    def watches(self, folder: Path) -> bool:
        """Whether the files in a folder would be taken for spectra."""
        return False


class OutputSettings(Struct, frozen=True, tag_field="type"):
    """The base of each output module's `Settings`. A `label` is "csv" for the first, then "csv-2"."""

    def check(self, config: Config, targets: Mapping[str, Mapping[str, str]], running: bool) -> list[str]:
        """Raise AssaydError if the output cannot work; else give lines, such as its tag map.

        `targets` has each stream's targets with their units.
        """
        raise NotImplementedError

    def open(self, daemon: Daemon, label: str) -> Part:
        """The output, not yet started."""
        raise NotImplementedError

    def written(self) -> Path | None:
        """The folder that the output writes to, if any."""
        return None


class TargetSettings(Struct, frozen=True):
    """One target's alarm limits and filter."""

    high: float | None = None
    low: float | None = None
    delay: Annotated[float, Meta(ge=0)] = 0.0
    deadband: Annotated[float, Meta(ge=0)] = 0.0
    filter: Literal["mean", "median"] | None = None
    window: Annotated[int, Meta(ge=1, le=1000)] = 5

    def __post_init__(self) -> None:
        if self.high is not None and self.low is not None and not self.low < self.high:
            raise AssaydError(f"low ({self.low:g}) must be under high ({self.high:g})")


class StreamSettings(Struct, frozen=True):
    """One `[[stream]]`."""

    name: str
    source: Any = None  # a SourceSettings once `read_config` has looked up its type
    calibration: Path | None = None
    grades: dict[str, Path] = {}
    grade: str | None = None
    timeout: Seconds = 300.0
    targets: dict[str, TargetSettings] = {}
    adapt: Literal["off", "propose", "auto"] = "propose"
    lab: LabSettings = field(default_factory=LabSettings)

    def __post_init__(self) -> None:
        letters = "".join(each for each in self.name if not unicodedata.category(each).startswith("M"))
        if not _NAME.fullmatch(letters) or len(self.name.encode()) > _MAX_NAME_BYTES:
            raise AssaydError(
                f"the name {self.name!r} must be up to 64 letters and digits, with - _ . or spaces between"
            )
        if "" in self.grades:
            raise AssaydError("a grade needs a name")
        if self.grade is not None and self.grade not in self.grades:
            raise AssaydError(f'"{self.grade}" is not in grades. {suggest(self.grade, self.grades)}')

    @property
    def folders(self) -> dict[str, Path]:
        """The calibration of each grade. That of `calibration` has the empty name."""
        return ({"": self.calibration} if self.calibration else {}) | self.grades


class HttpSettings(Struct, frozen=True):
    """The `[http]` table."""

    listen: str = "127.0.0.1:0"

    def __post_init__(self) -> None:
        split_address(self.listen)


class StorageSettings(Struct, frozen=True):
    """The `[storage]` table: the journal's disk budgets."""

    spectra_mb: Megabytes = 2000.0
    results_mb: Megabytes = 10000.0


class Config(Struct, frozen=True):
    """A whole config file."""

    state: Path
    streams: list[StreamSettings] = field(name="stream", default_factory=list)
    outputs: list[Any] = field(name="output", default_factory=list)  # each becomes an OutputSettings
    http: HttpSettings = field(default_factory=HttpSettings)
    storage: StorageSettings = field(default_factory=StorageSettings)

    def labelled_outputs(self) -> dict[str, OutputSettings]:
        """The outputs by label, under which a durable one keeps its place in the journal."""
        kinds = [output.__struct_config__.tag for output in self.outputs]
        repeats = [kinds[:index].count(kind) for index, kind in enumerate(kinds)]
        return {
            f"{kind}-{earlier + 1}" if earlier else kind: output
            for kind, earlier, output in zip(kinds, repeats, self.outputs, strict=True)
        }


def split_address(address: str) -> tuple[str, int]:
    """The host and port of "127.0.0.1:8750" or "[::1]:8750"."""
    host, _, port = address.strip().rpartition(":")
    if not host or "/" in host or not port.isdecimal() or int(port) > 65535:
        raise AssaydError(f'"{address}" is not a host and a port, such as "127.0.0.1:8750"')
    return host.strip("[]"), int(port)


def is_loopback(host: str) -> bool:
    """Whether a host can be reached from this machine alone."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def require_writable(folder: Path, what: str) -> None:
    """Raise unless a folder can be written to, or can be made."""
    nearest = next(each for each in (folder, *folder.parents) if each.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise AssaydError(f"{what} cannot be kept in {folder}: {nearest} is not a writable folder.")


def chosen_stream(name: str | None, names: Sequence[str]) -> str:
    """A stream's name as a user gave it, which may be left out where there is only one."""
    if name is None and len(names) == 1:
        return names[0]
    if name is None or name not in names:
        fault = "Name a stream." if name is None else f'There is no stream "{name}".'
        raise AssaydError(f"{fault} {suggest(name or '', names)}", "unknown_stream")
    return name


def read_config(path: Path) -> Config:
    """Read and check a config file."""
    base = path.absolute().parent
    raw = read_toml(path)
    if not any(key.casefold() == "state" for key in raw):
        raw["state"] = "state"
    config = convert(raw, Config, str(path), base)
    if not 0 < len(config.streams) <= MAX_STREAMS:
        raise AssaydError(
            f"{path} needs 1 to {MAX_STREAMS} [[stream]] tables. `assayd init` writes an example."
        )
    names = [stream.name.casefold() for stream in config.streams]
    streams = []
    for stream in config.streams:
        place = f'{path}: stream "{stream.name}"'
        if names.count(stream.name.casefold()) > 1:
            raise AssaydError(f"{place} is there twice. Give each stream its own name.")
        if stream.source is not None:
            stream = structs.replace(stream, source=_typed(stream.source, SOURCES, f"{place}, source", base))
        streams.append(stream)
    outputs = [
        _typed(output, OUTPUTS, f"{path}: output {number}", base)
        for number, output in enumerate(config.outputs, 1)
    ]
    config = structs.replace(config, streams=streams, outputs=outputs)
    _refuse_reading_own_files(config, path)
    return config


def _typed(raw: object, modules: Mapping[str, str], place: str, base: Path) -> Any:
    """A source's or output's settings, importing only the module of its type."""
    table = raw if isinstance(raw, dict) else {}
    kind = next(
        (str(value).strip().casefold() for key, value in table.items() if key.casefold() == "type"), ""
    )
    if kind not in modules:
        fault = f'unknown type "{kind}"' if kind else 'this must be a table with a "type"'
        raise AssaydError(f"{place}: {fault}. {suggest(kind, modules)}")
    return convert(raw, import_module(modules[kind]).Settings, place, base)


def _refuse_reading_own_files(config: Config, path: Path) -> None:
    own = [config.state, *(output.written() for output in config.outputs)]
    own += [folder for each in config.streams for folder in (each.lab.folder, *each.folders.values())]
    for stream in config.streams:
        for folder in dict.fromkeys(filter(None, own)):
            if stream.source and stream.source.watches(folder):
                raise AssaydError(
                    f'{path}: stream "{stream.name}" would take the files in {folder} for spectra. Move that '
                    "folder out of the watched one, or add it to the source's `exclude`."
                )
