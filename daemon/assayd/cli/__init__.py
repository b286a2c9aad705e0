"""The `assayd` command.

A command lives in the module that the table names, as two functions: `NAME_arguments(parser)` and
`NAME(arguments)`, which may return an exit status. Only the command that runs is imported.
"""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from assayd import blas
from assayd.errors import AssaydError

COMMANDS = {
    "demo": ("demo", "train two calibrations, run the daemon and show its results"),
    "train": ("train", "fit a calibration from a recipe, or automatically from a table"),
    "predict": ("predict", "predict the spectra in files"),
    "validate": ("validate", "compare a calibration's predictions with reference values"),
    "transfer": ("transfer", "make a calibration for a second instrument"),
    "read": ("read", "show what the daemon sees in a file"),
    "init": ("init", "write a commented daemon config"),
    "check": ("check", "verify a config, its calibrations, folders and ports"),
    "run": ("run", "run the daemon"),
    "replay": ("replay", "act as an instrument, sending a table's spectra"),
    "status": ("status", "show each stream's health and latest result"),
    "export": ("export", "print stored results, or spectra with their lab values"),
    "backup": ("backup", "copy the journal and its calibrations, with the daemon up or down"),
    "lab": ("lab", "hand in lab values"),
    "activate": ("control", "put a calibration in use on a running stream"),
    "shadow": ("control", "run a calibration beside the active one, unpublished"),
    "rollback": ("control", "return a stream to its previous calibration"),
    "maintenance": ("control", "mark a stream as under maintenance, or end that"),
}


def parser_for(chosen: str | None) -> argparse.ArgumentParser:
    """The parser, with the arguments of one command."""
    parser = argparse.ArgumentParser(prog="assayd", description="A prediction daemon for spectrometers.")
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, (module_name, summary) in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name == chosen:
            module = import_module(f"assayd.cli.{module_name}")
            getattr(module, f"{name}_arguments")(command)
            command.set_defaults(handler=getattr(module, name))
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command; a user's mistake ends in a message on stderr, never in a traceback."""
    words = list(sys.argv[1:] if argv is None else argv)
    blas.be_frugal()
    if isinstance(sys.stdout, io.TextIOWrapper):  # a console's code page may lack a sample's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        parser = parser_for(words[0] if words else None)
        arguments = parser.parse_args(words)
        if arguments.version:
            print("assayd", import_module("importlib.metadata").version("assayd"))
            return 0
        if "handler" not in arguments:
            parser.print_help(sys.stderr)
            return 2
        status: int | None = arguments.handler(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (AssaydError, OSError) as error:
        named = isinstance(error, OSError) and error.filename is not None
        message = f"{error.filename}: {error.strerror}." if isinstance(error, OSError) and named else error
        print(f"error: {message}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 130
    return status or 0
