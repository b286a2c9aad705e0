"""Which of a folder's files are spectra."""

import fnmatch
import re
from collections.abc import Callable, Sequence

# What lies beside spectra: hidden and lock files, files under a temporary name, logs and documents.
IGNORED_NAMES = (".*", "~*", "*~", "tmp" + "[a-z0-9_]" * 8, "thumbs.db", "$recycle.bin", "lost+found")
IGNORED_UNLESS_INCLUDED = (
    "log.txt",
    "logfile*",
    "*[ ._-]log.txt",
    "log[ _-]*.txt",
    "*.log.*",
    "*.tmp[.0-9]*",
    "readme*",
)
IGNORED_ENDINGS = (
    *(".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", ".incomplete", ".writing"),
    *(
        ".new",
        ".$$$",
        ".download",
        ".inprogress",
        ".swp",
        ".bak",
        ".lockfile",
        ".lock",
        ".lck",
        ".lok",
        ".pid",
    ),
    *(".log", ".ini", ".cfg", ".toml", ".xml", ".db", ".mdb", ".ldb"),
    *(".pdf", ".png", ".jpg", ".jpeg", ".bmp", ".htm", ".html", ".doc", ".docx", ".lnk", ".exe", ".dll"),
)
_LOG_OR_LOCK = re.compile(r"(?<![a-z])(error|event|audit|run|system)?(logs?|lock)(?![a-z])", re.IGNORECASE)


def named_like_a_log(name: str) -> bool:
    """Whether it is no fault if a file holds no spectrum. It is read all the same: log.csv may be a table."""
    return bool(_LOG_OR_LOCK.search(name.rpartition("/")[2]))


class Patterns:
    """Which files are spectra. A pattern matches a file's name, or its path from the watched folder."""

    def __init__(self, include: Sequence[str] | str, exclude: Sequence[str] | str) -> None:
        include, exclude = ([each] if isinstance(each, str) else each for each in (include, exclude))
        wanted = [pattern.lower() for pattern in include]
        self._endings = tuple(
            end for end in IGNORED_ENDINGS if not any(each.endswith(end) for each in wanted)
        )
        self._include = _any_of(include) if include else None
        self._beside = _any_of(IGNORED_UNLESS_INCLUDED)
        self._exclude = _any_of([*IGNORED_NAMES, *exclude])

    def excludes(self, name: str) -> bool:
        """Whether a file or a subfolder is left out, whatever the folders above it are."""
        return bool(self._exclude(name) or self._exclude(name.rpartition("/")[2]))

    def includes(self, name: str) -> bool:
        """Whether a file is taken, whatever the folders above it are."""
        if name.lower().endswith(self._endings) or self.excludes(name):
            return False
        base = name.rpartition("/")[2]
        return bool(self._include(name) or self._include(base)) if self._include else not self._beside(base)

    def admits(self, name: str) -> bool:
        """Whether a scan would come to a file and take it."""
        return self.includes(name) and self.reaches(name)

    def reaches(self, name: str) -> bool:
        """Whether none of the folders above a name is left out."""
        return not any(self.excludes(name[: slash.start()]) for slash in re.finditer("/", name))


def _any_of(patterns: Sequence[str]) -> Callable[[str], object]:
    expressions = (fnmatch.translate(pattern.replace("\\", "/").strip("/")) for pattern in patterns)
    return re.compile("|".join(expressions), re.IGNORECASE).match
