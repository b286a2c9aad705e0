"""A stand-in for an instrument, which writes spectra into a folder or sends them over ZeroMQ."""

import csv
import itertools
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import msgspec
import zmq

from assayd.errors import AssaydError
from assayd.service import clock
from assayd.spectra import Spectrum

Send = Callable[[Spectrum, datetime], None]
_PATIENCE_SECONDS = 10


@contextmanager
def file_writer(folder: Path) -> Iterator[Send]:
    """Writes each spectrum as a table of one row, which keeps its id, and renames that into place."""
    folder.mkdir(parents=True, exist_ok=True)
    run, numbers = f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}", itertools.count(1)

    def send(spectrum: Spectrum, measured_at: datetime) -> None:
        assert spectrum.axis is not None
        path = folder / f"{run}-{next(numbers):06}.csv"
        draft = path.with_suffix(".tmp")
        with draft.open("w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file)
            writer.writerow(["sample", "measured_at", *axis_headers(spectrum)])
            writer.writerow(
                [spectrum.id, clock.text(clock.milliseconds(measured_at)), *spectrum.values.tolist()]
            )
        draft.replace(path)

    yield send


def axis_headers(spectrum: Spectrum) -> list[str]:
    """A table's headers for a spectrum's axis, with its unit where that is known."""
    assert spectrum.axis is not None
    unit = f" {spectrum.axis_unit}" if spectrum.axis_unit in ("nm", "cm-1") else ""
    return [f"{position:.12g}{unit}" for position in spectrum.axis]


@contextmanager
def message_sender(address: str, topic: str | None, bind: bool, binary: bool) -> Iterator[Send]:
    """Sends numbered messages once a peer is there: by PUSH, or with a topic by PUB."""
    numbers = itertools.count(1)

    def send(spectrum: Spectrum, measured_at: datetime) -> None:
        header = msgspec.structs.asdict(spectrum)
        header |= {"sequence": next(numbers), "measured_at": clock.text(clock.milliseconds(measured_at))}
        frames = []
        if binary:
            header["dtype"], frames = "<f8", [header.pop("values").astype("<f8").tobytes()]
        frames.insert(0, msgspec.json.encode(header, enc_hook=lambda array: array.tolist()))
        socket.send_multipart(frames if topic is None else [topic.encode(), *frames])

    # An XPUB socket is a PUB that tells when a subscriber has joined.
    with zmq.Context() as context, context.socket(zmq.PUSH if topic is None else zmq.XPUB) as socket:
        socket.linger, socket.immediate, socket.ipv6 = 0, True, "[" in address
        if topic is not None:
            socket.set(zmq.XPUB_NODROP, 1)
        try:
            (socket.bind if bind else socket.connect)(address)
        except zmq.ZMQError as error:
            raise AssaydError(f"{address} cannot be used: {zmq.strerror(error.errno or 0)}.") from None
        if not socket.poll(_PATIENCE_SECONDS * 1000, zmq.POLLOUT if topic is None else zmq.POLLIN):
            raise AssaydError(
                f"No source answers at {address}. Start the daemon; give --topic if its socket is SUB, and "
                "--bind if it connects."
            )
        yield send
        socket.linger = 60_000  # the daemon may be holding the last ones back
