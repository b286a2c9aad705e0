"""Which block of registers a stream has, and which slot in it a target. A place is given once, for good."""

import os
import threading
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from assayd.errors import AssaydError

MAX_BLOCKS = 261
MAX_TARGETS = 30
_saving = threading.Lock()


class Block(Struct, frozen=True):
    """A stream's block, counted from 1, and its targets in the order of their slots."""

    number: Annotated[int, Meta(ge=1, le=MAX_BLOCKS)]
    targets: tuple[str, ...] = ()

    def as_toml(self, stream: str) -> str:
        """The line of a config that fixes this block."""
        name, targets = (msgspec.json.encode(each).decode() for each in (stream, self.targets))
        return f"blocks.{name} = {{ number = {self.number}, targets = {targets} }}"


class Blocks:
    """The places in a file of the state folder, and those that the config fixes, which come first."""

    def __init__(self, path: Path, fixed: Mapping[str, Block]) -> None:
        self._path, self._fixed = path, fixed
        numbers = [block.number for block in fixed.values()]
        for name, block in fixed.items():
            if numbers.count(block.number) > 1:
                raise AssaydError(f'Modbus block {block.number} is given to "{name}" and to another stream.')

    def placing(self, targets: Mapping[str, Iterable[str]]) -> dict[str, Block]:
        """Every place so far, and new ones for those of some streams' targets that have none."""
        blocks = self._stored()
        for name, block in self._fixed.items():
            # Targets that came after the config's list was written keep their slots behind it.
            earlier = blocks[name].targets if name in blocks else ()
            kept = earlier if earlier[: len(block.targets)] == block.targets else block.targets
            for other in [
                other for other in blocks if other != name and blocks[other].number == block.number
            ]:
                if other in targets and other not in self._fixed:
                    raise AssaydError(
                        f'Modbus block {block.number} belongs to stream "{other}", not to "{name}". '
                        "Choose another number, or give both streams one in `blocks`."
                    )
                del blocks[other]
            blocks[name] = Block(block.number, kept)
        for name, own in targets.items():
            taken = {block.number for block in blocks.values()}
            block = blocks.get(name) or Block(min(set(range(1, MAX_BLOCKS + 2)) - taken))
            blocks[name] = block = Block(
                block.number, (*block.targets, *(t for t in own if t not in block.targets))
            )
            if block.number > MAX_BLOCKS or len(block.targets) > MAX_TARGETS:
                raise AssaydError(
                    f'The Modbus map has no room for all of stream "{name}": it holds {MAX_BLOCKS} streams '
                    f"of {MAX_TARGETS} targets, former ones included. Give their places anew in `blocks`.",
                    "output",
                )
        return blocks

    def place(self, targets: Mapping[str, Iterable[str]]) -> dict[str, Block]:
        """As `placing`, with the places on disk before anyone is told of them."""
        with _saving:
            blocks = self.placing(targets)
            if blocks != self._stored():
                draft = self._path.with_suffix(".new")
                try:
                    with draft.open("wb") as file:
                        file.write(msgspec.json.format(msgspec.json.encode(blocks)))
                        file.flush()
                        os.fsync(file.fileno())
                    draft.replace(self._path)
                except OSError as error:
                    raise AssaydError(
                        f"{self._path} cannot be written: {error.strerror}.", "output"
                    ) from None
        return blocks

    def _stored(self) -> dict[str, Block]:
        try:
            return msgspec.json.decode(self._path.read_bytes(), type=dict[str, Block])
        except FileNotFoundError:
            return {}
        except (OSError, ValueError) as error:
            raise AssaydError(
                f"The Modbus addresses in {self._path} cannot be read ({error}). Put a backup in its place, "
                "or delete it and compare the map of `assayd check` with the controller's.",
                "output",
            ) from None
