"""Faults while messages arrive: malformed ones, frozen peers, floods and swaps."""

import os
import subprocess
import sys
import time

import numpy as np
import psutil
import zmq

from assayd_trainer import simulator
from tests.service.faults.rig import scenario
from tests.service.harness import WINDOWS, endpoint, folder_stream, frames, zmq_stream
from tests.support import program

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
