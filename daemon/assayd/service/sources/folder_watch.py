"""Noticing files. Scans are the truth; the system's events only make it quick."""

import fnmatch
import os
import re
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct
from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver

from assayd.errors import AssaydError
from assayd.service.health import Conditions
from assayd.service.sources.folder_files import Stamp, stamp_of
from assayd.service.worker import Worker

# What lies beside spectra: hidden and lock files, files under a temporary name, logs and documents.
IGNORED_NAMES = (".*", "~*", "*~", "tmp" + "[a-z0-9_]" * 8, "thumbs.db", "$recycle.bin")
IGNORED_ENDINGS = (
    *(".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", ".swp", ".bak"),
    *(".lock", ".lck", ".lok", ".pid", ".log", "_log.txt", ".ini", ".cfg"),
    *(".pdf", ".png", ".jpg", ".jpeg", ".bmp", ".htm", ".html", ".doc", ".docx", ".lnk"),
)
POLL_SECONDS = 1.0
# A scan is followed by a rest this many times as long as its work, so that a large folder stays cheap.
_REST, _REST_WITHOUT_EVENTS = 300, 10


class Notice(Struct, frozen=True):
    """News of a file: its writer is at work, has finished, or is unknown."""

    name: str
    writer: Literal["writing", "finished", "unknown"]
    renamed_from: str | None = None


class Backlog(Struct, frozen=True):
    """The files that came while the folder was not being watched, oldest first."""

    names: list[str]


class Patterns:
    """Which files are spectra. A pattern matches a file's name, or its path from the watched folder."""

    def __init__(self, include: Sequence[str], exclude: Sequence[str]) -> None:
        wanted = [pattern.lower() for pattern in include]
        self._endings = tuple(
            end for end in IGNORED_ENDINGS if not any(each.endswith(end) for each in wanted)
        )
        self._include = _any_of(include or ["*"])
        self._exclude = _any_of([*IGNORED_NAMES, *exclude])

    def excludes(self, name: str) -> bool:
        """Whether a file or a subfolder is left out, whatever the folders above it are."""
        return bool(self._exclude(name) or self._exclude(name.rpartition("/")[2]))

    def includes(self, name: str) -> bool:
        """Whether a file is taken, whatever the folders above it are."""
        if name.lower().endswith(self._endings) or self.excludes(name):
            return False
        return bool(self._include(name) or self._include(name.rpartition("/")[2]))

    def admits(self, name: str) -> bool:
        """Whether a scan would come to a file and take it."""
        folders = (name[: slash.start()] for slash in re.finditer("/", name))
        return self.includes(name) and not any(map(self.excludes, folders))


def _any_of(patterns: Sequence[str]) -> Callable[[str], object]:
    expressions = (fnmatch.translate(pattern.replace("\\", "/").strip("/")) for pattern in patterns)
    return re.compile("|".join(expressions), re.IGNORECASE).match


def _observer() -> BaseObserver:
    if sys.platform != "linux":
        return Observer(timeout=0.1)  # Windows gathers events for this long
    from watchdog.observers.inotify import InotifyObserver
    from watchdog.observers.inotify_move_event_grouper import InotifyMoveEventGrouper

    # A file that is moved away holds up all later events for this long, half a second by default.
    InotifyMoveEventGrouper.delay = 0.005
    return InotifyObserver(generate_full_events=True)  # which tells a rename from outside from a new file


class Watcher(events.FileSystemEventHandler):
    """Tells of each file that may have changed, by its path from the folder with forward slashes."""

    def __init__(
        self,
        folder: Path,
        recursive: bool,
        use_events: bool,
        patterns: Patterns,
        conditions: Conditions,
        tell: Callable[[Notice | Backlog], None],
        in_hand: Callable[[str], bool],
        is_done: Callable[[str, Stamp], bool],
    ) -> None:
        self._folder, self._recursive, self._use_events = folder, recursive, use_events
        self._patterns, self._conditions = patterns, conditions
        self._tell, self._in_hand, self._is_done = tell, in_hand, is_done
        self._root = str(folder)
        self._observer: BaseObserver | None = None
        self._identity: tuple[int, int] | None = None
        self._done: set[int] = set()  # hashes of names with stamps, which spare the journal most questions
        self._unwatched_until: int | None = time.time_ns()
        self._modified = 0
        self._heard_at = self._polled_at = self._next_scan = 0.0
        self._worker = Worker(f"watch of {folder}", self._step, conditions)

    def start(self) -> None:
        """Begin watching."""
        self._worker.start()

    def stop(self) -> None:
        """End watching."""
        self._worker.stop()
        self._detach()

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        """Pass an event on. This runs on watchdog's thread, which any exception would end."""
        self._heard_at = time.monotonic()
        source, destination = self._name(event.src_path), self._name(event.dest_path)
        if event.event_type == "moved":
            notice = Notice(destination, "finished", source or None)
        elif event.event_type == "closed":
            notice = Notice(source, "finished")
        else:
            # Only Linux reports a close, and it reports a change of attributes apart from a write.
            closes = sys.platform == "linux" and event.event_type == "modified"
            notice = Notice(source, "writing" if closes else "unknown")
        if notice.name and not event.is_directory and self._patterns.admits(notice.name):
            self._tell(notice)

    def _name(self, path: str | bytes) -> str:
        return os.fsdecode(path)[len(self._root) :].replace(os.sep, "/").lstrip("/")

    def _step(self) -> None:
        try:
            status = self._folder.stat()
            if (status.st_dev, status.st_ino) != self._identity or self._observer_has_ended():
                self._attach((status.st_dev, status.st_ino))
            unheard = status.st_mtime_ns != self._modified and self._heard_at < self._polled_at
            self._modified, self._polled_at = status.st_mtime_ns, time.monotonic()
            if unheard or self._polled_at >= self._next_scan:
                self._scan()
        except OSError as error:
            self._detach()
            self._unwatched_until = time.time_ns()
            raise AssaydError(
                f"The folder {self._folder} cannot be read: {error.strerror}.", "folder"
            ) from None
        self._conditions.clear(f"watch of {self._folder}")
        self._worker.stopping.wait(POLL_SECONDS)

    def _observer_has_ended(self) -> bool:
        # A folder that is deleted and made again often gets the same inode, but its watch has ended.
        return bool(self._observer) and not all(each.is_alive() for each in self._observer.emitters)  # type: ignore[union-attr]

    def _attach(self, identity: tuple[int, int]) -> None:
        self._detach()
        if self._unwatched_until is None:
            self._unwatched_until = time.time_ns() - int((time.monotonic() - self._polled_at + 0.1) * 1e9)
        self._identity, self._next_scan = identity, 0.0
        if not self._use_events:
            return
        kinds = [
            events.FileCreatedEvent,
            events.FileModifiedEvent,
            events.FileMovedEvent,
            events.FileClosedEvent,
        ]
        self._root = str(self._folder.resolve())
        try:
            self._observer = _observer()
            self._observer.schedule(self, self._root, recursive=self._recursive, event_filter=kinds)
            self._observer.start()
        except OSError:  # the system gives no events here, or has no watches left; scans still find all
            self._detach()
            self._identity = identity

    def _detach(self) -> None:
        if self._observer:
            self._observer.stop()
        self._observer = self._identity = None

    def _scan(self) -> None:
        began, done, new, old = time.thread_time(), set(), [], []
        for name, stamp in self._files(self._root, ""):
            key = hash((name, stamp))
            if key in self._done or (not self._in_hand(name) and self._is_done(name, stamp)):
                done.add(key)
            elif not self._in_hand(name):
                waited = (
                    self._unwatched_until and not self._unwatched_until <= max(stamp[1:]) <= time.time_ns()
                )
                (old if waited else new).append((stamp[1], name))
            if self._worker.stopping.is_set():
                return
        if self._unwatched_until:
            self._tell(Backlog([name for _, name in sorted(old)]))
        for _, name in sorted(new):
            self._tell(Notice(name, "unknown"))
        self._done, self._unwatched_until = done, None
        rest = _REST_WITHOUT_EVENTS if self._heard_at < self._polled_at and new else _REST
        self._next_scan = time.monotonic() + (time.thread_time() - began) * rest

    def _files(self, folder: str, prefix: str) -> Iterator[tuple[str, Stamp]]:
        with os.scandir(folder) as entries:
            for entry in entries:
                name = prefix + entry.name
                try:
                    if entry.is_file():
                        if self._patterns.includes(name):
                            yield name, stamp_of(entry.stat())
                    elif (
                        self._recursive
                        and entry.is_dir(follow_symlinks=False)
                        and not self._patterns.excludes(name)
                    ):
                        yield from self._files(entry.path, name + "/")
                except OSError:  # it has gone, or is a subfolder that is closed to us, such as lost+found
                    continue
