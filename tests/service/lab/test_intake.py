import csv
import io
import json
import os
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

import assayd as package
from assayd.service.lab.folder import ExportFolder
from assayd.spectra import read_table
from assayd_trainer import simulator
from tests.service.harness import Daemon, zmq_stream
from tests.service.lab.plant import Line
from tests.support import assayd

SPECTRA, AMOUNTS = simulator.standards(40, seed=7)
NOON = datetime(2024, 3, 4, 12, tzinfo=UTC)
STREAMS = ["ids", "faults", "corrected", "scored", "first", "second", "cli", "reused", "daily", "slips"]


def minute(number):
    return (NOON + timedelta(minutes=number)).isoformat()


@pytest.fixture(scope="module")
def daemon(tmp_path_factory, pls):
    streams = [zmq_stream(pls, name, adapt="off") for name in STREAMS]
    streams += [
        zmq_stream(pls, "timed", adapt="off", lab={"lag": 180, "window": 150, "reach": 100}),
        zmq_stream(pls, "dated", adapt="off", lab={"reach": 86_400}),
        zmq_stream(pls, "watched", adapt="off", lab={"folder": "lims"}),
        zmq_stream(None, "collected"),
    ]
    with Daemon(tmp_path_factory.mktemp("lab"), *streams) as running:
        yield running.start()


def post(daemon, text, query="", status=200):
    return daemon.post(f"/api/lab?name=lab.csv&{query}", text.encode(), status)


def test_an_id_matches_without_its_ending_and_takes_the_newest_result(daemon):
    line = Line(daemon, "ids")
    for spectrum, id in zip(SPECTRA, ["a.csv", "a.b.csv", "b", "b", "c.0"], strict=False):
        line.measure([spectrum], id=id)
    receipt = line.hand_in([{"id": id, "Co": 1} for id in ("a", "B", "c")])
    assert (receipt["added"], receipt["problems"]) == (3, [])
    assert [pair["sequence"] for pair in line.pairs()] == [1, 4, 5]


def test_a_time_less_the_lag_matches_the_mean_of_the_sound_spectra_in_the_window(daemon, pls):
    line = Line(daemon, "timed")
    for number, spectrum in enumerate([*SPECTRA[:5], np.ones(201), *SPECTRA[6:9]]):
        line.measure([spectrum], measured_at=minute(number))
    receipt = line.hand_in([{"sampled_at": minute(at), "Co": 1} for at in (7.1, 14)])
    [pair] = line.pairs()
    assert (pair["sequence"], pair["spectra"]) == (5, 2)
    published = [each.values["Co"].value for each in package.load(pls).predict_many(SPECTRA[3:5])]
    assert pair["predicted"] == pytest.approx(np.mean(published))
    assert "line 3" in receipt["problems"][0] and "within 100 s" in receipt["problems"][0]
    exported = assayd("export", daemon.config, "--training", "--stream", "timed", "--json").stdout
    assert json.loads(exported)["500"] == pytest.approx(SPECTRA[3:5, 75].mean())


def test_an_id_that_is_used_again_is_told_apart_by_its_time(daemon):
    line = Line(daemon, "reused")
    for number in range(3):
        line.measure([SPECTRA[number]], id="tank", measured_at=minute(60 * number))
    for number in (0, 1, 0):
        line.hand_in({"id": "tank", "sampled_at": minute(60 * number + 1), "Co": number})
    assert [(pair["sequence"], pair["lab"]) for pair in line.pairs()] == [(1, 0), (2, 1)]


def test_another_days_use_of_an_id_is_not_taken_silently(daemon):
    line = Line(daemon, "daily")
    line.measure(SPECTRA[:1], id="tank", measured_at=minute(0))
    line.hand_in({"id": "tank", "Co": 1})
    line.measure(SPECTRA[1:2], id="tank", measured_at=minute(1440))
    assert "result 2" in line.hand_in({"id": "tank", "Co": 2})["notes"][0]
    line.hand_in([{"id": "tank", "Co": 1}, {"id": "tank", "sampled_at": minute(1440), "Co": 2}])
    line.measure([np.ones(201)], id="tank", measured_at=minute(2880))
    assert "is flat" in line.hand_in({"id": "tank", "sampled_at": minute(2880), "Co": 3})["problems"][0]
    assert [(pair["sequence"], pair["lab"]) for pair in line.pairs()] == [(1, 1), (2, 2)]


def test_a_misspelt_column_and_a_withdrawal_of_nothing_are_reported(daemon):
    Line(daemon, "slips").measure(SPECTRA[:1], id="a")
    assert "no Co to withdraw" in post(daemon, "id,Co\na,void\n", "stream=slips")["problems"][0]
    [note] = post(daemon, "id,Co,Nii,Cu\na,1,2,3\n", "stream=slips")["notes"]
    assert '"Nii" is ignored' in note


def test_faulty_rows_are_reported_and_spoil_no_other(daemon):
    line = Line(daemon, "faults")
    for id, spectrum in {"a": SPECTRA[0], "b": SPECTRA[1], "flat": np.ones(201)}.items():
        line.measure([spectrum], id=id)
    table = "Report 17\n\nSample ID;co (g/L);NI\na;1,5;<0,1\nnone;2;\nflat;3;\n;4;\nb;1e200;2,25\n"
    receipt = post(daemon, table, "stream=faults")
    assert {(pair["id"], pair["target"], pair["lab"]) for pair in line.pairs()} == {
        ("a", "Co", 1.5),
        ("b", "Ni", 2.25),
    }
    for cause in ('line 4, column "NI"', 'the id "none"', "is flat", "no id or time", "line 8"):
        assert sum(cause in problem for problem in receipt["problems"]) == 1, receipt
    assert line.status()["lab"]["problems"] == receipt["problems"]


@pytest.mark.parametrize(
    ("table", "query", "cause"),
    [
        ("id,Co\na,1\n", "", '"stream"'),
        ("what,Co\na,1\n", "stream=faults", '"sampled_at"'),
        ("id,Cobalt\na,1\n", "stream=faults", "none of the targets"),
        ("id,Co (mg/L)\na,1000\n", "stream=faults", '"mg/L"'),
    ],
    ids=["no stream", "no id", "no target", "other unit"],
)
def test_an_unusable_table_is_refused_with_its_cause(daemon, table, query, cause):
    assert cause in post(daemon, table, query, 400)["error"]


def test_a_table_without_values_says_so(daemon):
    assert post(daemon, "id,Co\na,\n", "stream=faults")["problems"] == ["lab.csv holds no lab value."]


def test_a_table_past_the_limit_is_refused(daemon):
    assert "20,000 rows" in post(daemon, "id,Co\n" + "a,1\n" * 20_001, "stream=faults", 413)["error"]


def test_an_ambiguous_date_or_one_without_a_time_is_not_guessed(daemon):
    line = Line(daemon, "dated")
    line.measure(SPECTRA[:1], measured_at=minute(0))
    table = "sampled_at,Co\n04/03/2024 12:00,1\n"
    assert "date_order" in post(daemon, table, "stream=dated")["problems"][0]
    assert "no time of day" in post(daemon, "sampled_at,Co\n2024-03-04,1\n", "stream=dated")["problems"][0]
    assert line.pairs() == []
    assert post(daemon, table, "stream=dated&date_order=dmy")["added"] == 1


def test_rows_go_to_the_streams_that_they_name(daemon):
    for name in ("first", "second"):
        Line(daemon, name).measure(SPECTRA[:1], id="a")
    receipt = post(daemon, "stream,id,Co\nFirst,a,1\nsecond,a,2\nsecnd,a,3\n")
    assert [Line(daemon, name).pairs()[0]["lab"] for name in ("first", "second")] == [1, 2]
    assert 'Did you mean "second"' in receipt["problems"][0]


def test_an_old_file_does_not_undo_a_correction_and_a_value_can_be_withdrawn(daemon):
    line = Line(daemon, "corrected")
    line.measure(SPECTRA[:1], id="a")
    assert post(daemon, "id,Co\na,15\n", "stream=corrected")["added"] == 1
    line.measure(SPECTRA[1:2], id="a")
    assert post(daemon, "id,Co\na,1.5\n", "stream=corrected")["corrected"] == 1
    assert post(daemon, "id,Co\na,15\n", "stream=corrected")["unchanged"] == 1
    assert [(pair["sequence"], pair["lab"]) for pair in line.pairs()] == [(1, 1.5)]
    assert line.hand_in({"id": "a", "Co": "Withdrawn"})["withdrawn"] == 1
    assert line.pairs() == [] and line.status()["lab"]["values"] == 0


def test_values_are_scored_against_what_was_published(daemon):
    line = Line(daemon, "scored")
    results = line.measure(SPECTRA[:8])
    differences = 0.5 + np.linspace(-0.1, 0.1, 8)
    lab = np.array([result["values"]["Co"]["value"] for result in results]) + differences
    line.hand_in([{"id": result["id"], "Co": value} for result, value in zip(results, lab, strict=True)])
    status = line.status()
    score = status["lab"]["targets"]["Co"]
    assert (score["bias"], score["sep"]) == pytest.approx((0.5, differences.std(ddof=1)))
    assert (score["bias_significant"], score["alarm"]) == (True, "beyond_3_sep")
    assert "lab_alarm" in [reason["code"] for reason in status["reasons"]]
    assert (status["calibration"], status["shadow"]) == (results[0]["calibration"], None)
    assert "bias 0.5 (significant)" in assayd("status", daemon.config).stdout


def test_the_command_reports_refused_rows_and_fails_if_nothing_was_taken(daemon, tmp_path):
    Line(daemon, "cli").measure(SPECTRA[:1], id="a")
    table = tmp_path / "lab values.csv"
    table.write_text("id,Co\na,1\nz,2\n")
    done = assayd("lab", daemon.config, table, "--stream", "cli")
    assert "1 added" in done.stdout and "warning: lab values.csv, line 3" in done.stderr
    table.write_text("id,Co\nz,2\n")
    assert "error: " in assayd("lab", daemon.config, table, "--stream", "cli", status=1).stderr


def test_the_folder_takes_exports_oldest_first_and_leaves_them_alone(daemon):
    line, folder = Line(daemon, "watched"), daemon.folder / "lims"
    line.measure(SPECTRA[:1], id="a")
    files = {
        "3.csv": "id,Co\na,15\n",
        "2.csv": "nonsense\n",
        "1.csv": "id,Co\na,1.5\n",
        "~$1.csv": "id,Co\na,9\n",
    }
    for age, (name, text) in enumerate(files.items()):
        (folder / name).write_text(text)
        os.utime(folder / name, (age, age))
    daemon.wait_for(lambda: [pair["lab"] for pair in line.pairs()] == [1.5])
    daemon.wait_for(lambda: "2.csv needs a column" in daemon.log)
    assert {path.name: path.read_text() for path in folder.iterdir()} == files


def test_an_export_of_all_values_undoes_no_correction_made_here(daemon):
    line, export = Line(daemon, "watched"), daemon.folder / "lims" / "all.csv"

    def shows(*values):
        daemon.wait_for(lambda: tuple(pair["lab"] for pair in line.pairs()) == values)

    line.measure(SPECTRA[:1], id="a")
    line.measure(SPECTRA[1:2], id="b")
    export.write_text("id,Co\na,15\n")
    shows(15)
    line.hand_in({"id": "a", "Co": 1.5})
    export.write_text("id,Co\na,15\nb,2\n")
    shows(1.5, 2)
    export.write_text("id,Co\na,1.6\nb,2\n")
    shows(1.6, 2)


@pytest.mark.parametrize(("backlog", "due"), [(0, 3), (20, 23), (10_000, 600)])
def test_the_folder_waits_for_a_backlog_of_spectra_but_not_for_ever(tmp_path, backlog, due):
    (tmp_path / "lab.csv").write_text("id,Co\na,1\n")
    taken, now = [], 0
    folder = ExportFolder(tmp_path, lambda *_: taken.append(now), lambda: min(now, backlog))
    for now in range(700):
        folder.look(now)
    assert taken == [due]


def test_collected_spectra_and_their_values_make_a_training_table(daemon, tmp_path):
    line = Line(daemon, "collected")
    ids = [result["id"] for result in line.measure(SPECTRA[:6], axis=simulator.AXIS.tolist())]
    line.hand_in(
        [{"id": id, "analyst": "night shift", "Co": AMOUNTS[at, 0]} for at, id in enumerate(ids[:5])]
    )
    line.hand_in({"id": ids[0], "Ni": 2.5})
    text = assayd("export", daemon.config, "--training", "--stream", "collected").stdout
    (tmp_path / "table.csv").write_text(text)
    table = read_table(tmp_path / "table.csv")
    assert table.ids == ids[:5] and "analyst" not in next(csv.reader(io.StringIO(text)))
    np.testing.assert_array_equal(table.spectra, SPECTRA[:5])
    np.testing.assert_array_equal(table.numbers("Co"), AMOUNTS[:5, 0])
    np.testing.assert_array_equal(table.numbers("Ni"), [2.5, *[np.nan] * 4])
