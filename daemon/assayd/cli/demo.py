"""`assayd demo`."""

import signal
import tempfile
from argparse import ArgumentParser, Namespace
from pathlib import Path


def demo_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--keep", action="store_true", help="stay up afterwards, until Ctrl+C")
    parser.add_argument("--files", type=Path, metavar="DIR", help="only write simulated files to practise on")


def demo(arguments: Namespace) -> None:
    if arguments.files:
        from assayd_trainer.demo.practice import write_practice_files

        write_practice_files(arguments.files)
        print(f"Wrote simulated standards, a run and their lab values to {arguments.files}")
        return

    from assayd_trainer.demo.show import show

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the daemon is stopped too
    with tempfile.TemporaryDirectory(prefix="assayd-demo-") as folder:
        try:
            show(Path(folder), arguments.keep)
        except KeyboardInterrupt:
            if not arguments.keep:
                raise
