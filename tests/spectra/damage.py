"""Files as a writer leaves them that stops too early, and a trial of those through a real daemon."""

import re
from collections import Counter

import numpy as np

from assayd.spectra import read_file
from tests.service.harness import Daemon, folder_stream
from tests.spectra.writers import text
from tests.support import trained


def stops(data, places=20):
    """Each file with a label: cut at even steps and near the end, and the same with zeros for the rest."""
    for size in [len(data) * step // (places + 1) for step in range(1, places + 1)] + [len(data) - 9]:
        yield f"cut-{size}", data[:size]
        yield f"zeros-{size}", data[:size].ljust(len(data), b"\0")


def inside_a_number(data, whole):
    """Whether a text was abandoned inside its last number, which nothing in it need show."""
    return whole.startswith(data) and re.fullmatch(rb"[\d.,][\d.,eE+-]", whole[len(data) - 1 : len(data) + 1])


def calibrate_on(path, folder):
    """A calibration under which a file's first spectrum is good. It leaves out the ends of the axis, so
    that some cut files still cover it."""
    spectrum, random = read_file(path).spectra[0], np.random.default_rng(0)
    axis, first = np.unique(spectrum.axis, return_index=True)
    used = slice(len(axis) // 20, -len(axis) // 20, len(axis) // 60)
    axis, values = axis[used], spectrum.values[first][used]
    amounts = random.normal(size=(40, 3))
    shapes = np.sin(np.outer([1, 2, 3], np.linspace(0, 6, len(axis))))
    spectra = values + values.std() * (0.1 * amounts @ shapes + 0.01 * random.normal(size=(40, len(axis))))
    table = folder.with_suffix(".csv")
    table.write_bytes(text([["y", *axis], *np.column_stack([amounts[:, 0], spectra])]))
    trained(folder, data=table, targets=["y"], steps=[], model={"name": "pls", "components": 3})
    return folder


def trial(paths, folder):
    """Give a daemon each file whole and stopped. Counts the results by what came of them."""
    streams = [
        folder_stream(calibrate_on(path, folder / f"c{at}"), f"s{at}", {"settle": 0.05})
        for at, path in enumerate(paths)
    ]
    counts = Counter()
    with Daemon(folder / "daemon", *streams) as daemon:
        daemon.start()
        for at, path in enumerate(paths):
            whole, stream, seen, expected = path.read_bytes(), f"s{at}", 0, None
            for label, data in [("whole", whole), *stops(whole)]:
                (folder / "next").write_bytes(data)
                (folder / "next").rename(daemon.incoming(stream) / f"{label}{path.suffix}")
                results = daemon.results(1, stream, seen)  # a file's results are one commit
                seen += len(results)
                expected = expected or results
                for result, proper in zip(
                    results[:1] if label == "whole" else results, expected, strict=False
                ):
                    counts[_outcome(result, proper, label, inside_a_number(data, whole))] += 1
    return counts


def _outcome(result, proper, label, exempt):
    if result["quality"] != "good":
        return "whole, not good" if label == "whole" else "not good"
    if label == "whole":
        return "whole, good"
    if result["values"] == proper["values"]:
        return "good and the same"
    return "cut inside the last number" if exempt else "good but different"
