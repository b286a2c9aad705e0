"""The server. Nothing is stored in registers: each request is answered from the streams as they are then."""

import time

from pymodbus.constants import ExcCodes
from pymodbus.pdu import ModbusPdu, PDUexception
from pymodbus.server import ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

from assayd.errors import AssaydError
from assayd.service.daemon import Daemon
from assayd.service.loop import LoopThread
from assayd.service.messages import Status
from assayd.service.outputs.modbus import PORT_SETTING, Settings
from assayd.service.outputs.modbus.blocks import Blocks
from assayd.service.outputs.modbus.registers import BLOCK, encode_block, encode_start
from assayd.service.ports import listening_socket

_READS = (3, 4)
# A controller that lost power leaves its connection open, and the server takes only a hundred.
_SILENCE_SECONDS = 900.0


class Server:
    """Answers reads of holding and input registers alike, and nothing else."""

    def __init__(self, settings: Settings, daemon: Daemon, label: str, places: Blocks) -> None:
        self._settings, self._daemon, self._key, self._places = settings, daemon, f"output {label}", places
        self._blocks = places.place({name: stream.targets for name, stream in daemon.streams.items()})
        self._names = {block.number: name for name, block in self._blocks.items()}
        self._began, self._heartbeat = time.monotonic(), 0
        self._thread = LoopThread(label)
        daemon.on_status.append(self._beat)

    def start(self) -> None:
        """Begin answering."""
        listening_socket(self._settings.host, self._settings.port, PORT_SETTING).close()  # for its error
        self._server = self._thread.start(self._listen())

    def stop(self) -> None:
        """Close all connections."""
        self._thread.stop(self._server.shutdown())

    def _beat(self, _status: Status) -> None:
        """The daemon's own watch drives the heartbeat, so it stands still when the daemon does."""
        self._heartbeat = int(time.monotonic() - self._began)

    async def _listen(self) -> ModbusTcpServer:
        everything = SimData(0, count=(max(self._names) + 1) * BLOCK, datatype=DataType.REGISTERS)
        server = ModbusTcpServer(
            SimDevice(0, [everything], action=self._fill),
            address=(self._settings.host, self._settings.port),
            trace_pdu=_reads_only,
            max_silence=_SILENCE_SECONDS,
        )
        await server.serve_forever(background=True)
        return server

    async def _fill(
        self, _function: int, _first: int, address: int, count: int, registers: list[int], _written: object
    ) -> None:
        for number in range(address // BLOCK, (address + count - 1) // BLOCK + 1):
            words = self._words(number)
            registers[number * BLOCK : number * BLOCK + len(words)] = words

    def _words(self, number: int) -> list[int]:
        if number == 0:
            return encode_start(self._heartbeat, self._settings.word_order)
        if (name := self._names.get(number)) is None:
            return []
        stream = self._daemon.streams.get(name)
        status = stream.status() if stream else None
        if status and status.values.keys() - self._blocks[name].targets:
            self._place()
        return encode_block(self._blocks[name], status, self._heartbeat, self._settings.word_order)

    def _place(self) -> None:
        """Give slots to the targets that a newly activated calibration has brought."""
        try:
            streams = self._daemon.streams
            self._blocks = self._places.place({name: each.targets for name, each in streams.items()})
        except AssaydError as error:
            self._daemon.conditions.set(self._key, "maintenance_required", "output", str(error))
        else:
            self._daemon.conditions.clear(self._key)


def _reads_only(sending: bool, pdu: ModbusPdu) -> ModbusPdu:
    """Put its refusal in the place of any other request; pymodbus then sends that back."""
    if sending or pdu.function_code in _READS:
        return pdu
    return PDUexception(
        pdu.dev_id, pdu.function_code, ExcCodes.ILLEGAL_FUNCTION, transaction_id=pdu.transaction_id
    )
