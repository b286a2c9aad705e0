"""Live values on a read-only OPC UA server. It needs the `opcua` extra."""

from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

from assayd.errors import AssaydError
from assayd.service.config import Config, Part, is_loopback
from assayd.service.daemon import Daemon
from assayd.service.outputs.network import Host, LoginSettings, Port, address
from assayd.service.ports import listening_socket

PORT_SETTING = "the opcua output's host or port"


class Settings(LoginSettings, frozen=True, tag="opcua"):
    """An `[[output]]` of type "opcua". `trusted` lists the certificates of the only clients allowed in."""

    host: Host = "127.0.0.1"
    port: Port = 4840
    anonymous: bool | None = None
    trusted: tuple[Path, ...] = ()
    cert_file: Path | None = None
    key_file: Path | None = None
    insecure: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.username and not self.has_password:
            raise AssaydError("username needs a password_file or a password_env")
        if bool(self.cert_file) != bool(self.key_file):
            raise AssaydError("give both cert_file and key_file, or neither")
        if self.trusted and self.insecure:
            raise AssaydError("`trusted` needs encryption, so it cannot go with insecure = true")
        if not self.username and not self.admits_anonymous:
            raise AssaydError(
                f"nobody could log in at {self.host}. Give a username with a password_file, or set "
                "anonymous = true"
            )

    @property
    def admits_anonymous(self) -> bool:
        """Whether a client needs no user name."""
        return is_loopback(self.host) and not self.username if self.anonymous is None else self.anonymous

    @property
    def admits_unencrypted(self) -> bool:
        """Whether there is an endpoint without security."""
        return (is_loopback(self.host) or self.insecure) and not self.trusted

    @property
    def url(self) -> str:
        """The endpoint."""
        return f"opc.tcp://{address(self.host, self.port)}"

    def check(self, config: Config, targets: Mapping[str, Mapping[str, str]], running: bool) -> list[str]:
        _require_library()
        from assayd.service.outputs.opcua import access, nodes

        if not running:
            listening_socket(self.host, self.port, PORT_SETTING).close()
        access.Doorkeeper(self)
        if self.cert_file and self.key_file:
            access.read_identity(self.cert_file, self.key_file)
        logins = ["anonymous"] * self.admits_anonymous + [f'"{self.username}"'] * bool(self.username)
        security = "encrypted or not" if self.admits_unencrypted else "encrypted"
        return [f"{self.url}, {security}, login {' or '.join(logins)}", *nodes.describe(targets)]

    def open(self, daemon: Daemon, label: str) -> Part:
        _require_library()
        from assayd.service.outputs.opcua.server import Server

        return Server(self, daemon, label)


def _require_library() -> None:
    if find_spec("asyncua") is None:
        raise AssaydError(
            'The opcua output needs a library. In the assayd checkout, run: pip install ".[opcua]"'
        )
