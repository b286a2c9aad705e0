"""Reading an instrument's file without getting in its way."""

import os
import stat
import sys
from pathlib import Path

from assayd.service.sources.folder_files import Stamp, stamp_of

if sys.platform == "win32":
    import ctypes
    import msvcrt
    from ctypes import wintypes

    _GENERIC_READ, _OPEN_EXISTING, _SHARING_VIOLATION = wintypes.DWORD(0x80000000), 3, 32
    _SHARE_READ, _SHARE_WRITE, _SHARE_DELETE = 1, 2, 4
    _create_file = ctypes.WinDLL("kernel32", use_last_error=True).CreateFileW
    _create_file.restype = wintypes.HANDLE

    def _opener(path: str, flags: int, sharing: int = _SHARE_READ | _SHARE_WRITE | _SHARE_DELETE) -> int:
        """Python's own way of opening would make the instrument's rename or delete fail meanwhile."""
        handle = _create_file(path, _GENERIC_READ, sharing, None, _OPEN_EXISTING, 0, None)
        if handle == wintypes.HANDLE(-1).value:
            raise ctypes.WinError(ctypes.get_last_error())
        return msvcrt.open_osfhandle(handle, flags)

    def has_writer(path: Path) -> bool:
        """Whether a program has a file open to write. Ask seldom: it shuts writers out for an instant."""
        try:
            os.close(_opener(str(path), os.O_RDONLY, _SHARE_READ | _SHARE_DELETE))
        except OSError as error:
            return error.winerror == _SHARING_VIOLATION
        return False

else:
    _opener = os.open

    def has_writer(path: Path) -> bool:
        """Only events tell that here."""
        return False


def content(path: Path, limit: float) -> tuple[bytes | None, Stamp, bool]:
    """A file's bytes (None if over the limit), its stamp, and whether it stayed the same while read."""
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):  # reading a named pipe would never end
        raise FileNotFoundError
    if status.st_size > limit:
        return None, stamp_of(status), True
    with open(str(path), "rb", opener=_opener) as file:
        data = file.read(status.st_size)
    return data, stamp_of(status), stamp_of(path.stat()) == stamp_of(status)
