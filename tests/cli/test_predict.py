import csv
import json

import numpy as np
import pytest

from assayd import load
from assayd_trainer import simulator
from tests.support import assayd, simulated_calibration

SPECTRA, AMOUNTS = simulator.process(6)


@pytest.fixture(scope="module")
def calibration(tmp_path_factory):
    folder = tmp_path_factory.mktemp("predict") / "metals"
    simulated_calibration(folder)
    return folder


def table(path, spectra=SPECTRA, **columns):
    simulator.write_table(path, simulator.AXIS, spectra, {"sample": [*"abcde", "=1+1"], **columns})
    return path


def test_json_has_a_line_a_spectrum_in_input_order_as_python_gives_it(calibration, tmp_path):
    np.savetxt(tmp_path / "one.txt", np.c_[simulator.AXIS, SPECTRA[2]][::-1])
    printed = assayd("predict", calibration, tmp_path / "one.txt", table(tmp_path / "t.csv"), "--json").stdout
    results = [json.loads(line) for line in printed.splitlines()]
    assert [result["id"] for result in results] == ["one.txt", *"abcde", "=1+1"]
    wanted = [result.values["Co"].value for result in load(calibration).predict_many(SPECTRA[[2, *range(6)]])]
    assert [result["values"]["Co"]["value"] for result in results] == pytest.approx(wanted)


def test_csv_keeps_ids_as_text_and_a_flat_row_spoils_no_other(calibration, tmp_path):
    path = table(tmp_path / "t.csv", np.vstack([np.ones(len(simulator.AXIS)), SPECTRA[1:]]))
    rows = list(csv.DictReader(assayd("predict", calibration, path).stdout.splitlines()))
    assert [(row["quality"], row["Co"] == "") for row in rows] == [("bad", True)] + [("good", False)] * 5
    assert rows[-1]["id"] == "'=1+1"


def test_an_unreadable_file_is_a_bad_result_and_the_others_go_on(calibration, tmp_path):
    (tmp_path / "junk.csv").write_text("nothing to see\n")
    done = assayd(
        "predict", calibration, tmp_path / "junk.csv", table(tmp_path / "t.csv"), "--json", status=1
    )
    assert [json.loads(line)["quality"] for line in done.stdout.splitlines()] == ["bad"] + ["good"] * 6
    assert "junk.csv" in done.stderr


def test_validate_scores_the_test_rows_that_have_a_reference(calibration, tmp_path):
    cobalt = np.r_[AMOUNTS[:5, 0] - 1, np.nan]
    path = table(tmp_path / "t.csv", set=["train", "Test", "test", "test", "test", "test"], co=cobalt)
    found = json.loads(assayd("validate", calibration, path, "--json").stdout)
    assert (list(found), found["Co"]["rows"]) == (["Co"], 4)
    assert (found["Co"]["rmsep"], found["Co"]["bias"]) == pytest.approx((1, 1), abs=0.1)
    assert "RMSEP" in assayd("validate", calibration, path, "--set", "all").stdout


def test_validate_names_the_columns_that_it_misses(calibration, tmp_path):
    assert "Co or Ni or Cr" in assayd("validate", calibration, table(tmp_path / "t.csv"), status=1).stderr
