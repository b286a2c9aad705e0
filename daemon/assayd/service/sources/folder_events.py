"""The system's file events. They make a folder quick, but any of them may be lost."""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from msgspec import Struct
from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver

_KINDS: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileMovedEvent,
    events.FileClosedEvent,
    events.EventsLostEvent,
]


class Notice(Struct, frozen=True):
    """News of a file, by its path from the folder: its writer is at work, has finished, or is unknown.

    `found` says that it comes from looking, so it may be old news.
    """

    name: str
    writer: Literal["writing", "finished", "unknown"]
    renamed_from: str | None = None
    found: bool = False


def _observer() -> BaseObserver:
    if sys.platform != "linux":
        return Observer(timeout=0.05)  # Windows gathers events for this long
    from watchdog.observers.inotify import InotifyObserver
    from watchdog.observers.inotify_move_event_grouper import InotifyMoveEventGrouper

    # A file that is moved away holds up all later events for this long, half a second by default.
    InotifyMoveEventGrouper.delay = 0.02
    return InotifyObserver(generate_full_events=True)  # which tells a rename from outside from a new file


class Listener(events.FileSystemEventHandler):
    """Turns events into notices. `heard_at` is the monotonic time of the last."""

    def __init__(self, tell: Callable[[Notice], None], lost: Callable[[], None]) -> None:
        self.heard_at = 0.0
        self._tell, self._lost = tell, lost
        self._observer: BaseObserver | None = None
        self._root = ""

    @property
    def has_ended(self) -> bool:
        """Whether the watch was lost, as when its folder is deleted and made again with the same inode."""
        return self._observer is not None and not all(each.is_alive() for each in self._observer.emitters)

    def attach(self, folder: Path, recursive: bool) -> None:
        """Listen to a folder, if the system can."""
        self._root = str(folder.resolve())
        try:
            self._observer = _observer()
            self._observer.schedule(self, self._root, recursive=recursive, event_filter=_KINDS)
            self._observer.start()
        except OSError:  # it gives no events here, or has no watches left; scans still find every file
            self.detach()

    def detach(self) -> None:
        """Stop listening."""
        if self._observer:
            self._observer.stop()
        self._observer = None

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        """Pass an event on. This runs on watchdog's thread, which any exception would end."""
        self.heard_at = time.monotonic()
        source, destination = self._name(event.src_path), self._name(event.dest_path)
        if isinstance(event, events.EventsLostEvent):
            self._lost()
        elif isinstance(event, events.FileMovedEvent):
            if destination:
                self._tell(Notice(destination, "finished", source or None))
        elif isinstance(event, events.FileClosedEvent):
            self._tell(Notice(source, "finished"))
        else:
            # Only Linux reports a close, so only there does a write mean that a close is to come.
            closes = sys.platform == "linux" and isinstance(event, events.FileModifiedEvent)
            self._tell(Notice(source, "writing" if closes else "unknown"))

    def _name(self, path: str | bytes) -> str:
        return os.fsdecode(path)[len(self._root) :].replace(os.sep, "/").lstrip("/")
