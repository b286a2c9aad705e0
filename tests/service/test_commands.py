import csv
import json
import shutil

import numpy as np
import pytest

from assayd import load
from assayd.service.config import read_config
from assayd.spectra import read_table
from assayd_trainer import simulator
from tests.service.harness import Daemon, folder_stream, free_port, zmq_stream
from tests.support import ROOT, assayd

IDS = ["=first", "second, å", "third"]


@pytest.fixture(scope="module")
def daemon(tmp_path_factory, pls, spectra):
    """A daemon into which a table has been replayed, once through each kind of source."""
    folder = tmp_path_factory.mktemp("commands")
    simulator.write_table(folder / "run.csv", simulator.AXIS, spectra[:3], {"sample": IDS})
    with Daemon(folder, zmq_stream(pls), folder_stream(pls)) as running:
        running.start()
        assayd(
            "replay", folder / "run.csv", "--to", running.settings["stream"][0]["source"]["bind"], "--binary"
        )
        running.results(3)
        assayd("replay", folder / "run.csv", "--to", running.incoming("files"))
        running.results(3, "files")
        yield running
        running.stop()


def exported(daemon, *words):
    return [
        json.loads(line) for line in assayd("export", daemon.config, "--json", *words).stdout.splitlines()
    ]


def cobalt(results):
    return [each["values"]["Co"]["value"] for each in results]


@pytest.mark.parametrize("stream", ["line", "files"])
def test_replay_sends_each_row_with_its_id(daemon, pls, spectra, stream):
    results = daemon.results(stream=stream)
    assert [(each["id"], each["late"]) for each in results] == [(id, False) for id in IDS]
    assert cobalt(results) == pytest.approx(
        [each.values["Co"].value for each in load(pls).predict_many(spectra[:3])]
    )


def test_status_shows_the_live_values(daemon):
    text = assayd("status", daemon.config, "--check").stdout
    assert "line: normal" in text
    assert f"Co = {cobalt(daemon.results())[-1]:.6g} g/L" in text


def test_export_gives_the_published_results_as_json_and_as_safe_csv(daemon):
    assert exported(daemon) == daemon.results() + daemon.results(stream="files")
    rows = list(csv.DictReader(assayd("export", daemon.config, "--stream", "files").stdout.splitlines()))
    assert [row["id"] for row in rows] == ["'=first", *IDS[1:]]
    assert [float(row["Co"]) for row in rows] == cobalt(daemon.results(stream="files"))


def test_export_selects_by_time_and_sequence(daemon):
    results = daemon.results()
    until = daemon.results(stream="files")[0]["measured_at"]
    assert exported(daemon, "--since", "2020-01-01", "--until", until, "--after", 1) == results[1:]


def test_stored_spectra_are_predicted_again_by_any_calibration(daemon, lwpls, spectra):
    again = exported(daemon, "--stream", "line", "--calibration", lwpls)
    assert {each["calibration"] for each in again} == {load(lwpls).id}
    assert cobalt(again) == pytest.approx(
        [each.values["Co"].value for each in load(lwpls).predict_many(spectra[:3])]
    )
    by_id = exported(daemon, "--stream", "line", "--calibration", daemon.status()["calibration"])
    assert cobalt(by_id) == pytest.approx(cobalt(daemon.results()))


def test_spectra_with_lab_values_are_exported_as_a_training_table(daemon, spectra, tmp_path):
    daemon.post("/api/lab?stream=line", {"id": "third", "Co": 5.0})
    (tmp_path / "t.csv").write_text(assayd("export", daemon.config, "--training", "--stream", "line").stdout)
    table = read_table(tmp_path / "t.csv")
    assert (table.ids, table.numbers("Co").tolist()) == (["third"], [5.0])
    assert np.allclose(table.spectra, spectra[2])


def test_a_backup_of_a_live_journal_is_a_state_folder_that_works(daemon, daemons, pls, spectra):
    restored = daemons(zmq_stream(pls), start=False)
    assayd("backup", daemon.config, restored.state)
    assert "exists already" in assayd("backup", daemon.config, restored.state, status=1).stderr
    assert not (restored.state / "token").exists()
    [down] = json.loads(assayd("status", restored.config, "--json").stdout)["streams"]
    assert (down["quality"], down["reasons"][0]["code"], down["sequence"]) == ("bad", "not_running", 3)
    assert exported(restored, "--stream", "line") == daemon.results()
    assert restored.start().send(spectra[0])["sequence"] == 4


def test_check_passes_a_running_daemons_config_and_prints_the_tag_map(daemon, pls):
    text = assayd("check", daemon.config).stdout
    assert f"calibration: {load(pls).id}; Co (g/L), Ni (g/L), Cr (g/L); 350-750 nm" in text
    assert "result/files/" in text


def test_check_names_every_fault_and_changes_nothing(daemon, daemons, pls):
    taken = daemon.settings["stream"][0]["source"]
    streams = (
        zmq_stream(pls, "a", source=taken),
        zmq_stream(pls, "b", source=taken, targets={"co2": {"low": 1}}),
    )
    faulty = daemons(*streams, folder_stream("absent"), start=False)
    faulty.incoming("files").rmdir()
    errors = assayd("check", faulty.config, status=1).stderr
    for words in ("Cannot listen", "in the config twice", 'no target "co2"', "cannot be read", "not exist"):
        assert words in errors
    assert [path.name for path in faulty.folder.iterdir()] == ["daemon.toml"]


def test_init_writes_a_config_that_passes_the_check_and_never_overwrites_one(tmp_path):
    assayd("init", cwd=tmp_path)
    config = tmp_path / "daemon.toml"
    config.write_text(config.read_text().replace("8750", str(free_port())))
    assert "ready to run" in assayd("check", config).stdout
    assert "exists already" in assayd("init", config, status=1).stderr


def test_the_example_config_is_valid(tmp_path):
    config = read_config(shutil.copyfile(ROOT / "calibrations" / "daemon.toml", tmp_path / "daemon.toml"))
    assert len(config.streams) == 2
