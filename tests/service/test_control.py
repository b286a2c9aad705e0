import json
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from assayd import load
from assayd_trainer import simulator
from tests.service.harness import Daemon, zmq_stream
from tests.support import assayd, trained


@pytest.fixture(scope="module")
def daemon(tmp_path_factory, pls, other_pls):
    streams = [zmq_stream(pls, name) for name in ("shadowed", "guarded", "re actor")]
    graded = zmq_stream(None, "graded", grades={"summer": pls, "winter": other_pls})
    with Daemon(tmp_path_factory.mktemp("control"), *streams, graded) as running:
        yield running.start()
        running.stop()


def test_changes_are_audited_and_outlast_a_kill_and_the_original_folder(daemons, pls, other_pls, spectra):
    daemon = daemons(zmq_stream(pls))
    first, second = load(pls).id, load(other_pls).id
    shutil.copytree(other_pls, daemon.folder / "new")
    assayd("activate", daemon.config, "new", "--why", "=new lamp", "--who", "shift 2", cwd=daemon.folder)
    assert "function check" in assayd("maintenance", daemon.config, "on").stdout
    shutil.rmtree(daemon.folder / "new")
    daemon.restart(kill=True)
    result = daemon.send(spectra[0])
    assert (result["calibration"], result["quality"]) == (second, "uncertain")
    assert (daemon.status()["health"], daemon.status()["maintenance"]) == ("function_check", True)
    daemon.post("/api/streams/line/maintenance", {"on": False})
    assayd("rollback", daemon.config)
    result = daemon.send(spectra[0])
    assert (result["calibration"], result["quality"]) == (first, "good")
    again = assayd("export", daemon.config, "--json", "--calibration", pls).stdout.splitlines()
    assert [json.loads(line)["values"]["Co"]["quality"] for line in again] == ["uncertain", "good"]
    assert "no earlier" in daemon.post("/api/streams/line/rollback", status=400)["error"]

    daemon.settings["stream"][0]["calibration"] = other_pls
    daemon.write_config()
    assert daemon.restart().status()["calibration"] == second
    trail = [
        json.loads(line) for line in assayd("export", daemon.config, "--audit", "--json").stdout.splitlines()
    ]
    assert [(each["action"], each["old"], each["new"]) for each in trail] == [
        ("activate", None, first),
        ("activate", first, second),
        ("maintenance", "off", "on"),
        ("maintenance", "on", "off"),
        ("rollback", second, first),
        ("activate", first, second),
    ]
    assert (trail[1]["who"], trail[1]["why"], trail[-1]["who"]) == ("shift 2", "=new lamp", "config")
    daemon.stop()
    with closing(sqlite3.connect(daemon.state / "journal.sqlite")) as journal:
        for statement in ("DELETE FROM audit", "UPDATE audit SET who = ''"):
            with pytest.raises(sqlite3.IntegrityError, match="append-only"):
                journal.execute(statement)


def test_a_shadow_is_compared_but_not_published_until_it_is_activated(daemon, pls, other_pls, spectra):
    active, other = load(pls), load(other_pls)
    assayd("shadow", daemon.config, "shadowed", other_pls)
    assert daemon.send(spectra[0], "shadowed")["calibration"] == active.id
    shadow = daemon.wait_for(lambda: (each := daemon.status("shadowed")["shadow"])["compared"] and each)
    difference = other.predict(spectra[0]).values["Co"].value - active.predict(spectra[0]).values["Co"].value
    assert shadow["mean_difference"]["Co"] == pytest.approx(difference)
    assayd("activate", daemon.config, "shadowed")
    assert daemon.send(spectra[0], "shadowed")["calibration"] == other.id
    assert daemon.status("shadowed")["shadow"] is None


def test_a_damaged_or_unfitting_calibration_leaves_the_old_one_running(
    daemon, pls, other_pls, spectra, tmp_path
):
    (shutil.copytree(other_pls, tmp_path / "damaged") / "arrays.npz").write_bytes(b"")
    standards, amounts = simulator.standards(20)
    simulator.write_table(tmp_path / "t.csv", simulator.AXIS[:50], standards[:, :50], {"Co": amounts[:, 0]})
    model = {"name": "pls", "components": 3}
    trained(tmp_path / "narrow", data=tmp_path / "t.csv", targets=["Co"], steps=[], model=model)
    assert daemon.send(spectra[0], "guarded", measured_at=1)["late"]  # so it is only in the journal
    for name, words in [("damaged", "is damaged"), ("narrow", "does not fit"), ("absent", "does not exist")]:
        answer = daemon.post("/api/streams/guarded/activate", {"calibration": tmp_path / name}, status=400)
        assert words in answer["error"]
    assert daemon.send(spectra[0], "guarded")["calibration"] == load(pls).id


def test_the_grade_comes_from_the_message_or_else_from_a_command(daemon, pls, other_pls, spectra):
    for header in ({}, {"grade": "spring"}):
        result = daemon.send(spectra[0], "graded", **header)
        assert (result["quality"], result["reasons"][0]["code"]) == ("bad", "unknown_grade")
    assayd("activate", daemon.config, "graded", "--grade", "winter")
    chosen, named = daemon.send(spectra[0], "graded"), daemon.send(spectra[0], "graded", grade="summer")
    assert (chosen["grade"], chosen["calibration"]) == ("winter", load(other_pls).id)
    assert (named["grade"], named["calibration"]) == ("summer", load(pls).id)
    assert np.isfinite(named["values"]["Co"]["value"])


def test_a_command_needs_to_be_told_which_of_several_streams(daemon):
    assert "Name a stream" in assayd("maintenance", daemon.config, "on", status=1).stderr
    assayd("maintenance", daemon.config, "re actor", "ON")
    assert daemon.status("re actor")["maintenance"]
