"""Taking a TCP port, with an error that a user can act on."""

import os
import socket

from assayd.errors import AssaydError


def listening_socket(host: str, port: int, setting: str) -> socket.socket:
    """A socket that listens. To check that a port is free, close it again."""
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and 0 < error.errno < 1000 else error.strerror
        raise cannot_listen(f"{host}:{port}", cause or str(error), setting) from None


def cannot_listen(address: str, cause: str, setting: str) -> AssaydError:
    """The error for an address that is taken or not this machine's."""
    return AssaydError(
        f"Cannot listen on {address}: {cause}. Stop the program that holds the port, or change {setting}.",
        "port",
    )
