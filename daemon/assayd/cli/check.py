"""`assayd check`."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from assayd.service.config import read_config
from assayd.service.inspection import inspect


def check_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("config", type=Path, metavar="CONFIG", help="the daemon's config")


def check(arguments: Namespace) -> int:
    """Print what the daemon would do, and every fault that was found. Nothing is changed."""
    lines, faults = inspect(read_config(arguments.config))
    print("\n".join(lines), flush=True)
    for fault in faults:
        print(f"error: {fault}", file=sys.stderr)
    if not faults:
        print(f"{arguments.config} is ready to run.")
    return int(bool(faults))
