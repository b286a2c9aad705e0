"""Keep the journal within its disk budgets, oldest rows first."""

import sqlite3
from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct, structs

from assayd.errors import AssaydError
from assayd.service import clock
from assayd.service.config import StorageSettings
from assayd.service.journal.cursor import Cursor
from assayd.service.journal.writer import AXIS_REACH, Journal, put_fact

MAX_EVENTS = 100_000
_CHUNK = 500  # rows per transaction, since the streams wait for each
_LOW_WATER = 0.95  # pruning goes this far under a budget, so that it comes seldom
_COUNT_SAVED_EVERY = 10_000
# A row's share of the file: a result's indexes and trend points take about half as much as its text.
_RESULT_BYTES = "length(CAST(body AS BLOB)) * 3 / 2"
_SPECTRUM_BYTES = "length(data) + 50"
_UNPINNED = "position NOT IN (SELECT position FROM pins)"


class Usage(Struct, frozen=True):
    """The bytes held by rows up to position `counted`, and the positions that pruning has reached."""

    counted: int = 0
    spectra: int = 0
    results: int = 0
    spectra_pruned: int = 0
    results_pruned: int = 0


class Pruner:
    """Counts new rows and deletes old ones. Pinned rows stay, as does each stream's last result."""

    def __init__(self, journal: Journal, budgets: StorageSettings, cursors: Sequence[Cursor]) -> None:
        self._journal, self._archive, self._cursors = journal, journal.archive, cursors
        self._spectra_budget, self._results_budget = budgets.spectra_mb * 1e6, budgets.results_mb * 1e6
        self.usage = self._saved = self._archive.fact("usage", Usage) or Usage()

    def tidy(self) -> None:
        """Bring the journal within its budgets, or make it refuse results and say why."""
        self._count()
        usage = self.usage
        if usage.results > self._results_budget:
            while self.usage.results > self._results_budget * _LOW_WATER and self._prune_results():
                pass
        if self.usage.spectra > self._spectra_budget:
            while self.usage.spectra > self._spectra_budget * _LOW_WATER and self._prune_spectra():
                pass
        for kind, freed in (
            ("results", usage.results - self.usage.results),
            ("spectra", usage.spectra - self.usage.spectra),
        ):
            if freed:
                self._journal.note(None, "pruned", f"The oldest {freed / 1e6:.3g} MB of {kind} were pruned.")
        self._journal.refusal = self._refusal()
        first, last = self._archive.query("SELECT (SELECT min(number) FROM events), max(number) FROM events")[
            0
        ]
        if first and last - first > MAX_EVENTS + _CHUNK:
            with self._journal.transaction() as database:
                database.execute("DELETE FROM events WHERE number <= ?", (last - MAX_EVENTS,))

    def _count(self) -> None:
        usage, end = self.usage, self._journal.position
        if end == usage.counted:
            return
        spectra, axes, results = (
            self._archive.query(
                f"SELECT coalesce(sum({size}), 0) FROM {table} WHERE position > ? AND position <= ?",
                (usage.counted, end),
            )[0][0]
            for table, size in (
                ("spectra", _SPECTRUM_BYTES),
                ("axes", _SPECTRUM_BYTES),
                ("results", _RESULT_BYTES),
            )
        )
        self.usage = structs.replace(
            usage, counted=end, spectra=usage.spectra + spectra + axes, results=usage.results + results
        )
        if end - self._saved.counted >= _COUNT_SAVED_EVERY:
            self._journal.remember("usage", self.usage)
            self._saved = self.usage

    def _chunk_end(self, start: int, limit: int, fraction_over: float) -> int:
        """Where the next deletion ends: a chunk further on, or less where a small budget needs less."""
        wanted = int((self.usage.counted - start) * fraction_over) + 1
        return min(start + min(wanted, _CHUNK), limit)

    def _prune_spectra(self) -> bool:
        usage = self.usage
        over = 1 - self._spectra_budget * _LOW_WATER / usage.spectra
        end = self._chunk_end(usage.spectra_pruned, usage.counted, over)
        if end <= usage.spectra_pruned:
            return False
        with self._journal.transaction() as database:
            usage = _without_spectra(database, usage, end)
            put_fact(database, "usage", usage)
        self.usage = self._saved = usage
        return True

    def _prune_results(self) -> bool:
        usage = self.usage
        delivered = min([usage.counted, *(cursor.saved or 0 for cursor in self._cursors)])
        over = 1 - self._results_budget * _LOW_WATER / usage.results
        end = self._chunk_end(usage.results_pruned, delivered, over)
        if end <= usage.results_pruned:
            return False
        with self._journal.transaction() as database:
            usage = _without_results(database, _without_spectra(database, usage, end), end)
            put_fact(database, "usage", usage)
        self.usage = self._saved = usage
        return True

    def _refusal(self) -> AssaydError | None:
        if self.usage.results > self._results_budget:
            slowest = min(self._cursors, key=lambda cursor: cursor.position, default=None)
            if slowest and slowest.behind:
                cause = (
                    f'output "{slowest.label}" has not had the oldest. Mend or remove that output, or raise'
                )
            else:
                cause = "those that remain have lab values. Raise"
            return AssaydError(f"Results fill their disk budget, and {cause} results_mb.", "storage_full")
        if self.usage.spectra > self._spectra_budget and self.usage.spectra_pruned >= self.usage.counted:
            return AssaydError(
                "Spectra fill their disk budget, and those that remain have lab values. Raise spectra_mb.",
                "storage_full",
            )
        return None


def _delete(database: sqlite3.Connection, table: str, size: str, condition: str) -> int:
    """Delete rows, and give the bytes that they were counted for."""
    freed: int = database.execute(
        f"SELECT coalesce(sum({size}), 0) FROM {table} WHERE {condition}"
    ).fetchone()[0]
    database.execute(f"DELETE FROM {table} WHERE {condition}")
    return freed


def _without_spectra(database: sqlite3.Connection, usage: Usage, end: int) -> Usage:
    start = usage.spectra_pruned
    if end <= start:
        return usage
    span = f"position > {start} AND position <= {end}"
    freed = _delete(database, "spectra", _SPECTRUM_BYTES, f"{span} AND {_UNPINNED}")
    freed += _delete(
        database,
        "axes",
        _SPECTRUM_BYTES,
        f"position > {start - AXIS_REACH} AND position <= {end} AND NOT EXISTS (SELECT 1 FROM spectra WHERE "
        f"spectra.position BETWEEN axes.position AND axes.position + {AXIS_REACH} AND axis = axes.position)",
    )
    return structs.replace(usage, spectra=usage.spectra - freed, spectra_pruned=end)


def _without_results(database: sqlite3.Connection, usage: Usage, end: int) -> Usage:
    # A stream's last result carries its sequence over a restart.
    doomed = (
        f"position > {usage.results_pruned} AND position <= {end} AND {_UNPINNED} AND sequence < "
        "(SELECT max(sequence) FROM results AS later WHERE later.stream = results.stream)"
    )
    points = database.execute(
        "SELECT stream, target.key, measured_at, json_extract(body, '$.published_at'), position "
        f"FROM results, json_each(body, '$.values') AS target WHERE {doomed}"
    ).fetchall()
    database.executemany(
        "DELETE FROM points WHERE stream = ? AND target = ? AND at IN (?, ?) AND position = ?",
        [
            (stream, target, measured_at, clock.milliseconds(datetime.fromisoformat(published_at)), position)
            for stream, target, measured_at, published_at, position in points
        ],
    )
    freed = _delete(database, "results", _RESULT_BYTES, doomed)
    return structs.replace(usage, results=usage.results - freed, results_pruned=end)
