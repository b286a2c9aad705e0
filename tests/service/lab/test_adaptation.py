import sqlite3
from contextlib import closing

import numpy as np
import pytest

from assayd.spectra import read_table
from assayd_trainer import simulator
from tests.service.harness import zmq_stream
from tests.service.lab.plant import Line, auto_stream
from tests.support import assayd, shared, trained

CLEAN, AMOUNTS = simulator.standards(70, seed=7)
SPECTRA = CLEAN + 0.05 * np.exp(-0.5 * ((simulator.AXIS - 500) / 50) ** 2)  # a film on the window
COBALT = AMOUNTS[:, 0]
TEST = (SPECTRA[30:], "Co", COBALT[30:])


def codes(line):
    return [reason["code"] for reason in line.status()["reasons"]]


def test_ten_lab_values_move_corn_to_another_instrument_and_a_typo_changes_nothing(daemons, tmp_path):
    table = read_table(shared("data/corn/mp6.csv"))
    steps = [{"name": "savgol", "window": 15, "polyorder": 2, "deriv": 1}]
    model = {"name": "lwpls", "components": 10, "phi": 1.0}
    trained(tmp_path / "m5", data=shared("data/corn/m5.csv"), targets=["protein"], steps=steps, model=model)
    test, protein = np.array(table.words("set")) == "test", table.numbers("protein")
    line, rows = Line(daemons(auto_stream(tmp_path / "m5"))), (table.spectra[test], "protein", protein[test])
    before = line.check(*rows)
    line.teach(table.spectra[~test][:10], protein=protein[~test][:10])
    after = line.check(*rows)
    assert before.rmsep > 0.7 and before.good == 0
    assert after.rmsep < 0.35 and after.good > 0.7 and after.misled <= 0.15
    line.teach(table.spectra[~test][10:11], protein=10 * protein[~test][10:11])
    assert line.check(*rows).rmsep == pytest.approx(after.rmsep)
    assert line.pairs()[-1]["held"] and "lab_alarm" in codes(line)
    assert ",held," in assayd("export", line.daemon.config, "--training").stdout.splitlines()[-1]


def test_a_proposal_runs_in_shadow_until_it_is_activated(daemons, lwpls):
    line = Line(daemons(zmq_stream(lwpls)))
    original, before = line.status()["calibration"], line.check(*TEST)
    ids = line.teach(SPECTRA[:10], Co=COBALT[:10])
    status = line.status()
    update = status["lab"]["update"]
    assert (status["calibration"], status["shadow"]["calibration"]) == (original, update["calibration"])
    assert update["targets"]["Co"]["updated"] < update["targets"]["Co"]["published"] / 5
    assert line.check(*TEST).rmsep == pytest.approx(before.rmsep)

    assert "is active" in assayd("activate", line.daemon.config).stdout
    assert line.check(*TEST).rmsep < before.rmsep / 10

    line.hand_in({"id": ids[3], "Co": "withdrawn"})
    assert line.status()["calibration"] == update["calibration"] and "lab_corrected" in codes(line)
    line.daemon.post("/api/streams/line/activate", {})
    line.daemon.wait_for_reason("lab_corrected", present=False)


def test_a_proposal_ends_with_its_trained_calibration_and_returns_with_it(daemons, pls, other_pls):
    line = Line(daemons(zmq_stream(pls)))
    line.teach(SPECTRA[:6], Co=COBALT[:6])
    proposed = line.status()["shadow"]["calibration"]
    status = line.daemon.post("/api/streams/line/activate", {"calibration": other_pls})
    assert (status["shadow"], status["lab"]["update"]) == (None, None)
    assert "lab_alarm" not in [reason["code"] for reason in status["reasons"]]
    assert line.daemon.post("/api/streams/line/rollback", {})["shadow"]["calibration"] == proposed


def test_an_update_that_runs_nowhere_is_activated_by_its_id(daemons, pls, other_pls):
    line = Line(daemons(zmq_stream(pls)))
    line.daemon.post("/api/streams/line/shadow", {"calibration": other_pls})
    line.teach(SPECTRA[:6], Co=COBALT[:6])
    update = line.status()["lab"]["update"]["calibration"]
    assert f"activate CONFIG {update}" in assayd("status", line.daemon.config).stdout
    assert "(better)" in assayd("activate", line.daemon.config, update).stdout
    assert line.daemon.restart(kill=True).send(SPECTRA[7])["calibration"] == update
    assert not (line.daemon.state / "calibrations" / update).exists()


def test_a_correction_leaves_no_trace_and_a_restart_changes_nothing(daemons, lwpls):
    line = Line(daemons(auto_stream(lwpls)))
    ids = line.teach(SPECTRA[:10], Co=COBALT[:10], Ni=AMOUNTS[:10, 1])
    learned, errors = line.status()["calibration"], line.check(*TEST).errors
    audit = line.daemon.get("/api/audit")
    assert line.hand_in({"id": ids[4], "Co": COBALT[4]})["unchanged"] == 1
    assert line.daemon.get("/api/audit") == audit and "10 lab samples" in str(audit)

    line.hand_in({"id": ids[4], "Co": COBALT[4] + 0.02})
    assert line.status()["calibration"] != learned
    line.daemon.restart(kill=True)
    line.hand_in({"id": ids[4], "Co": COBALT[4]})
    assert line.status()["calibration"] == learned

    lab = line.status()["lab"]
    line.daemon.restart(kill=True)
    assert (line.status()["calibration"], line.status()["lab"]) == (learned, lab)
    np.testing.assert_allclose(line.check(*TEST).errors, errors, atol=1e-7)


def test_a_rollback_holds_until_there_is_something_new_to_learn(daemons, pls):
    line = Line(daemons(auto_stream(pls)))
    original = line.status()["calibration"]
    line.teach(SPECTRA[:8], Co=COBALT[:8])
    line.daemon.post("/api/streams/line/rollback", {})
    line.daemon.restart()
    line.teach(SPECTRA[8:9], Co=10 * COBALT[8:9])
    assert line.status()["calibration"] == original
    line.teach(SPECTRA[9:10], Co=COBALT[9:10])
    assert line.status()["calibration"] != original


def test_withdrawing_the_values_brings_the_trained_calibration_back(daemons, pls):
    line = Line(daemons(auto_stream(pls)))
    original = line.status()["calibration"]
    ids = line.teach(CLEAN[:5], Co=COBALT[:5] + 1)
    assert line.status()["calibration"] != original
    line.hand_in([{"id": id, "Co": "void"} for id in ids])
    assert (line.status()["calibration"], line.status()["shadow"]) == (original, None)


def test_values_that_were_stored_and_not_yet_learned_are_learned_at_the_start(daemons, pls):
    line = Line(daemons(zmq_stream(pls, adapt="off")))
    original = line.status()["calibration"]
    line.teach(SPECTRA[:8], Co=COBALT[:8])
    line.daemon.settings["stream"][0]["adapt"] = "auto"
    line.daemon.write_config()
    line.daemon.restart(kill=True)
    line.daemon.wait_for(lambda: line.status()["calibration"] != original)


def test_each_grade_learns_from_its_own_samples_and_a_persons_shadow_stays(daemons, pls, other_pls, lwpls):
    line = Line(daemons(auto_stream(None, grades={"a": pls, "b": other_pls}, grade="a")))
    shadow = line.daemon.post("/api/streams/line/shadow", {"calibration": lwpls})["shadow"]["calibration"]
    before = [line.measure(SPECTRA[:1], grade=grade)[0]["calibration"] for grade in "ab"]
    for result, value in zip(line.measure(SPECTRA[:8], grade="b"), COBALT, strict=False):
        line.hand_in({"id": result["id"], "Co": value})
    after = [line.measure(SPECTRA[:1], grade=grade)[0]["calibration"] for grade in "ab"]
    assert after[0] == before[0] and after[1] != before[1]
    assert line.status()["shadow"]["calibration"] == shadow


def test_every_update_is_one_step_from_the_trained_calibration_and_of_bounded_size(daemons, lwpls):
    line = Line(daemons(auto_stream(lwpls, lab={"size": 6})))
    original = line.status()["calibration"]
    line.follow(SPECTRA[:12], "Co", COBALT[:12])
    assert line.status()["lab"]["update"]["samples"] == 6
    line.daemon.stop()
    with closing(sqlite3.connect(line.daemon.state / "journal.sqlite")) as journal:
        assert journal.execute("SELECT DISTINCT parent FROM updates").fetchall() == [(original,)]
