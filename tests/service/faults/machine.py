"""Faults of the daemon's own machine: its disk, its stored data, its clock and its ports."""

import shutil
import socket

import psutil

from tests.service.faults.rig import SETTLE, scenario
from tests.service.harness import folder_stream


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
time.time_ns = lambda: real() - (2 * 86_400 * 10**9 if os.path.exists({sign!r}) else 0)
time.time = lambda: time.time_ns() / 1e9
"""


@scenario(5, 100)
def clock_steps_back(rig, count):
    """The daemon's clock steps back two days"""
    daemon = rig.on(folder_stream(rig.calibration, source={"settle": SETTLE}, timeout=0.5))
    daemon.start_after(_STEPPING_CLOCK.format(sign=str(rig.folder / "stepped")))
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
