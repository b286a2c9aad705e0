"""`assayd backup`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from assayd.service.backup import back_up
from assayd.service.config import read_config
from assayd.service.state import StateFolder


def backup_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("config", type=Path, metavar="CONFIG", help="the daemon's config")
    parser.add_argument("folder", type=Path, metavar="DIR", help="a new folder, which becomes a state folder")


def backup(arguments: Namespace) -> None:
    """Copy the state folder's journal and calibrations."""
    count = back_up(StateFolder(read_config(arguments.config).state), arguments.folder)
    print(f"Copied {count:,} results, with their spectra and calibrations, to {arguments.folder}.")
