"""Results and health to an MQTT broker."""

import re
import ssl
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from assayd.errors import AssaydError
from assayd.service.config import Config, Part, is_loopback
from assayd.service.daemon import Daemon
from assayd.service.outputs.network import Host, LoginSettings, Port, address, read_setting_file

_PREFIX = re.compile(r"(?![$/])[^#+\x00-\x1f\x7f-\x9f]{1,200}")


class Settings(LoginSettings, frozen=True, tag="mqtt"):
    """An `[[output]]` of type "mqtt". Naming any of the TLS files turns `tls` on."""

    host: Host = "127.0.0.1"
    port: Port | None = None
    prefix: str = "assayd"
    client_id: str | None = None
    protocol: Literal["5", "3.1.1"] = "5"
    tls: bool = False
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    insecure: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if "/" in self.host or self.host.count(":") == 1:
            raise AssaydError(f'host is "{self.host}". Give the name alone, with `port` and `tls` beside it')
        if not _PREFIX.fullmatch(self.prefix):
            raise AssaydError("prefix must be up to 200 characters without # or +, and not begin with $ or /")
        if self.key_file and not self.cert_file:
            raise AssaydError("key_file needs a cert_file")
        if self.has_password and not (self.encrypted or self.insecure or is_loopback(self.host)):
            raise AssaydError(
                f"the password would go to {self.host} unencrypted. Set tls = true, or else insecure = true"
            )

    @property
    def encrypted(self) -> bool:
        """Whether TLS is used."""
        return bool(self.tls or self.ca_file or self.cert_file)

    @property
    def broker(self) -> tuple[str, int]:
        """The host and port."""
        return self.host, self.port or (8883 if self.encrypted else 1883)

    def topic(self, stream: str, kind: str) -> str:
        """Where a stream's "result" or "status" goes. No text from a sample is ever part of it."""
        return f"{self.prefix.rstrip('/')}/{stream}/{kind}"

    def tls_context(self) -> ssl.SSLContext | None:
        """What verifies the broker's certificate and name, and holds our own certificate."""
        if not self.encrypted:
            return None
        files = {"ca_file": self.ca_file, "cert_file": self.cert_file, "key_file": self.key_file}
        for key, path in files.items():
            if path:
                read_setting_file(path, key)
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
            if self.cert_file:
                context.load_cert_chain(self.cert_file, self.key_file, password="")  # never ask a terminal
        except ssl.SSLError as error:
            named = ", ".join(str(path) for path in files.values() if path)
            raise AssaydError(
                f"TLS cannot be set up from {named}: {error.reason or 'a file cannot be read'}. "
                "Give PEM files, and the certificate's own key without a pass phrase."
            ) from None
        return context

    def check(self, config: Config, targets: Mapping[str, Mapping[str, str]], running: bool) -> list[str]:
        from assayd.service.outputs.mqtt.link import Broker

        broker = Broker(self, f"check {config.state}")
        try:
            broker.connect("check", None).close()
            verdict = f"{address(*self.broker)} accepts the connection"
        except AssaydError as error:  # the daemon runs without its broker, so this is no fault of the config
            verdict = f"warning: {error}"
        return [verdict, *(f"{self.topic(name, 'result')}  {self.topic(name, 'status')}" for name in targets)]

    def open(self, daemon: Daemon, label: str) -> Part:
        from assayd.service.outputs.mqtt.publisher import Publisher

        return Publisher(self, daemon, label)
