"""`assayd init`."""

from argparse import ArgumentParser, Namespace
from importlib.resources import files
from pathlib import Path

from assayd.errors import AssaydError


def init_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "config", nargs="?", type=Path, default=Path(), metavar="CONFIG", help="default: daemon.toml"
    )


def init(arguments: Namespace) -> None:
    """Write a config that works as it is, and make the folder that it watches."""
    path: Path = arguments.config
    if path.is_dir() or not path.suffix:
        path /= "daemon.toml"
    if path.exists():
        raise AssaydError(f"{path} exists already, and is left as it is. Name another file.")
    (path.parent / "incoming").mkdir(parents=True, exist_ok=True)
    path.write_bytes(files("assayd.service").joinpath("template.toml").read_bytes())
    print(f"Wrote {path}. Name your calibration and your instrument's folder in it, then run:")
    print(f"  assayd check {path}\n  assayd run {path}")
