"""Live values on a read-only Modbus TCP server."""

from collections.abc import Mapping
from pathlib import Path

from msgspec import field

from assayd.service.config import Config, OutputSettings, Part
from assayd.service.daemon import Daemon
from assayd.service.outputs.modbus import registers
from assayd.service.outputs.modbus.blocks import Block, Blocks
from assayd.service.outputs.network import Host, Port, address
from assayd.service.ports import listening_socket

PORT_SETTING = "the modbus output's host or port"


class Settings(OutputSettings, frozen=True, tag="modbus"):
    """An `[[output]]` of type "modbus". `blocks` fixes streams' and targets' places in the config."""

    host: Host = "127.0.0.1"
    port: Port = 5020
    word_order: registers.WordOrder = "high-first"
    blocks: dict[str, Block] = field(default_factory=dict)

    def check(self, config: Config, targets: Mapping[str, Mapping[str, str]], running: bool) -> list[str]:
        if not running:
            listening_socket(self.host, self.port, PORT_SETTING).close()
        blocks = Blocks(_memory(config), _fixed(config)).placing(targets)
        return [
            f"{address(self.host, self.port)}, any unit id, functions 3 and 4, addresses from 0, "
            f"words {self.word_order}",
            *registers.describe(blocks, targets),
            "To keep these addresses without the state folder, put this in the output's table:",
            *(block.as_toml(name) for name, block in blocks.items()),
        ]

    def open(self, daemon: Daemon, label: str) -> Part:
        from assayd.service.outputs.modbus.server import Server

        return Server(self, daemon, label, Blocks(_memory(daemon.config), _fixed(daemon.config)))


def _memory(config: Config) -> Path:
    return config.state / "modbus.json"


def _fixed(config: Config) -> dict[str, Block]:
    """All Modbus outputs serve one map, so that removing one of them changes nothing for another."""
    outputs = [output for output in config.outputs if isinstance(output, Settings)]
    return {name: block for output in outputs for name, block in output.blocks.items()}
