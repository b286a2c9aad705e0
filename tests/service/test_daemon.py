import signal
import socket
import sys
import time

import numpy as np
import psutil
import pytest

from assayd import load
from assayd_trainer.simulator import with_bubble
from tests.service.harness import WINDOWS, Daemon, folder_stream, zmq_stream
from tests.support import assayd


@pytest.fixture(scope="module")
def daemon(tmp_path_factory, pls, lwpls):
    streams = [
        zmq_stream(lwpls),
        zmq_stream(pls, "health"),
        zmq_stream(pls, "silent", timeout=0.3),
        zmq_stream(pls, "behind"),
        zmq_stream(pls, "alarmed", targets={"Co": {"high": 1, "filter": "mean", "window": 2}}),
        zmq_stream(pls, "fouled", timeout=0.5, targets={"Co": {"filter": "mean"}}),
        zmq_stream(None, "collecting"),
        folder_stream(pls),
    ]
    with Daemon(tmp_path_factory.mktemp("daemon"), *streams) as running:
        yield running.start(env={"PYTHONPROFILEIMPORTTIME": "1"})
        running.stop()


def codes(message):
    return [reason["code"] for reason in message["reasons"]]


def test_the_published_result_is_the_stored_one_and_what_the_calibration_predicts(daemon, lwpls, spectra):
    subscriber, calibration = daemon.subscribe(), load(lwpls)
    stored, right = daemon.send(spectra[0], id="s17"), calibration.predict(spectra[0]).values["Co"]
    assert (subscriber.receive(), subscriber.topic) == (stored, "result/line/")
    assert stored | {"measured_at": "", "published_at": "", "values": {}, "diagnostics": {}} == {
        "stream": "line",
        "sequence": 1,
        "id": "s17",
        "measured_at": "",
        "published_at": "",
        "calibration": calibration.id,
        "quality": "good",
        "reasons": [],
        "late": False,
        "values": {},
        "diagnostics": {},
    }
    assert stored["values"]["Co"] == pytest.approx(
        {"value": right.value, "unit": "g/L", "low": right.low, "high": right.high, "quality": "good"}
    )


def test_health_follows_the_results_and_is_published(daemon, spectra):
    subscriber = daemon.subscribe("status/health/")
    first = subscriber.receive()
    assert (first["health"], first["quality"], codes(first)) == ("failure", "bad", ["no_spectrum_yet"])
    for spectrum, health, code, quality in [
        (spectra[0], "normal", 0, "good"),
        (with_bubble(spectra[0]), "out_of_specification", 3, "uncertain"),
        (np.ones_like(spectra[0]), "failure", 1, "bad"),
    ]:
        sequence = daemon.send(spectrum, "health")["sequence"]
        status = next(each for each in iter(subscriber.receive, None) if each["sequence"] == sequence)
        assert (status["health"], status["health_code"], status["quality"]) == (health, code, quality)
    assert status["values"]["Co"]["value"] is None


def test_the_live_value_turns_bad_when_the_instrument_falls_silent(daemon, spectra):
    daemon.send(spectra[0], "silent")
    status = daemon.wait_for_reason("timeout", "silent")
    assert (status["quality"], status["values"]["Co"]["value"]) == ("bad", None)
    assert status["result"]["quality"] == "good"


@pytest.mark.skipif(sys.platform != "linux", reason="imitates Linux's clocks")
def test_the_live_value_is_bad_after_the_machine_has_slept(tmp_path, pls, spectra):
    """In a sleep, the boot clock goes on and the monotonic one stands still."""
    code = (
        "import os, time\n"
        "time.clock_gettime = lambda which, real=time.clock_gettime: real(which) + 3600 * (\n"
        f"    which == time.CLOCK_BOOTTIME and os.path.exists({str(tmp_path / 'slept')!r}))\n"
    )
    with Daemon(tmp_path, zmq_stream(pls, timeout=600)) as daemon:
        daemon.start_after(code)
        daemon.send(spectra[0])
        assert daemon.status()["quality"] == "good"
        (tmp_path / "slept").touch()
        assert (daemon.status()["quality"], codes(daemon.status())) == ("bad", ["timeout"])


def test_a_spectrum_measured_long_ago_is_never_the_live_value(daemon, spectra):
    assert daemon.send(spectra[0], "behind", measured_at=time.time() - 3600)["late"]
    assert (daemon.status("behind")["quality"], "only_late" in codes(daemon.status("behind"))) == (
        "bad",
        True,
    )


def test_filters_and_alarms_show_in_results_and_events(daemon, spectra):
    first, second = (daemon.send(spectra[row], "alarmed")["values"] for row in (0, 1))
    assert second["Co"]["value"] == pytest.approx((first["Co"]["raw"] + second["Co"]["raw"]) / 2)
    assert (second["Co"]["alarm"], "alarm" in second["Ni"]) == ("high", False)
    daemon.wait_for(lambda: "Co is high" in assayd("export", daemon.config, "--events").stdout)


def test_values_from_before_a_long_run_of_bad_results_are_not_averaged_in(daemon, spectra):
    daemon.send(spectra[0], "fouled")
    until = time.monotonic() + 0.5
    while time.monotonic() <= until:
        daemon.send(np.ones(201), "fouled")
    after = daemon.send(spectra[50], "fouled")["values"]["Co"]
    assert after["value"] == after["raw"]


def test_a_stream_without_a_calibration_collects_spectra(daemon):
    result = daemon.send([0.25, 0.5, 1.0], "collecting", id="s1", axis=[400, 410, 420])
    assert (result["values"], codes(result)) == ({}, ["no_calibration"])
    header, row = assayd("export", daemon.config, "--spectra", "--stream", "collecting").stdout.split()
    assert (header, row) == ("sample,measured_at,400,410,420", f"s1,{result['measured_at']},0.25,0.5,1.0")


def test_a_stray_client_leaves_a_line_in_the_log_and_no_traceback(daemon):
    with socket.create_connection(("127.0.0.1", int(daemon.url.rpartition(":")[2]))) as client:
        client.sendall(b"GET /\xff HTTP/1.1\r\n\r\n")
        assert b" 400 " in client.recv(100)
    assert "InvalidURLError" in daemon.log and "Traceback" not in daemon.log


def test_a_second_daemon_on_the_same_state_is_refused(daemon):
    assert "already running" in assayd("run", daemon.config, status=1).stderr
    assert daemon.get("/api/status")["running"]


def test_the_daemon_loads_no_heavy_library(daemon):
    loaded = {line.rpartition("|")[2].strip() for line in daemon.log.splitlines()}
    assert "numpy" in loaded
    assert not loaded & {"scipy", "sklearn", "pandas", "onnxruntime", "paho", "pymodbus", "assayd_trainer"}


@pytest.mark.skipif(WINDOWS, reason="Wine does not list a process's sockets")
def test_the_daemon_has_no_connection_that_its_config_does_not_name(daemon):
    named = [
        daemon.url,
        daemon.publisher,
        *(each["source"].get("bind", ":0") for each in daemon.settings["stream"]),
    ]
    own = {("127.0.0.1", int(address.rpartition(":")[2])) for address in named}
    assert {tuple(each.laddr) for each in psutil.Process(daemon.process.pid).net_connections()} <= own


@pytest.mark.skipif(WINDOWS, reason="needs a console")
def test_ctrl_c_tells_subscribers_and_a_restart_goes_on_counting_with_no_live_value(daemons, pls, spectra):
    daemon = daemons(zmq_stream(pls))
    daemon.send(spectra[0], sequence=1)
    subscriber = daemon.subscribe("status/")
    daemon.process.send_signal(signal.SIGINT)
    assert (
        next(each for each in iter(subscriber.receive, None) if "stopped" in codes(each))["quality"] == "bad"
    )
    assert daemon.process.wait(60) == 0
    measured_while_down = time.time() - 1.5
    daemon.start()
    assert (daemon.status()["quality"], codes(daemon.status())) == ("bad", ["no_spectrum_yet"])
    daemon.push(spectra[0], sequence=1)
    result = daemon.send(spectra[1], sequence=2, id="new")
    assert (result["sequence"], result["id"]) == (2, "new")
    assert daemon.send(spectra[2], measured_at=measured_while_down)["late"]
    assert daemon.status()["result"] == result
