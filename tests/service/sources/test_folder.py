import os
import signal
import time

import numpy as np
import pytest

from assayd import load
from assayd.service.sources.folder_watch import LATE_SECONDS
from assayd_trainer.simulator import AXIS
from tests.service.harness import WINDOWS, Daemon, folder_stream, two_columns

HEADER = ",".join(["sample", *(f"{position:g}" for position in AXIS)]) + "\n"
QUICK = {"settle": 0.2}
PATIENT = {"settle": 3000}  # whatever has a result here was read at once
SOURCES = {
    "closed": PATIENT,
    "renamed": PATIENT,
    "overwritten": QUICK,
    "growing": QUICK,
    "unheard": QUICK | {"events": False},
    "dated": QUICK,
    "patterns": QUICK | {"include": ["*.csv", "*.log"], "exclude": ["dark*", "archive"]},
    "littered": QUICK,
    "paused": QUICK,
    "unfinished": QUICK,
    "mended": QUICK,
    "torn": PATIENT,
    "torn-file": QUICK,
    "torn-table": QUICK,
    "overtaken": {"settle": 1.5},
    "small": QUICK | {"max_file_mb": 0.001},
}


@pytest.fixture(scope="module")
def daemon(tmp_path_factory, pls):
    streams = (folder_stream(pls, name, source) for name, source in SOURCES.items())
    with Daemon(tmp_path_factory.mktemp("folders"), *streams) as running:
        yield running.start()
        running.stop()


def row(name, values):
    return ",".join([name, *map(str, values)]) + "\n"


def ids_so_far(daemon, stream, spectrum):
    """Every id that came before a last file, which is found only after any file before it has settled."""
    (daemon.incoming(stream) / "last.csv").write_bytes(two_columns(AXIS, spectrum).rstrip())
    daemon.wait_for(lambda: "last.csv" in [each["id"] for each in daemon.results(stream=stream)])
    return [each["id"] for each in daemon.results(stream=stream) if each["id"] != "last.csv"]


@pytest.mark.skipif(WINDOWS, reason="Windows reports no close")
def test_a_whole_file_is_read_at_its_close_and_left_unchanged(daemon, pls, spectra):
    path, content = daemon.incoming("closed") / "å 1.csv", two_columns(AXIS, spectra[0])
    path.write_bytes(content)
    [result] = daemon.results(1, "closed")
    assert (result["id"], result["file"], result["late"]) == ("å 1.csv", "å 1.csv", False)
    assert result["values"]["Co"]["value"] == pytest.approx(load(pls).predict(spectra[0]).values["Co"].value)
    assert path.read_bytes() == content


def test_a_file_is_read_at_its_rename_and_not_again_for_another_name(daemon, spectra):
    folder = daemon.incoming("renamed")
    for number, name in enumerate(["first.csv", "second.csv"]):
        (folder / "draft.tmp").write_bytes(two_columns(AXIS, spectra[number]))
        (folder / "draft.tmp").rename(folder / name)
        daemon.results(number + 1, "renamed")
        (folder / name).rename(folder / f"done-{name}")
    assert [each["id"] for each in daemon.results(2, "renamed")] == ["first.csv", "second.csv"]


def test_a_file_written_again_is_new_only_with_other_content(daemon, spectra):
    path = daemon.incoming("overwritten") / "latest.csv"
    for count, number in enumerate([0, 1, 0], 1):
        path.write_bytes(two_columns(AXIS, spectra[number]))
        daemon.results(count, "overwritten")
    path.write_bytes(two_columns(AXIS, spectra[0]))
    assert ids_so_far(daemon, "overwritten", spectra[2]) == ["latest.csv"] * 3


@pytest.mark.parametrize("stream", ["growing", "unheard"])
def test_each_row_of_a_growing_table_is_predicted_once_and_only_when_whole(daemon, pls, spectra, stream):
    rows = [row(f"s{number}", spectra[number]) for number in range(3)]
    with (daemon.incoming(stream) / "day.csv").open("a") as table:
        for count, text in enumerate([HEADER + rows[0], rows[1], rows[2] + rows[2]], 1):
            table.write(text)
            table.flush()
            daemon.results(count, stream)
    assert ids_so_far(daemon, stream, spectra[3]) == ["s0", "s1", "s2", "s2"]
    values = [each["values"]["Ni"]["value"] for each in daemon.results(stream=stream)[:3]]
    assert values == pytest.approx([each.values["Ni"].value for each in load(pls).predict_many(spectra[:3])])


def test_files_in_new_dated_subfolders_are_found(daemon, spectra):
    for day in (1, 2):
        (folder := daemon.incoming("dated") / "2027" / f"01-0{day}").mkdir(parents=True)
        (folder / "a.csv").write_bytes(two_columns(AXIS, spectra[day]))
    files = sorted(each["file"] for each in daemon.results(2, "dated"))
    assert files == ["2027/01-01/a.csv", "2027/01-02/a.csv"]


def test_include_and_exclude_choose_the_files(daemon, spectra):
    (daemon.incoming("patterns") / "Archive").mkdir()
    for name in ("a.CSV", "b.txt", "Dark 1.csv", "Archive/c.csv", "d.log"):
        (daemon.incoming("patterns") / name).write_bytes(two_columns(AXIS, spectra[0]))
    assert sorted(ids_so_far(daemon, "patterns", spectra[1])) == ["a.CSV", "d.log"]


def test_logs_and_lock_files_give_no_result(daemon, spectra):
    names = ["run.log", "log.txt", "Error_Log.txt", "~$day.xlsx", ".~lock.a.csv#", "a.csv.lock", "Thumbs.db"]
    names += ["log.csv", "ErrorLog.csv", "Log20270102.txt", "LOCK", "a.csv.new", "a.csv.tmp1234", "a.$$$"]
    for name in names:
        (daemon.incoming("littered") / name).write_text("10:15 lamp on\n")
    if not WINDOWS:
        os.mkfifo(daemon.incoming("littered") / "pipe.csv")
    (daemon.incoming("littered") / "spectra_log.csv").write_text(HEADER + row("kept", spectra[0]))
    assert ids_so_far(daemon, "littered", spectra[1]) == ["kept"]


def test_a_writer_that_pauses_inside_the_last_number_is_waited_for(daemon, pls, spectra):
    content = two_columns(AXIS, spectra[0])
    with (daemon.incoming("paused") / "slow.csv").open("wb", buffering=0) as file:
        file.write(content[:-9])
        assert ids_so_far(daemon, "paused", spectra[1]) == []
        file.write(content[-9:])
    value = daemon.results(2, "paused")[1]["values"]["Ni"]["value"]
    assert value == pytest.approx(load(pls).predict(spectra[0]).values["Ni"].value)


@pytest.mark.skipif(WINDOWS, reason="Windows reports no close")
def test_a_table_that_is_half_written_over_gives_no_mixed_row(daemon, spectra):
    old, new = ((HEADER + row(f"s{at}", (f"{each:+.6f}" for each in spectra[at]))).encode() for at in (0, 1))
    (path := daemon.incoming("torn") / "a.csv").write_bytes(old)
    daemon.results(1, "torn")
    with path.open("r+b", buffering=0) as file:
        file.write(new[:-1000])
        time.sleep(0.3)
        file.write(new[-1000:])
    (daemon.incoming("torn") / "b.csv").write_bytes(two_columns(AXIS, spectra[2]))
    assert [each["id"] for each in daemon.results(3, "torn")] == ["s0", "s1", "b.csv"]


@pytest.mark.parametrize("stream", ["torn-file", "torn-table"])
def test_a_writer_that_pauses_long_while_writing_over_a_spectrum_is_waited_for(daemon, pls, spectra, stream):
    def content(values):
        cells = [f"{each:+.6f}" for each in values]
        lines = map("{:g},{}\n".format, AXIS, cells) if stream == "torn-file" else HEADER + row("s", cells)
        return "".join(lines).encode()

    (path := daemon.incoming(stream) / "a.csv").write_bytes(content(spectra[0]))
    daemon.results(1, stream)
    with path.open("r+b", buffering=0) as file:
        file.write(content(spectra[1])[:-500])
        time.sleep(1.5)  # longer than a file that is merely open is waited for
        file.write(content(spectra[1])[-500:])
    values = [each["values"]["Ni"]["value"] for each in daemon.results(2, stream)]
    expected = load(pls).predict_many(spectra[:2].round(6))
    assert values == pytest.approx([each.values["Ni"].value for each in expected])


def test_a_last_newline_that_comes_late_gives_no_second_result(daemon, spectra):
    path = daemon.incoming("unfinished") / "a.csv"
    path.write_bytes(two_columns(AXIS, spectra[0]).rstrip())
    daemon.results(1, "unfinished")
    with path.open("ab") as file:
        file.write(b"\n")
    assert ids_so_far(daemon, "unfinished", spectra[1]) == ["a.csv"]


@pytest.mark.skipif(WINDOWS, reason="Windows reports no close")
def test_a_file_that_settles_after_a_newer_one_does_not_become_the_live_value(daemon, spectra):
    older, newer = (daemon.incoming("overtaken") / name for name in ("older.csv", "newer.csv"))
    older.write_bytes(two_columns(AXIS, spectra[0]).rstrip())
    daemon.wait_for(lambda: time.time() > older.stat().st_ctime + 0.2)
    newer.write_bytes(two_columns(AXIS, spectra[1]))
    results = daemon.results(2, "overtaken")
    assert [(each["id"], each["late"]) for each in results] == [("newer.csv", False), ("older.csv", True)]
    assert daemon.status("overtaken")["result"]["id"] == "newer.csv"


def test_an_unreadable_file_gives_one_bad_result_and_a_proper_one_when_mended(daemon, spectra):
    path = daemon.incoming("mended") / "a.csv"
    path.write_bytes(np.random.default_rng(0).bytes(3000))
    [bad] = daemon.results(1, "mended")
    assert (bad["quality"], bad["values"]["Co"]["value"]) == ("bad", None)
    assert "a.csv" in bad["reasons"][0]["message"]
    path.write_bytes(two_columns(AXIS, spectra[0]))
    assert daemon.results(2, "mended")[1]["quality"] == "good"


def test_a_file_over_the_limit_is_refused_by_its_size(daemon, spectra):
    (daemon.incoming("small") / "a.csv").write_bytes(two_columns(AXIS, spectra[0]))
    [reason] = daemon.results(1, "small")[0]["reasons"]
    assert (reason["code"], "max_file_mb" in reason["message"]) == ("too_large", True)


def test_files_from_before_a_start_are_late_or_skipped_and_never_live(daemons, pls, spectra):
    daemon = daemons(
        folder_stream(pls, "all", QUICK), folder_stream(pls, "new", QUICK | {"existing": "skip"}), start=False
    )
    for stream in ("all", "new"):
        (daemon.incoming(stream) / "old.csv").write_text(HEADER + row("old", spectra[0]))
    daemon.start()
    assert [(each["id"], each["late"]) for each in daemon.results(1, "all")] == [("old", True)]
    assert (daemon.status("all")["quality"], daemon.status("all")["values"]["Co"]["value"]) == ("bad", None)
    assert ids_so_far(daemon, "new", spectra[1]) == []
    daemon.stop()
    with (daemon.incoming("new") / "old.csv").open("a") as table:
        table.write(row("meanwhile", spectra[2]))
    daemon.start()
    assert [(each["id"], each["late"]) for each in daemon.results(1, "new", 1)] == [("meanwhile", True)]


@pytest.mark.skipif(WINDOWS, reason="needs SIGSTOP")
def test_a_file_that_came_while_the_daemon_stood_still_is_late(daemons, pls, spectra):
    daemon = daemons(folder_stream(pls, source={"settle": 0.01}, timeout=0.01))
    ids_so_far(daemon, "files", spectra[0])
    daemon.process.send_signal(signal.SIGSTOP)
    (daemon.incoming() / "stale.csv").write_bytes(two_columns(AXIS, spectra[1]))
    time.sleep(LATE_SECONDS + 0.2)
    daemon.process.send_signal(signal.SIGCONT)
    assert daemon.results(2)[1]["late"]


def test_a_live_file_goes_ahead_of_a_backlog(daemons, lwpls, spectra):
    daemon = daemons(folder_stream(lwpls, source=QUICK), start=False)
    content, yesterday = two_columns(AXIS, spectra[0]), time.time() - 86_400
    for number in range(3000):
        (path := daemon.incoming() / f"{number}.csv").write_bytes(content)
        os.utime(path, (yesterday, yesterday))
    (daemon.incoming() / "live.tmp").write_bytes(content)
    daemon.start()
    (daemon.incoming() / "live.tmp").rename(daemon.incoming() / "live.csv")
    live = daemon.wait_for(lambda: daemon.status()["result"])
    assert (live["id"], live["sequence"] < 3000) == ("live.csv", True)
