"""`assayd replay`."""

import itertools
import time
from argparse import ArgumentParser, Namespace
from datetime import UTC, datetime
from pathlib import Path

from assayd.cli.read import add_read_options, read_options
from assayd.errors import AssaydError
from assayd.service.instrument import file_writer, message_sender
from assayd.spectra import Unreadable, read_file


def replay_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("table", type=Path, metavar="TABLE", help="a table, or an instrument file")
    parser.add_argument(
        "--to", required=True, metavar="FOLDER|ENDPOINT", help="such as incoming, or tcp://127.0.0.1:5555"
    )
    parser.add_argument("--interval", type=float, default=0.02, help="seconds between spectra (default 0.02)")
    parser.add_argument(
        "--count", type=int, help="spectra to send, going round the table (default: each once)"
    )
    parser.add_argument("--keep-times", action="store_true", help="send the table's times, not the present")
    group = parser.add_argument_group("for an endpoint")
    group.add_argument("--topic", help="publish under this topic to a SUB source, not push to a PULL source")
    group.add_argument("--bind", action="store_true", help="bind, for a source that connects")
    group.add_argument("--binary", action="store_true", help="send the values as raw floats")
    add_read_options(parser)


def replay(arguments: Namespace) -> None:
    """Send the spectra one by one, at a steady pace."""
    if not 0 <= arguments.interval < 1e6 or (arguments.count or 0) < 0:
        raise AssaydError("--interval and --count must be 0 or more.")
    reading = read_file(arguments.table, read_options(arguments))
    for entry in reading.entries:
        if isinstance(entry, Unreadable):
            raise AssaydError(entry.message)
    spectra = reading.spectra
    count = len(spectra) if arguments.count is None or not spectra else arguments.count
    if "://" in arguments.to:
        instrument = message_sender(arguments.to, arguments.topic, arguments.bind, arguments.binary)
    else:
        instrument = file_writer(Path(arguments.to))
    with instrument as send:
        due = time.monotonic()
        for spectrum in itertools.islice(itertools.cycle(spectra), count):
            time.sleep(max(due - time.monotonic(), 0))
            due += arguments.interval
            send(spectrum, (arguments.keep_times and spectrum.measured_at) or datetime.now(UTC))
    print(f"Sent {count:,} spectra to {arguments.to}.")
