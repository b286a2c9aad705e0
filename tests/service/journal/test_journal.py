import sqlite3
from contextlib import closing

import pytest

from assayd.errors import AssaydError
from assayd.service.journal import Archive, Journal
from tests.service.harness import WINDOWS, zmq_stream


def test_old_spectra_and_results_go_but_those_with_lab_values_stay(daemons, pls, spectra):
    daemon = daemons(zmq_stream(pls), storage={"spectra_mb": 0.1, "results_mb": 0.3})
    daemon.send(spectra[0], id="sampled")
    daemon.post("/api/lab", {"id": "sampled", "Co": 4.8})
    for number in range(1000):
        daemon.push(spectra[number % 200])
    with closing(Archive(daemon.state / "journal.sqlite")) as archive:
        daemon.wait_for(lambda: daemon.status()["sequence"] == 1001 and len(archive.following(0)) < 330)
        daemon.wait_for(lambda: archive.query("SELECT count(*) FROM spectra")[0][0] < 62)
        daemon.stop()
        kept = [each.sequence for each in archive.following(0)]
        assert kept == [1, *range(kept[1], 1002)]
        assert len(kept) > 200
        assert [bool(archive.spectrum(position)) for position in (1, kept[1], 1001)] == [True, False, True]
        assert archive.query("SELECT count(*) FROM points")[0][0] == 3 * len(kept)
        assert "pruned" in {event.kind for event in archive.events()}
        assert archive.audit()[0].who == "config"


def test_results_wait_for_a_durable_output_and_the_stream_says_why_it_stopped(daemons, pls, spectra):
    outputs = [{"type": "csv", "path": "csv"}]
    daemon = daemons(zmq_stream(pls), outputs=outputs, storage={"results_mb": 0.05}, start=False)
    (daemon.folder / "csv").write_text("a file in the folder's way")
    daemon.start()
    for spectrum in spectra[:100]:
        daemon.push(spectrum)
    status = daemon.wait_for_reason("storage_full")
    assert (status["health"], status["quality"]) == ("failure", "bad")
    assert 'output "csv"' in status["reasons"][0]["message"]
    assert len(daemon.results()) == daemon.status()["sequence"]
    (daemon.folder / "csv").unlink()
    daemon.push(spectra[100])
    daemon.wait_for(lambda: daemon.status()["sequence"] == 101)
    daemon.stop()
    assert sum(len(path.read_bytes().splitlines()) - 1 for path in (daemon.folder / "csv").iterdir()) == 101


def test_a_journal_of_a_newer_release_is_refused(tmp_path):
    Journal(tmp_path / "journal.sqlite").close()
    with closing(sqlite3.connect(tmp_path / "journal.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(AssaydError, match="Upgrade assayd"):
        Journal(tmp_path / "journal.sqlite")


@pytest.mark.skipif(WINDOWS, reason="Windows does not let an open journal be deleted")
def test_a_deleted_journal_takes_no_more_results(tmp_path):
    with closing(Journal(tmp_path / "journal.sqlite")) as journal:
        assert journal.lasting_fault() is None
        journal.path.unlink()
        assert journal.lasting_fault().code == "journal_damaged"
        with pytest.raises(AssaydError, match="was deleted"):
            journal.append("line", [], {b"a": b"1"})
