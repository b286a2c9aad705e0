"""The notices that a Type=notify service gives systemd. Without systemd they go nowhere."""

import contextlib
import os
import socket
import sys


def notify(notice: str) -> None:
    """Send a notice such as READY=1."""
    address = os.environ.get("NOTIFY_SOCKET")
    if sys.platform == "win32" or not address:
        return
    with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
        sender.setblocking(False)
        sender.sendto(notice.encode(), "\0" + address[1:] if address.startswith("@") else address)


def watchdog_seconds() -> float | None:
    """How long systemd waits for a WATCHDOG=1 before it restarts the service, if it does."""
    microseconds = os.environ.get("WATCHDOG_USEC", "")
    ours = os.environ.get("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
    return int(microseconds) / 1e6 if microseconds.isdecimal() and ours else None
