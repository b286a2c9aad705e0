"""Every model, reader, selection and transfer through each interface, at three sizes of simulated data.

Name parts, or words of a row's name, to run fewer: `python -m benchmarks.doors models lwpls`.
Times on the command line include its start. Those through the daemon include the durable commit.
"""

import statistics
import sys
import tempfile
import time
from itertools import count
from pathlib import Path

import numpy as np
import tomli_w
from scipy.interpolate import CubicSpline

from assayd import load
from assayd.spectra import read_file, read_table
from assayd_trainer import simulator
from assayd_trainer.methods import METHODS
from assayd_trainer.transfer import METHOD_NAMES, transfer
from benchmarks.common import print_table
from benchmarks.readers import readable_files
from tests.service.harness import Daemon, folder_stream, frames, two_columns, zmq_stream
from tests.support import assayd, trained

SIZES = {"200 x 500": (200, 500), "2,000 x 500": (2000, 500), "200 x 5,000": (200, 5000)}
SELECTIONS = ("clustering", "cars", "scars", "mcuve", "mwpls")
_numbers = count()


def milliseconds(run, rounds=1):
    """The median time of `run(n)`."""
    seconds = []
    for number in range(rounds):
        start = time.perf_counter()
        run(number)
        seconds.append(time.perf_counter() - start)
    return 1000 * statistics.median(seconds)


class Set:
    """Simulated standards on a grid of any size, and 20 of them on a second instrument."""

    def __init__(self, folder, rows, channels):
        self.folder = folder / f"set-{rows}-{channels}"
        self.folder.mkdir(exist_ok=True)
        spectra, amounts = simulator.standards(rows + 50, seed=rows + channels)
        self.axis, curves = np.linspace(352, 748, channels), CubicSpline(simulator.AXIS, spectra, axis=1)
        noise = np.random.default_rng(0).normal(0, 2e-4, (2, rows + 50, channels))
        first, second = curves(self.axis) + noise[0], 1.05 * curves(self.axis + 0.7) + 0.01 + noise[1]
        self.table, self.second = self.folder / "standards.csv", self.folder / "second.csv"
        columns = {"sample": range(rows)} | dict(zip(simulator.TARGETS, amounts[:rows].T, strict=True))
        simulator.write_table(self.table, self.axis, first[:rows].round(6), columns)
        simulator.write_table(self.second, self.axis, second[:20].round(6), {"sample": range(20)})
        self.queries = first[rows:]

    def train(self, **keys):
        """A calibration's folder, and the seconds that `assayd train` took."""
        path = self.folder / f"recipe-{next(_numbers)}.toml"
        path.write_text(tomli_w.dumps({"data": self.table.name, "targets": ["Co"], "steps": []} | keys))
        return path.with_suffix(""), milliseconds(
            lambda _: assayd("train", path, "-o", path.with_suffix(""))
        ) / 1000


def file_doors(daemon, subscriber, name, content):
    """Milliseconds from a file to its first result, by the folder and by HTTP."""

    def drop(_):
        (daemon.incoming("files") / f"{next(_numbers)}-{name}").write_bytes(content)
        subscriber.receive()

    post = milliseconds(
        lambda _: daemon.post(f"/api/streams/line/spectra?name={next(_numbers)}", content), 15
    )
    return milliseconds(drop, 15), post


def through_every_door(folder, own):
    calibration, content = load(folder), two_columns(own.axis, own.queries[0])
    (own.folder / "one.csv").write_bytes(content)
    messages = [frames(query) for query in own.queries]
    cells = [
        milliseconds(lambda n: calibration.predict(own.queries[n]), 50),
        milliseconds(lambda _: calibration.predict_many(own.queries), 3) / len(own.queries),
        milliseconds(lambda _: assayd("predict", folder, own.folder / "one.csv"), 3),
    ]
    with Daemon(own.folder / f"daemon-{next(_numbers)}", zmq_stream(folder), folder_stream(folder)) as daemon:
        subscriber, sender = daemon.start().subscribe("result/line/"), daemon.sender()
        cells.append(milliseconds(lambda n: sender.send_multipart(messages[n]) or subscriber.receive(), 50))
        cells.append(milliseconds(lambda n: daemon.post("/api/streams/line/spectra", messages[n][0]), 50))
        return [*cells, file_doors(daemon, daemon.subscribe("result/files/"), "one.csv", content)[0]]


def models(sets, wanted):
    def rows():
        for size, own in sets.items():
            for name in filter(lambda name: wanted(f"{name} {size}"), [*METHODS, "auto"]):
                keys = {"model": {"name": name}}
                if name == "cls":
                    keys["targets"] = list(simulator.TARGETS)
                elif name == "ils":
                    keys["wavelengths"] = [394, 465, 512, 575, 655]
                elif name == "onnx":
                    network = own.train(
                        model={"name": "pc-ann", "components": 5, "hidden": 3, "committee": 3}
                    )
                    keys["model"]["path"] = str(next(network[0].glob("*.onnx")))
                folder, seconds = own.train(**keys)
                yield name, size, seconds, *through_every_door(folder, own)

    header = ["Model", "Rows x channels", "`train` (s)", "`predict`", "`predict_many`, a row", "CLI"]
    print_table([*header, "ZeroMQ", "HTTP", "Folder"], rows())


def readers(sets, wanted):
    folder = next(iter(sets.values())).folder
    files = {}  # each format's largest file of one spectrum
    for path, (format, spectra, points) in sorted(readable_files().items(), key=lambda item: item[1]):
        if spectra == 1 and wanted(format):
            files[format] = path, points
    axis = np.linspace(400, 4000, 50_000)
    (folder / "long.csv").write_bytes(two_columns(axis, np.sin(axis)))
    files["two columns, long"] = folder / "long.csv", len(axis)

    def rows(daemon):
        subscriber = daemon.subscribe("result/files/")
        for format, (path, points) in files.items():
            python = milliseconds(lambda _, path=path: read_file(path), 15)
            command = milliseconds(lambda _, path=path: assayd("read", path), 3)
            yield (
                format,
                points,
                python,
                command,
                *file_doors(daemon, subscriber, path.name, path.read_bytes()),
            )

    with Daemon(folder / "readers", zmq_stream(None), folder_stream(None)) as daemon:
        print_table(["Format", "Points", "Python", "CLI", "Folder", "HTTP"], rows(daemon.start()))


def selections(sets, wanted):
    def seconds(name, own):
        keys = {"data": own.table, "targets": ["Co"], "steps": [], "selection": {"name": name}}
        python = milliseconds(lambda _: trained(own.folder / "selected", **keys)) / 1000
        return f"{python:.2g} / {own.train(selection=keys['selection'])[1]:.2g}"

    rows = ([name, *(seconds(name, own) for own in sets.values())] for name in filter(wanted, SELECTIONS))
    print_table(["Selection with PLS; Python / CLI (s)", *sets], rows)


def transfers(sets, wanted):
    primaries = {
        size: own.train(model={"name": "lwpls", "components": 6, "phi": 1})[0] for size, own in sets.items()
    }

    def seconds(name, own, folder):
        tables = read_table(own.table), read_table(own.second)
        python = milliseconds(lambda _: transfer(load(folder), *tables, name)) / 1000
        words = (
            "--primary",
            own.table,
            "--secondary",
            own.second,
            "--method",
            name,
            "-o",
            own.folder / "moved",
        )
        return f"{python:.2g} / {milliseconds(lambda _: assayd('transfer', folder, *words)) / 1000:.2g}"

    rows = (
        [name, *(seconds(name, own, primaries[size]) for size, own in sets.items())]
        for name in filter(wanted, METHOD_NAMES)
    )
    print_table(["Transfer of LWPLS; Python / CLI (s)", *sets], rows)


def main():
    parts = {part.__name__: part for part in (models, readers, selections, transfers)}
    words = [word for word in sys.argv[1:] if word not in parts]
    usage = milliseconds(lambda _: assayd("--help"), 5)
    print(f"Milliseconds, unless stated. `assayd --help` takes {usage:.0f}.\n")
    with tempfile.TemporaryDirectory() as scratch:
        sets = {size: Set(Path(scratch), *shape) for size, shape in SIZES.items()}
        for name in [name for name in parts if name in sys.argv] or parts:
            parts[name](sets, lambda row: not words or any(word in row for word in words))


if __name__ == "__main__":
    main()
