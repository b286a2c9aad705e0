import csv
import sqlite3
from contextlib import closing

from tests.service.harness import zmq_stream


def test_a_batch_that_was_cut_inside_a_row_is_finished_and_not_repeated(daemons, pls, spectra):
    daemon = daemons(zmq_stream(pls), outputs=[{"type": "csv", "path": "csv"}])
    results = [daemon.send(spectra[row], id=name) for row, name in enumerate(["a", "@b", "c\nd"])]
    daemon.stop()
    path = max((daemon.folder / "csv").iterdir())
    assert path.name == f"line-{results[-1]['published_at'][:10]}.csv"
    whole = path.read_bytes()
    # As a kill leaves things: part of the last batch is written, and the cursor has not moved.
    path.write_bytes(whole[:-40])
    with closing(sqlite3.connect(daemon.state / "journal.sqlite")) as journal, journal:
        journal.execute("UPDATE facts SET value = '0' WHERE key = 'cursor/csv'")
    daemon.start().stop()
    assert path.read_bytes() == whole
    with path.open(newline="") as file:
        rows = [(row["id"], float(row["Ni"])) for row in csv.DictReader(file)]
    values = [each["values"]["Ni"]["value"] for each in results]
    assert rows == list(zip(["a", "'@b", "c\nd"], values, strict=True))
