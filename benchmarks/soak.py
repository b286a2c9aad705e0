"""A million spectra through one daemon, with pruning at work: does anything grow? Give a count for fewer."""

import sys
import tempfile
import time
from pathlib import Path

import psutil

from assayd_trainer import simulator
from benchmarks.common import print_table
from tests.service.harness import Daemon, folder_stream, frames, two_columns, zmq_stream
from tests.support import simulated_calibration

STAGES = 10
ROUND = 1000  # spectra, among them ten files and a bad message; each round also asks over HTTP


def stages(daemon, count):
    spectra = simulator.process(ROUND)[0]
    process, subscriber, sender = psutil.Process(daemon.process.pid), daemon.subscribe(), daemon.sender()
    handles = process.num_handles if sys.platform == "win32" else process.num_fds
    sequences = {"line": 0, "files": 0}
    for done in range(0, count, ROUND):
        paths = [daemon.incoming("files") / f"{done + number}.csv" for number in range(10)]
        for path, spectrum in zip(paths, spectra, strict=False):
            path.write_bytes(two_columns(simulator.AXIS, spectrum))
        sender.send(b"not a spectrum")
        for number, spectrum in enumerate(spectra[11:], sequences["line"]):
            sender.send_multipart(frames(spectrum, binary=number % 10 > 0, id=f"s{number}", sequence=number))
        for _ in range(ROUND):
            result = subscriber.receive()
            sequences[result["stream"]] += 1
            assert result["sequence"] == sequences[result["stream"]]
        for path in paths:
            path.unlink()
        daemon.results(10, after=sequences["line"] - 10)
        if (done + ROUND) % (count // STAGES) == 0:
            time.sleep(1.5)  # for the CSV output and the pruning to catch up
            disk = sum(path.stat().st_size for path in daemon.state.glob("journal.*"))
            yield done + ROUND, process.memory_info().rss / 1e6, handles(), process.num_threads(), disk / 1e6


def main(count=1_000_000):
    with tempfile.TemporaryDirectory() as scratch:
        calibration = Path(scratch) / "calibration"
        simulated_calibration(calibration)
        streams = (
            zmq_stream(calibration, targets={"Co": {"high": 6, "filter": "median"}}),
            folder_stream(calibration),
        )
        keys = {"outputs": [{"type": "csv", "path": "csv"}], "storage": {"spectra_mb": 50, "results_mb": 100}}
        with Daemon(Path(scratch) / "daemon", *streams, **keys) as daemon:
            rows = list(stages(daemon.start(), int(count)))
            daemon.stop()
    print_table(
        ["Spectra", "Memory (MB resident)", "Handles", "Threads", "Journal (MB; budgets of 150)"], rows
    )
    print(f"Memory grew by {rows[-1][1] / rows[0][1] - 1:.1%} after the first tenth.")


if __name__ == "__main__":
    main(*sys.argv[1:])
