import re
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.service.harness import zmq_stream
from tests.support import ROOT, program

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs systemd")


def analyze(folder, *words):
    unit = (ROOT / "systemd" / "assayd.service").read_text().replace("/opt/assayd/bin/assayd", sys.executable)
    (folder / "assayd.service").write_text(unit)
    command = [program("systemd-analyze"), *words, folder / "assayd.service"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_the_unit_is_valid_and_hardened(tmp_path):
    assert analyze(tmp_path, "verify", "--recursive-errors=no") == ""
    score = re.search(r"exposure level .*: ([\d.]+)", analyze(tmp_path, "security", "--offline=true"))
    assert float(score[1]) <= 2.0


def test_systemd_hears_of_readiness_life_and_the_stop(daemons, pls):
    daemon = daemons(zmq_stream(pls), start=False)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("")  # a free abstract name
        manager.settimeout(60)
        name = "@" + manager.getsockname()[1:].decode()
        daemon.launch(env={"NOTIFY_SOCKET": name, "WATCHDOG_USEC": "200000", "JOURNAL_STREAM": "1:1"})
        assert manager.recv(100) == b"READY=1"
        assert daemon.status()["health"] == "failure"  # a silent instrument, which is no reason to restart
        assert [manager.recv(100) for _ in range(3)] == [b"WATCHDOG=1"] * 3
        daemon.process.terminate()
        assert (
            next(each for each in iter(lambda: manager.recv(100), None) if each != b"WATCHDOG=1")
            == b"STOPPING=1"
        )
    assert "<6>ready at http://127.0.0.1:" in daemon.log


def test_the_watchdog_is_not_fed_while_a_stream_hangs(daemons, pls, spectra):
    daemon = daemons(zmq_stream(pls), start=False)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("")
        name = "@" + manager.getsockname()[1:].decode()
        daemon.start(env={"NOTIFY_SOCKET": name, "WATCHDOG_USEC": "200000"})
        with closing(sqlite3.connect(daemon.state / "journal.sqlite")) as intruder:
            intruder.execute("BEGIN IMMEDIATE")
            daemon.push(spectra[0])
            manager.settimeout(1)
            with pytest.raises(TimeoutError):
                for _ in range(1000):
                    manager.recv(100)
        manager.settimeout(60)
        assert manager.recv(100) == b"WATCHDOG=1"
    assert len(daemon.results(1)) == 1
