"""The daemon's start, size, latency and throughput on NIRsoil, beside a bare script.

Name parts to run only those: `python -m benchmarks.daemon latency files`. The state folders are made under
the system's temporary folder, which must be on a real disk: set TMPDIR otherwise.
"""

import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import psutil
import zmq

from assayd.spectra import read_table
from benchmarks.bare_script import COMPONENTS, PHI, WINDOW
from benchmarks.common import data, print_table
from tests.service.harness import Daemon, endpoint, folder_stream, frames, two_columns, wait_for, zmq_stream
from tests.support import ROOT, trained

OLD_FILES = 100_000


class Bench:
    """Both calibrations, and the test rows as messages."""

    def __init__(self, folder):
        self.folder, self._made = folder, 0
        table = read_table(data("nirsoil"))
        references, training = table.numbers("Ciso"), np.array(table.words("set")) == "train"
        library = training & np.isfinite(references)
        np.savez(folder / "library.npz", spectra=table.spectra[library], references=references[library])
        self.axis, self.spectra = table.axis, table.spectra[~training]
        self.messages = [frames(spectrum) for spectrum in self.spectra]
        steps = [{"name": "snv"}, {"name": "savgol", "window": WINDOW, "polyorder": 2, "deriv": 1}]
        self.lwpls, self.pls = folder / "lwpls", folder / "pls"
        for place, more in ((self.lwpls, {"phi": PHI}), (self.pls, {})):
            model = {"name": place.name, "components": COMPONENTS, **more}
            trained(place, data=data("nirsoil"), targets=["Ciso"], steps=steps, model=model)

    def daemon(self, *streams):
        self._made += 1
        return Daemon(self.folder / f"daemon-{self._made}", *streams)

    @contextmanager
    def script(self, sockets):
        """The bare script's sender and subscriber, made by a daemon's `socket` method."""
        source, output = endpoint(), endpoint()
        command = [
            sys.executable,
            "-m",
            "benchmarks.bare_script",
            self.folder / "library.npz",
            source,
            output,
        ]
        with subprocess.Popen(command, cwd=ROOT) as process:
            try:
                sender, subscriber = sockets(zmq.PUSH), sockets(zmq.SUB)
                subscriber.subscribe("")
                sender.connect(source)
                subscriber.connect(output)
                wait_for(lambda: sender.send_multipart(self.messages[0]) or subscriber.poll(500))
                while subscriber.poll(500):
                    subscriber.recv_multipart()
                yield sender, subscriber
            finally:
                process.kill()


def _doors(daemon):
    subscriber = daemon.subscribe().socket
    while subscriber.poll(100):  # the heartbeat that showed it had joined
        subscriber.recv_multipart()
    return daemon.sender(), subscriber


def _round_trip(sender, subscriber, message):
    began = time.perf_counter()
    sender.send_multipart(message)
    subscriber.recv_multipart()
    return time.perf_counter() - began


def _rate(sender, subscriber, messages, seconds):
    """Results a second, with 500 spectra under way at all times."""
    sent = received = 0
    began = time.perf_counter()
    while (sending := time.perf_counter() - began < seconds) or received < sent:
        while sending and sent - received < 500:
            *first, last = messages(sent)
            for frame in first:
                sender.send(frame, int(zmq.SNDMORE))
            sender.send(last)
            sent += 1
        subscriber.recv()
        subscriber.recv()
        received += 1
    return sent / (time.perf_counter() - began)


def _percent_of_a_core(daemon, work):
    process, began = psutil.Process(daemon.process.pid), time.perf_counter()
    before = sum(process.cpu_times()[:2])
    work()
    return 100 * (sum(process.cpu_times()[:2]) - before) / (time.perf_counter() - began)


def _milliseconds(seconds):
    return [float(each) for each in np.percentile(seconds, [50, 99]) * 1000]


def _at_10_hz(seconds):
    began = time.perf_counter()
    for tick in range(10 * seconds):
        time.sleep(max(began + tick / 10 - time.perf_counter(), 0))
        yield tick


def footprint(bench):
    with bench.daemon(zmq_stream(bench.lwpls)) as daemon:
        starts = []
        for _ in range(6):
            daemon.kill()
            began = time.perf_counter()
            daemon.start()
            starts.append(time.perf_counter() - began)
        sender, subscriber = _doors(daemon)
        idle = _percent_of_a_core(daemon, lambda: time.sleep(10))
        busy = _percent_of_a_core(
            daemon, lambda: [_round_trip(sender, subscriber, bench.messages[tick]) for tick in _at_10_hz(10)]
        )
        _rate(sender, subscriber, lambda n: bench.messages[n % len(bench.messages)], 2)
        megabytes = psutil.Process(daemon.process.pid).memory_info().rss / 1e6
    rows = [
        ("Ready, at the first start (s)", starts[0], "1"),
        ("Ready, median of five restarts (s)", float(np.median(starts[1:])), "1"),
        ("Memory after a flood (MB resident)", megabytes, "100"),
        ("Idle (% of a core)", idle, "1"),
        ("LWPLS at 10 Hz (% of a core)", busy, "5"),
    ]
    print_table(["One ZeroMQ stream, LWPLS", "Measured", "Goal: under"], rows)


def latency(bench):
    with (
        bench.daemon(zmq_stream(bench.lwpls)) as daemon,
        bench.script(daemon.socket) as script,
        closing(sqlite3.connect(bench.folder / "disk.sqlite", isolation_level=None)) as disk,
    ):
        disk.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE t (x);")

        def commit(_):
            began = time.perf_counter()
            disk.execute("INSERT INTO t VALUES (?)", (bench.spectra[0].tobytes(),))
            return time.perf_counter() - began

        ours = _doors(daemon.start())
        runners = {
            "assayd": lambda message: _round_trip(*ours, message),
            "The bare script": lambda message: _round_trip(*script, message),
            "The disk alone: one durable commit of a spectrum": commit,
        }
        seconds = {name: [] for name in runners}
        for _ in range(10):
            for name, run in runners.items():
                seconds[name] += map(run, bench.messages[:100])
    table = {name: _milliseconds(own) for name, own in seconds.items()}
    ratio = f"{table['The bare script'][0] / table['assayd'][0]:.1f}x"
    rows = [(name, *own, ratio if name == "assayd" else "") for name, own in table.items()]
    print_table(["ZeroMQ in to result out, LWPLS", "Median (ms)", "p99 (ms)", "Faster than the script"], rows)


def throughput(bench):
    count, rows = len(bench.messages), []
    payloads = [spectrum.tobytes() for spectrum in bench.spectra]
    forms = {
        "JSON": lambda n: bench.messages[n % count],
        "binary, numbered": lambda n: [
            b'{"dtype":"<f8","id":"s%d","sequence":%d}' % (n, n),
            payloads[n % count],
        ],
    }
    with bench.daemon(zmq_stream(bench.lwpls)) as daemon, bench.script(daemon.socket) as script:
        theirs = _rate(*script, forms["JSON"], 3)
        ours = _rate(*_doors(daemon.start()), forms["JSON"], 6)
        rows += [
            ("The bare script, LWPLS, JSON", theirs, ""),
            ("assayd, LWPLS, JSON", ours, f"{ours / theirs:.1f}x"),
        ]
    for name, form in forms.items():
        with bench.daemon(zmq_stream(bench.pls)) as daemon:
            rows.append((f"assayd, PLS, {name}", _rate(*_doors(daemon.start()), form, 6), ""))
    print_table(["Sustained", "Spectra a second", "Over the script"], rows)


def files(bench):
    contents, rows = [two_columns(bench.axis, spectrum) for spectrum in bench.spectra], []
    for old in (0, OLD_FILES):
        with bench.daemon(folder_stream(bench.lwpls, source={"existing": "skip"})) as daemon:
            for number in range(old):
                (daemon.incoming() / f"old-{number}.csv").write_bytes(b"%d" % number)
            subscriber = daemon.start().subscribe()
            wait_for(lambda: _percent_of_a_core(daemon, lambda: time.sleep(1)) < 5, "the first scan", 600)
            seconds = []
            for number, content in enumerate(contents):
                (daemon.incoming() / f"new-{number}.csv").write_bytes(content)
                began = time.perf_counter()
                assert subscriber.receive()["id"] == f"new-{number}.csv"
                seconds.append(time.perf_counter() - began)
                time.sleep(0.02)
            idle = _percent_of_a_core(daemon, lambda: time.sleep(5))
            rows.append((old, *_milliseconds(seconds), idle))
    print_table(["Old files", "File closed to result, median (ms)", "p99 (ms)", "Idle (% of a core)"], rows)


def streams(bench):
    names = [f"line-{number}" for number in range(16)]
    with bench.daemon(*(zmq_stream(bench.lwpls, name) for name in names)) as daemon:
        subscriber, seconds = daemon.start().subscribe(), []
        senders = [daemon.sender(name) for name in names]

        def work():
            for tick in _at_10_hz(10):
                began = time.perf_counter()
                for sender in senders:
                    sender.send_multipart(bench.messages[tick])
                for _ in senders:
                    assert not subscriber.receive()["late"]
                    seconds.append(time.perf_counter() - began)

        busy = _percent_of_a_core(daemon, work)
        idle = _percent_of_a_core(daemon, lambda: time.sleep(5))
    header = ["16 LWPLS streams at 10 Hz, in step", "Median (ms)", "p99 (ms)", "% of a core", "Idle (%)"]
    print_table(header, [(f"{len(seconds):,} results", *_milliseconds(seconds), busy, idle)])


def oversized(bench):
    size = 600_000_000
    with bench.daemon(zmq_stream(bench.lwpls), folder_stream(bench.lwpls)) as daemon:
        subscriber, sender = daemon.start(prefix=["prlimit", "--as=500000000"]).subscribe(), daemon.sender()
        monitor = sender.get_monitor_socket(zmq.EVENT_DISCONNECTED)

        def message():
            sender.send(b" " * 10_000_000)
            return subscriber.receive()["quality"] == "bad"

        def frame():
            sender.send(np.zeros(size, np.uint8), copy=False)
            return monitor.poll(60_000)

        def file():
            with (daemon.incoming("files") / "large.csv").open("wb") as large:
                large.truncate(size)
            return subscriber.receive()["quality"] == "bad"

        def body():
            headers = {"Authorization": f"Bearer {daemon.token}", "Content-Length": str(size)}
            return daemon.request("POST", "/api/streams/line/spectra", b"", headers)[0] == 413

        rows = []
        for name, refused in (
            ("A 10 MB ZeroMQ message", message),
            ("A 600 MB ZeroMQ frame", frame),
            ("A 600 MB file", file),
            ("A 600 MB HTTP body, as announced", body),
        ):
            began = time.perf_counter()
            assert refused(), name
            rows.append((name, 1000 * (time.perf_counter() - began)))
        monitor.close()
    print_table(["Under a 500 MB cap on memory", "Refused after (ms)"], rows)


PARTS = {part.__name__: part for part in (footprint, latency, throughput, files, streams, oversized)}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        shared = Bench(Path(scratch))
        for chosen in sys.argv[1:] or PARTS:
            PARTS[chosen](shared)
