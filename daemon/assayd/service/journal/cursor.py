"""A durable output's place in the journal."""

from assayd.service.journal.archive import PAGE, Stored
from assayd.service.journal.writer import Journal


class Cursor:
    """The position up to which an output has delivered. Later results are never pruned.

    A new output starts with the next result. The place is saved about once a second, so after a kill
    an output is handed its last results again.
    """

    def __init__(self, journal: Journal, label: str) -> None:
        self.label = label
        self._journal = journal
        self._key = f"cursor/{label}"
        self.saved = journal.archive.fact(self._key, int)
        self.position = journal.position if self.saved is None else self.saved
        self.save()

    @property
    def behind(self) -> int:
        """How many results wait for the output."""
        return self._journal.position - self.position

    def read(self, after: int | None = None, limit: int = PAGE) -> list[Stored]:
        """The next results: after what is acknowledged, or after a later position that is in flight."""
        start = self.position if after is None else after
        return self._journal.archive.following(start, limit) if start < self._journal.position else []

    def acknowledge(self, position: int) -> None:
        """Note that everything up to a position is delivered. This does not wait."""
        self.position = max(self.position, position)

    def save(self) -> None:
        """Store the place, if it has moved."""
        if (position := self.position) != self.saved:
            self._journal.remember(self._key, position)
            self.saved = position
