"""ZeroMQ sockets as a config describes them, and who may connect to them."""

import contextlib
import threading
from collections.abc import Mapping
from pathlib import Path

import zmq
from msgspec import Struct
from zmq.utils import z85

from assayd.errors import AssaydError
from assayd.service.config import is_loopback
from assayd.service.ports import cannot_listen, listening_socket

_KEEPALIVE = {
    zmq.TCP_KEEPALIVE: 1,
    zmq.TCP_KEEPALIVE_IDLE: 10,
    zmq.TCP_KEEPALIVE_INTVL: 5,
    zmq.TCP_KEEPALIVE_CNT: 3,
}


class Curve(Struct, frozen=True):
    """CURVE keys: this side's certificate, and the public keys of the `clients` or of the `server`."""

    key_file: Path
    clients: list[str] = []
    server: str | None = None

    def __post_init__(self) -> None:
        if bool(self.clients) == bool(self.server):
            raise AssaydError("curve needs either the public keys of its `clients` or that of its `server`")
        for key in self.clients or [self.server or ""]:
            if len(key) != 40 or not set(key.encode()) <= set(z85.Z85CHARS):
                raise AssaydError(f'"{key}" is not a public key: that has 40 characters of Z85')


class Endpoint(Struct, frozen=True):
    """Where a socket binds or connects, and how it is secured."""

    bind: str | None
    connect: str | None
    curve: Curve | None
    insecure: bool

    def __post_init__(self) -> None:
        if (self.bind is None) == (self.connect is None):
            raise AssaydError('give either bind or connect, such as bind = "tcp://127.0.0.1:5555"')
        host, port = self._host_and_port()
        if self.address.startswith("ipc://"):
            return
        if not self.address.startswith("tcp://") or not host or not port.isdecimal() or int(port) > 65535:
            raise AssaydError(f'"{self.address}" is not an endpoint such as "tcp://127.0.0.1:5555"')
        if not (is_loopback(host) or self.curve or self.insecure):
            raise AssaydError(
                f"{self.address} is not on loopback, so it needs `curve` with its peers' keys. On a network "
                "that you trust, set insecure = true instead"
            )

    @property
    def address(self) -> str:
        """The endpoint as ZeroMQ takes it; it cannot bind to a host name."""
        return (self.bind or self.connect or "").replace("tcp://localhost:", "tcp://127.0.0.1:")

    def _host_and_port(self) -> tuple[str, str]:
        host, _, port = self.address.removeprefix("tcp://").rpartition(":")
        return host.strip("[]"), port

    def check(self, running: bool) -> str:
        """Raise if the keys cannot be read or the port is taken; else describe the endpoint."""
        if self.curve:
            _read_keys(self.curve.key_file)
        if self.bind and self.bind.startswith("tcp://") and not running:
            host, port = self._host_and_port()
            listening_socket("0.0.0.0" if host == "*" else host, int(port), "`bind`").close()
        return f"{'bind' if self.bind else 'connect'} {self.address}{' with CURVE' if self.curve else ''}"


def _read_keys(path: Path) -> tuple[bytes, bytes]:
    from zmq.auth import load_certificate

    try:
        public, secret = load_certificate(path)
    except (OSError, ValueError) as error:
        raise AssaydError(f"The CURVE certificate {path} cannot be read: {error}.") from None
    if secret is None or len(secret) != 40 or len(public) != 40:
        raise AssaydError(f"{path} holds no secret key. Name the file that ends in .key_secret.")
    return public, secret


class Socket:
    """A socket in a context of its own, so that one peer's flood does not fill another's I/O thread."""

    def __init__(
        self, kind: int, endpoint: Endpoint, options: Mapping[zmq.SocketOption, int | bytes]
    ) -> None:
        self.endpoint = endpoint
        self._context = zmq.Context()
        self.raw = self._context.socket(kind)
        # TCP's own probes find a peer that lost power. ZeroMQ's heartbeat timeout is left off: a pong
        # queues behind the messages that are being held back, and the drop would lose those.
        defaults = {zmq.LINGER: 0, zmq.IPV6: "[" in endpoint.address, zmq.RECONNECT_IVL_MAX: 1000}
        for option, value in {**defaults, **_KEEPALIVE, **options}.items():
            self.raw.set(option, value)
        if curve := endpoint.curve:
            self.raw.curve_publickey, self.raw.curve_secretkey = _read_keys(curve.key_file)
            if curve.server:
                self.raw.curve_serverkey = curve.server.encode()
            else:
                self.raw.curve_server = True
                self.raw.zap_domain = b"assayd"
                self._admit_only({z85.decode(key.encode()) for key in curve.clients})

    def _admit_only(self, keys: set[bytes]) -> None:
        """Answer ZeroMQ's authentication requests (ZAP, RFC 27); unanswered, it would admit any key."""
        handler = self._context.socket(zmq.REP)
        handler.linger = 0
        handler.bind("inproc://zeromq.zap.01")

        def answer() -> None:
            with handler, contextlib.suppress(zmq.ContextTerminated):
                while True:
                    version, request, *_, key = handler.recv_multipart()
                    handler.send_multipart(
                        [version, request, b"200" if key in keys else b"400", b"", b"", b""]
                    )

        threading.Thread(target=answer, name="curve", daemon=True).start()

    def attach(self) -> None:
        """Bind or connect."""
        address = self.endpoint.address
        try:
            (self.raw.bind if self.endpoint.bind else self.raw.connect)(address)
        except zmq.ZMQError as error:
            if self.endpoint.bind:
                raise cannot_listen(address, zmq.strerror(error.errno or 0), "`bind`") from None
            raise AssaydError(f"Cannot connect to {address}: {zmq.strerror(error.errno or 0)}.") from None

    def close(self) -> None:
        """Close the socket and its context."""
        self.raw.close()
        self._context.term()
