"""Noticing files: by events at once, by a glance every second, and for certain by a scan of everything."""

import heapq
import os
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from assayd.errors import AssaydError
from assayd.service.health import Conditions
from assayd.service.sources.folder_events import Listener, Notice
from assayd.service.sources.folder_files import Stamp, stamp_of
from assayd.service.sources.folder_patterns import Patterns
from assayd.service.worker import Worker

LATE_SECONDS = 5.0  # a file that has waited for this long is catch-up
_POLL_SECONDS = 0.5
_FOLLOWED = 16  # a glance takes in this many of the latest files, and of the latest subfolders
# Each is followed by a rest this many times as long as its work, so that a large folder stays cheap.
_SCAN_REST, _GLANCE_REST = 400, 10
_MIN_SCAN_REST_SECONDS = 2.0


class Backlog(Struct, frozen=True):
    """Files that came while they could not be noticed, oldest first."""

    names: list[str]


class Taker(Protocol):
    """Whoever reads the files. Names are paths from the watched folder, with forward slashes."""

    def tell(self, news: Notice | Backlog) -> None: ...

    def in_hand(self, name: str) -> bool: ...

    def is_done(self, name: str, stamp: Stamp) -> bool: ...


class Watcher:
    """Tells a taker of each file that may have changed."""

    def __init__(
        self,
        folder: Path,
        recursive: bool,
        use_events: bool,
        patterns: Patterns,
        conditions: Conditions,
        taker: Taker,
    ) -> None:
        self._folder, self._recursive, self._use_events = folder, recursive, use_events
        self._patterns, self._conditions, self._taker = patterns, conditions, taker
        self._listener = Listener(self._pass_on, self.scan_soon)
        self._identity: tuple[int, int] | None = None
        self._done: dict[int, int] = {}  # the hashes of names and stamps, which spare the journal questions
        self._folders: dict[str, int] = {}  # when each was last modified; "" is the watched one
        self._latest_folders: list[str] = []
        self._latest_files: dict[str, Stamp] = {}
        self._unwatched_until: int | None = time.time_ns()
        self._polled_at = self._scanned_at = self._next_scan = self._next_glance = 0.0
        self._scan_wanted = False
        self._attached = threading.Event()
        self._name = f"watch of {folder}"
        self._worker = Worker(self._name, self._step, conditions)

    def start(self) -> None:
        """Begin watching. A share that does not answer delays this by a second at most."""
        self._worker.start()
        self._attached.wait(1.0)

    def stop(self) -> None:
        """End watching."""
        self._worker.stop()
        self._listener.detach()

    def scan_soon(self) -> None:
        """Make up for notices that were lost."""
        self._scan_wanted = True

    def follow(self, name: str, stamp: Stamp) -> None:
        """Keep an eye on a file that was just read: it is the likeliest to grow or be written again."""
        self._latest_files.pop(name, None)
        self._latest_files[name] = stamp
        if len(self._latest_files) > _FOLLOWED:
            del self._latest_files[next(iter(self._latest_files))]

    def _pass_on(self, notice: Notice) -> None:
        if self._patterns.admits(notice.name):
            self._taker.tell(notice)

    def _step(self) -> None:
        try:
            self._attach()
            quiet = self._listener.heard_at < self._polled_at
            self._polled_at = time.monotonic()
            if not self._unwatched_until and self._polled_at >= self._next_glance:
                self._glance(quiet)
            if self._scan_wanted or self._polled_at >= self._next_scan:
                self._scan()
        except OSError as error:
            self._listener.detach()
            self._identity, self._unwatched_until = None, time.time_ns()
            self._attached.set()
            message = f"The folder {self._folder} cannot be read: {error.strerror}."
            raise AssaydError(message, "folder") from None
        self._conditions.clear(self._name)
        self._worker.stopping.wait(_POLL_SECONDS)

    def _attach(self) -> None:
        """Listen again if the folder is another than it was: made anew, or mounted."""
        status = self._folder.stat()
        if (status.st_dev, status.st_ino) != self._identity or self._listener.has_ended:
            self._listener.detach()
            if self._unwatched_until is None:
                self._unwatched_until = time.time_ns() - int((time.monotonic() - self._polled_at + 0.1) * 1e9)
            self._identity, self._scan_wanted = (status.st_dev, status.st_ino), True
            if self._use_events:
                self._listener.attach(self._folder, self._recursive)
        self._attached.set()

    def _glance(self, quiet: bool) -> None:
        """Look where a change is likeliest. While events come, only note how the folders stand."""
        began, found = time.thread_time(), list[tuple[str, Stamp]]()
        for prefix in self._latest_folders:
            with suppress(OSError):
                modified = (self._folder / prefix).stat().st_mtime_ns
                if quiet and modified != self._folders[prefix]:
                    found += self._files(prefix, only_new=True)
                self._folders[prefix] = modified
        if found or len(self._folders) <= _FOLLOWED:
            self._choose_folders()
        for name, before in self._latest_files.copy().items() if quiet else ():
            with suppress(OSError):
                if (stamp := stamp_of((self._folder / name).stat())) != before:
                    found.append((name, stamp))
        for _, name in sorted((stamp[1], name) for name, stamp in found if self._is_news(name, stamp)):
            self._taker.tell(Notice(name, "unknown", found=True))
        self._next_glance = time.monotonic() + (time.thread_time() - began) * _GLANCE_REST

    def _scan(self) -> None:
        began, cutoff = time.thread_time(), self._unwatched_until
        if not cutoff and time.monotonic() - self._scanned_at > LATE_SECONDS:
            cutoff = time.time_ns() - int(LATE_SECONDS * 1e9)
        self._scan_wanted, self._folders = False, {}
        new, old, present = list[tuple[int, str]](), list[tuple[int, str]](), set()
        for name, stamp in self._files(""):
            present.add(hash(name))
            if self._is_news(name, stamp):
                waited = cutoff and not cutoff <= max(stamp[1:]) <= time.time_ns()
                (old if waited else new).append((stamp[1], name))
            if self._worker.stopping.is_set():
                return
        for gone in self._done.keys() - present:
            del self._done[gone]
        if cutoff:
            self._taker.tell(Backlog([name for _, name in sorted(old)]))
        for _, name in sorted(new):
            self._taker.tell(Notice(name, "unknown", found=True))
        self._choose_folders()
        self._unwatched_until, self._scanned_at = None, time.monotonic()
        self._next_scan = self._scanned_at + max(
            (time.thread_time() - began) * _SCAN_REST, _MIN_SCAN_REST_SECONDS
        )

    def _choose_folders(self) -> None:
        latest = heapq.nlargest(_FOLLOWED, self._folders, key=self._folders.__getitem__)
        # Tomorrow's subfolder appears in one of the folders above today's.
        above = (prefix[: at + 1] for prefix in latest for at, mark in enumerate(prefix) if mark == "/")
        self._latest_folders = [each for each in dict.fromkeys(("", *above)) if each in self._folders]

    def _is_news(self, name: str, stamp: Stamp) -> bool:
        if self._done.get(hash(name)) == hash(stamp) or self._taker.in_hand(name):
            return False
        if done := self._taker.is_done(name, stamp):
            self._done[hash(name)] = hash(stamp)
        return not done

    def _files(self, prefix: str, only_new: bool = False) -> Iterator[tuple[str, Stamp]]:
        """The files in and under a folder; or only those whose names, or whose folders' names, are new."""
        folder = self._folder / prefix
        self._folders[prefix] = folder.stat().st_mtime_ns
        with os.scandir(folder) as entries:
            for entry in entries:
                name = prefix + entry.name
                if only_new and (hash(name) in self._done or f"{name}/" in self._folders):
                    continue
                try:
                    if entry.is_file():
                        if self._patterns.includes(name):
                            # On Windows a listing has the size that a file had when it was last closed.
                            yield name, stamp_of(entry.stat() if os.name == "posix" else Path(entry).stat())
                    elif (
                        self._recursive
                        and entry.is_dir(follow_symlinks=False)
                        and not self._patterns.excludes(name)
                    ):
                        yield from self._files(f"{name}/", only_new)
                except OSError:  # it has gone, or is a subfolder that is closed to us
                    continue
