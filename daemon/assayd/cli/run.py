"""`assayd run`."""

import signal
from argparse import ArgumentParser, Namespace
from pathlib import Path

from assayd.service import process

# Windows has the last of these, and no SIGHUP.
_STOP_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")


def run_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("config", type=Path, metavar="CONFIG", help="the daemon's config")


def run(arguments: Namespace) -> None:
    """Serve until a signal asks for a stop."""
    received: list[int] = []
    for name in filter(lambda name: hasattr(signal, name), _STOP_SIGNALS):
        if name != "SIGHUP" or signal.getsignal(signal.Signals[name]) != signal.SIG_IGN:  # as under nohup
            signal.signal(signal.Signals[name], lambda number, _: received.append(number))

    # These take a while to load, and a stop that comes meanwhile must be a clean one too.
    with process.starting():
        from assayd.service import daemon
        from assayd.service.config import read_config
        from assayd.service.logs import log_to_stderr

    log_to_stderr()
    daemon.run(read_config(arguments.config), lambda: bool(received))
