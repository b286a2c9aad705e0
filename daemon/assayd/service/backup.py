"""A consistent copy of a state folder, made while its daemon may be writing."""

import os
import shutil
import sqlite3
import uuid
from contextlib import closing
from pathlib import Path

from assayd.errors import AssaydError
from assayd.service.journal import Archive, schema
from assayd.service.state import StateFolder

_LEFT_OUT = shutil.ignore_patterns(".*", "*.new", "journal.sqlite*", "token", "address", "lock")


def back_up(state: StateFolder, folder: Path) -> int:
    """Make `folder` a verified copy without the token, and give its number of results."""
    folder = folder.resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise AssaydError(f"{folder} exists already, and is left as it is. Name a new or empty folder.")
    if folder.is_relative_to(state.path.resolve()):
        raise AssaydError(
            f"{folder} is inside the state folder. Name a place outside it, best on another disk."
        )
    draft = StateFolder(folder.with_name(f".{folder.name}.{uuid.uuid4().hex[:8]}.new"))
    try:
        with closing(schema.open_to_read(state.journal)) as journal:
            draft.path.mkdir(mode=0o750, parents=True)
            with closing(sqlite3.connect(draft.journal)) as copy:
                journal.backup(copy)  # in one step, since a commit between two would make it start again
                copy.execute("PRAGMA journal_mode = DELETE")  # one file, which a share can hold too
        # A calibration is copied in before the journal names it, so none can be missing.
        shutil.copytree(state.path, draft.path, ignore=_LEFT_OUT, dirs_exist_ok=True)
        for path in filter(Path.is_file, draft.path.rglob("*")):
            with path.open("rb+") as file:
                os.fsync(file.fileno())
        with closing(Archive(draft.journal)) as archive:
            archive.verify()
            count: int = archive.query("SELECT count(*) FROM results")[0][0]
        if folder.exists():
            folder.rmdir()
        draft.path.rename(folder)
    except sqlite3.Error as error:
        raise AssaydError(f"{state.journal} cannot be copied to {folder}: {error}.") from None
    finally:
        shutil.rmtree(draft.path, ignore_errors=True)
    return count
