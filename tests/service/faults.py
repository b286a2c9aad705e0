"""The fault campaign. The tests run each scenario at a small size, `benchmarks.campaign` at full size."""

import csv
import os
import random
import shutil
import socket
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack, closing, contextmanager
from typing import NamedTuple

import numpy as np
import psutil
import zmq

from assayd import load
from assayd.service.journal import Archive
from assayd_trainer import simulator
from tests.service.harness import WINDOWS, Daemon, endpoint, folder_stream, frames, two_columns, zmq_stream
from tests.support import program

SETTLE = 0.2
SCENARIOS = {}


class Tally(NamedTuple):
    spectra: int
    lost: int
    duplicated: int
    wrong: int


class Rig(ExitStack):
    """Makes spectra that are all different, and audits what a daemon made of them."""

    def __init__(self, folder, calibration, other_calibration):
        super().__init__()
        self.folder, self.calibration, self.other_calibration = folder, calibration, other_calibration
        self.random, self.made, self.daemon = random.Random(0), {}, None
        self._generator = np.random.default_rng(0)

    def on(self, *streams, **keys):
        outputs = [{"type": "csv", "path": "csv"}]
        self.daemon = self.enter_context(Daemon(self.folder, *streams, outputs=outputs, **keys))
        return self.daemon

    def on_files(self, calibration=None, **source):
        return self.on(folder_stream(calibration or self.calibration, source={"settle": SETTLE, **source}))

    def spectrum(self, id):
        """A new spectrum, whose result is due under `id`."""
        amounts = self._generator.uniform(simulator.LOWEST, simulator.HIGHEST, (1, 3))
        self.made[id] = simulator.measure(amounts, self._generator)[0]
        return self.made[id]

    def content(self, name):
        return two_columns(simulator.AXIS, self.spectrum(name))

    def write(self, count, subfolder=""):
        for _ in range(count):
            name = f"{len(self.made)}.csv"
            (self.daemon.incoming() / subfolder / name).write_bytes(self.content(name))

    def push(self, count):
        for _ in range(count):
            name = str(len(self.made))
            self.daemon.push(self.spectrum(name), id=name, sequence=len(self.made))

    def wait(self, bad=0):
        """Until every spectrum made so far can have had its result."""
        wanted = len(self.made) + bad
        self.daemon.wait_for(lambda: self.daemon.status()["sequence"] >= wanted, f"{wanted} results", 300)

    @contextmanager
    def meanwhile(self, step):
        """Repeat a step on another thread."""
        done = threading.Event()
        thread = threading.Thread(target=lambda: [step() for _ in iter(done.is_set, True)])
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def audit(self, bad=0):
        """Restart, so that whatever would be predicted twice has its chance; then stop and count."""
        self.wait(bad)
        self.daemon.restart()
        if "path" in self.daemon.settings["stream"][0]["source"]:
            self.write(1)
            self.wait(bad)
            time.sleep(2 * SETTLE)
        results = self.daemon.results()
        self.daemon.stop()
        assert [each["sequence"] for each in results] == list(range(1, len(results) + 1))
        in_csv = Counter()
        for path in (self.folder / "csv").glob(f"{results[0]['stream']}-*.csv"):
            with path.open(newline="", encoding="utf-8") as file:
                in_csv.update((int(row["sequence"]), row["id"] or None) for row in csv.DictReader(file))
        in_journal = Counter((each["sequence"], each["id"]) for each in results)
        valued = [each for each in results if each["quality"] != "bad"]
        assert len(results) - len(valued) == bad, [each["reasons"] for each in results if each not in valued][
            :9
        ]
        given, due = Counter(each["id"] for each in valued), Counter(iter(self.made))
        calibrations = {each.id: each for each in map(load, (self.calibration, self.other_calibration))}
        wrong = sum(
            abs(each["values"]["Co"]["value"] - right.values["Co"].value) > 1e-6
            for each in valued
            for right in [calibrations[each["calibration"]].predict(self.made[each["id"]])]
        )
        lost = (due - given).total() + (in_journal - in_csv).total()
        return Tally(len(self.made), lost, (given - due).total() + (in_csv - in_journal).total(), wrong)


def scenario(short, long):
    """Register a function of a rig and a size, whose docstring names the fault with {} for that size."""

    def register(function):
        SCENARIOS[function.__name__] = (function, short, long)
        return function

    return register


@scenario(5, 200)
def kills(rig, count):
    """{} kill -9s at random moments, while files are written, renamed in and appended to"""
    daemon = rig.on_files()
    table = daemon.incoming() / "table.csv"
    table.write_text(",".join(["sample", *map(str, simulator.AXIS)]) + "\n")

    def instrument():
        rig.write(1)
        name = f"{len(rig.made)}.csv"
        (draft := daemon.incoming() / "draft.tmp").write_bytes(rig.content(name))
        draft.rename(daemon.incoming() / name)
        with table.open("a") as file:
            file.write(",".join([name := f"row-{len(rig.made)}", *map(str, rig.spectrum(name))]) + "\n")
        time.sleep(0.03)

    subscriber = daemon.socket(zmq.SUB)
    subscriber.rcvhwm, subscriber.reconnect_ivl = 0, 10
    subscriber.subscribe("result/")
    subscriber.connect(daemon.publisher)
    with rig.meanwhile(instrument):
        for _ in range(count):
            daemon.launch() if rig.random.random() < 0.25 else daemon.start()
            time.sleep(rig.random.uniform(0, 0.6))
            daemon.kill()
    daemon.start()
    rig.wait()
    stored = {(each["sequence"], each["id"]) for each in daemon.results()}
    while subscriber.poll(0):
        published = zmq.utils.jsonapi.loads(subscriber.recv_multipart()[1])
        assert (published["sequence"], published["id"]) in stored
    return rig.audit()


@scenario(6, 200)
def stalls(rig, count):
    """{} writers that stall at a random byte, of which half die and half finish"""
    daemon = rig.on_files().start()
    files = []
    for number in range(count):
        content = rig.content(name := f"stalled-{number}.csv")
        cut = rig.random.randrange(len(content) - 40)
        files.append((name, (daemon.incoming() / name).open("wb", buffering=0), content[cut:]))
        files[-1][1].write(content[:cut])
    for _, file, _ in files:
        file.close()
    assert {each["quality"] for each in daemon.results(count)} == {"bad"}
    for name, _, rest in files[::2]:
        with (daemon.incoming() / name).open("ab") as file:
            file.write(rest)
    for name, _, _ in files[1::2]:
        del rig.made[name]
    return rig.audit(bad=count)


@scenario(600, 20_000)
def burst(rig, count):
    """A burst of {:,} files"""
    daemon = rig.on_files().start()
    contents = {(name := f"burst-{number}.csv"): rig.content(name) for number in range(count)}
    for name, content in contents.items():
        (daemon.incoming() / name).write_bytes(content)
    return rig.audit()


@scenario(1, 10)
def folder_comes_and_goes(rig, count):
    """The folder deleted, renamed, and back as a copy with new inodes as after a remount; {} times each"""
    daemon = rig.on_files().start()
    folder, away = daemon.incoming(), rig.folder / "away"
    for _ in range(count):
        rig.write(5)
        rig.wait()
        shutil.rmtree(folder)
        daemon.wait_for(lambda: folder not in rig.folder.iterdir())  # Windows keeps it while it is watched
        folder.mkdir()
        rig.write(5)
        rig.wait()
        folder.rename(away)
        assert daemon.wait_for_reason("folder")["quality"] == "bad"
        shutil.copytree(away, folder, copy_function=shutil.copyfile)
        shutil.rmtree(away)
        rig.write(5)
        daemon.wait_for_reason("folder", present=False)
    return rig.audit()


@scenario(2, 30)
def no_events(rig, count):
    """A share that gives no events, with {} dated subfolders"""
    daemon = rig.on_files(events=False).start()
    for day in range(count):
        (daemon.incoming() / "2027" / str(day)).mkdir(parents=True)
        rig.write(10, f"2027/{day}")
        rig.wait()
    return rig.audit()


@contextmanager
def _closed_to_others(path, content):
    if WINDOWS:
        import _winapi

        path.with_suffix(".tmp").write_bytes(content)
        delete_only, generic_read, open_existing = 4, 0x80000000, 3
        handle = _winapi.CreateFile(
            str(path.with_suffix(".tmp")), generic_read, delete_only, 0, open_existing, 0, 0
        )
        path.with_suffix(".tmp").rename(path)
        yield
        _winapi.CloseHandle(handle)
    else:
        with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0)) as file:
            file.write(content)
        yield
        path.chmod(0o644)


@scenario(1, 10)
def locked_files(rig, count):
    """{} files that cannot be opened for a while"""
    as_root = not WINDOWS and os.geteuid() == 0  # who would open anything
    prefix = [program("setpriv"), "--bounding-set=-dac_override,-dac_read_search"] if as_root else []
    daemon = rig.on_files().start(prefix=prefix)
    for number in range(count):
        name = f"locked-{number}.csv"
        with _closed_to_others(daemon.incoming() / name, rig.content(name)):
            daemon.wait_for_reason("file_locked")
            rig.write(3)
            rig.wait(bad=-1)
        daemon.wait_for_reason("file_locked", present=False)
    return rig.audit()


@scenario(1000, 200_000)
def old_files(rig, count):
    """{:,} old files in the folder, to be skipped, and a kill while they are being noted"""
    daemon = rig.on_files(existing="skip")
    content = two_columns(simulator.AXIS[::20], simulator.AXIS[::20])
    for number in range(count):
        (daemon.incoming() / f"old-{number}.csv").write_bytes(content)
    daemon.start()
    rig.write(20)
    rig.wait()
    daemon.kill()
    rig.write(20)
    daemon.start()
    rig.wait()
    with closing(Archive(daemon.state / "journal.sqlite")) as archive:
        noted = "SELECT count(*) FROM seen"
        daemon.wait_for(lambda: archive.query(noted)[0][0] == count + 40, "every file to be noted", 900)
    return rig.audit()


@scenario(1, 10)
def full_disk(rig, count):
    """No write succeeds, as on a full disk, and then there is space again; {} times"""
    daemon = rig.on_files().start()
    process = psutil.Process(daemon.process.pid)
    usual = process.rlimit(psutil.RLIMIT_FSIZE)
    for _ in range(count):
        rig.write(10)
        rig.wait()
        process.rlimit(psutil.RLIMIT_FSIZE, (1, usual[1]))
        rig.write(10)
        status = daemon.wait_for(lambda: (now := daemon.status())["health"] == "failure" and now)
        assert (status["reasons"][0]["code"], status["quality"]) == ("journal", "bad")
        assert status["sequence"] == len(rig.made) - 10
        process.rlimit(psutil.RLIMIT_FSIZE, usual)
        daemon.wait_for_reason("journal", present=False)
    return rig.audit()


def _spoil(path, at, count=64):
    with path.open("r+b") as file:
        file.seek(at)
        file.write(b"\xa5" * count)


@scenario(5, 100)
def damaged_calibration(rig, count):
    """The calibration damaged, then the daemon's copy too, then mended"""
    own = shutil.copytree(rig.calibration, rig.folder / "calibration")
    daemon = rig.on_files(own).start()
    daemon.stop()
    _spoil(own / "arrays.npz", 500)
    daemon.start()
    rig.write(count)
    rig.wait()
    assert daemon.wait_for_reason("calibration_damaged")["quality"] != "bad"
    daemon.stop()
    _spoil(next(daemon.state.glob("calibrations/*/arrays.npz")), 500)
    daemon.start()
    rig.write(count)
    status = daemon.wait_for_reason("calibration_damaged")
    assert (status["health"], status["sequence"]) == ("failure", count)
    daemon.post("/api/streams/files/activate", {"calibration": rig.calibration})
    return rig.audit()


def _refuses_to_start(daemon, words):
    daemon.launch()
    assert daemon.process.wait(60) == 1
    assert words in daemon.log.splitlines()[-1], daemon.log


@scenario(5, 100)
def damaged_journal(rig, count):
    """The journal damaged at its start, in its middle, and emptied; never overwritten, then restored"""
    daemon = rig.on_files().start()
    rig.write(count)
    rig.wait()
    daemon.stop()
    rig.write(count)
    journal = daemon.state / "journal.sqlite"
    sound = journal.read_bytes()
    for damaged in (b"\xa5" * 100 + sound[100:], sound[:8192] + bytes(len(sound) - 8192), b""):
        journal.write_bytes(damaged)
        _refuses_to_start(daemon, "is damaged")
        assert journal.read_bytes() == damaged
    journal.write_bytes(sound)
    daemon.start()
    return rig.audit()


_STEPPING_CLOCK = """
import os, time
real = time.time_ns
time.time_ns = lambda: real() - (2 * 86_400 * 10**9 if os.path.exists(os.environ["STEPPED"]) else 0)
time.time = lambda: time.time_ns() / 1e9
"""


@scenario(5, 100)
def clock_steps_back(rig, count):
    """The daemon's clock steps back two days"""
    daemon = rig.on(folder_stream(rig.calibration, source={"settle": SETTLE}, timeout=0.5))
    (rig.folder / "sitecustomize.py").write_text(_STEPPING_CLOCK)
    path = os.pathsep.join([str(rig.folder), os.environ.get("PYTHONPATH", "")])
    daemon.start(env={"PYTHONPATH": path, "STEPPED": str(rig.folder / "stepped")})
    rig.write(count)
    rig.wait()
    (rig.folder / "stepped").touch()
    assert daemon.wait_for_reason("timeout")["quality"] == "bad"
    rig.write(count)
    results = daemon.results(2 * count)
    assert results[-1]["published_at"] < results[0]["published_at"]
    return rig.audit()


@scenario(5, 100)
def port_in_use(rig, count):
    """An output's port in use at the start, then free"""
    daemon = rig.on_files()
    rig.write(count)
    with socket.create_server(("127.0.0.1", int(daemon.publisher.rpartition(":")[2]))):
        _refuses_to_start(daemon, f"Cannot listen on {daemon.publisher}")
    daemon.start()
    return rig.audit()


MALFORMED = [
    [b""],
    [b"\xff\xfe\x00"],
    [b'{"values": [1, 2'],
    [b'{"values": "high"}'],
    [b'{"values": []}'],
    [b'{"values": [1e999]}'],
    [b"[" * 200_000],
    [b'{"other": ' + b'{"a":' * 200_000],
    [b'{"dtype": "<f8"}', b"12345"],
    [b'{"dtype": "|O"}', bytes(8)],
    [b"{}", b"", b"", b""],
    [b" " * 10_000_000],
]


@scenario(1, 20)
def malformed_messages(rig, count):
    """Malformed, deeply nested and oversized messages and files, under a 500 MB memory cap; {} rounds"""
    cap = [] if WINDOWS else [program("prlimit"), "--as=500000000"]
    daemon = rig.on(zmq_stream(rig.calibration), folder_stream(rig.calibration)).start(prefix=cap)
    stranger = daemon.socket(zmq.PUSH)
    stranger.connect(daemon.settings["stream"][0]["source"]["bind"])
    with stranger.get_monitor_socket(zmq.EVENT_DISCONNECTED) as monitor:
        for round in range(count):
            for message in MALFORMED:
                daemon.sender().send_multipart(message)
                rig.push(1)
            stranger.send(np.zeros(600_000_000, np.uint8), copy=False)
            assert monitor.poll(60_000)
            monitor.recv_multipart()
            with (daemon.incoming("files") / f"{round}.tmp").open("wb") as file:
                file.truncate(600_000_000)
            os.replace(file.name, file.name.replace(".tmp", ".csv"))  # noqa: PTH105
            assert daemon.results(1, "files", round)[0]["reasons"][0]["code"] == "too_large"
        stranger.disable_monitor()
    return rig.audit(bad=count * len(MALFORMED))


@scenario(2, 10)
def peer_freezes(rig, count):
    """A publisher that freezes, goes on, and restarts its numbering; {} times"""
    address = endpoint()
    source = {"type": "zmq", "socket": "sub", "connect": address}
    daemon = rig.on(
        {"name": "line", "calibration": rig.calibration, "source": source, "timeout": 0.4}
    ).start()
    for run in range(count):
        ids, table = [f"{run}-{row}" for row in range(30)], rig.folder / "table.csv"
        simulator.write_table(table, simulator.AXIS, np.array([*map(rig.spectrum, ids)]), {"sample": ids})
        words = ["replay", table, "--to", address, "--bind", "--topic", "spectra", "--interval", "0.01"]
        with subprocess.Popen([sys.executable, "-m", "assayd", *words], stdout=subprocess.DEVNULL) as peer:
            rig.wait(bad=-29)
            psutil.Process(peer.pid).suspend()
            try:
                assert daemon.wait_for_reason("timeout")["values"]["Co"]["value"] is None
            finally:
                psutil.Process(peer.pid).resume()
        rig.wait()
    return rig.audit()


@scenario(20, 300)
def flood_beside(rig, count):
    """Another stream flooded as fast as it takes spectra, while {} files come one by one"""
    daemon = rig.on(folder_stream(rig.calibration), zmq_stream(rig.calibration)).start()
    sender, message = daemon.sender("line"), frames(simulator.process(1)[0][0], binary=True)
    sender.sndhwm = 100
    with rig.meanwhile(lambda: sender.send_multipart(message)):
        for _ in range(count):
            rig.write(1)
            rig.wait()
    assert not any(each["late"] for each in daemon.results())
    assert daemon.status("line")["sequence"] > count
    return rig.audit()


@scenario(100, 1000)
def swaps(rig, count):
    """{:,} swaps of the calibration under load"""
    daemon = rig.on(zmq_stream(rig.calibration)).start()
    with rig.meanwhile(lambda: (rig.push(1), time.sleep(0.001))):
        for swap in range(count):
            if swap % 2:
                daemon.post("/api/streams/line/rollback")
            else:
                daemon.post("/api/streams/line/activate", {"calibration": rig.other_calibration})
    assert len({each["calibration"] for each in daemon.results()}) == 2
    return rig.audit()
