"""One connection to the broker, driven by its owner's thread. It is never reused, so paho queues nothing."""

import select
import socket
import time
import zlib
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from assayd.errors import AssaydError
from assayd.service.outputs.mqtt import Settings
from assayd.service.outputs.network import address

KEEPALIVE_SECONDS = 10  # the broker sends the last will after one and a half of these
_CONNECT_SECONDS = 4.0
_WINDOW = 100


class Broker:
    """How to reach the broker. `identity` tells this output from others on the same machine."""

    def __init__(self, settings: Settings, identity: str) -> None:
        self.settings, self._tls, self._password = settings, settings.tls_context(), settings.password()
        self._name = (
            settings.client_id or f"assayd-{socket.gethostname()}-{zlib.crc32(identity.encode()):08x}"
        )

    def fault(self, what: str) -> AssaydError:
        """The error for something that the broker does."""
        place = address(*self.settings.broker)
        return AssaydError(f"The MQTT broker {place} {what}. Results wait in the journal.", "output")

    def connect(self, stream: str, will: bytes | None) -> "Link":
        """A connection that the broker has accepted. `will` becomes the stream's status if it breaks."""
        settings = self.settings
        client = paho.Client(
            CallbackAPIVersion.VERSION2,
            f"{self._name}-{stream}",
            protocol=paho.MQTTv5 if settings.protocol == "5" else paho.MQTTv311,
            reconnect_on_failure=False,
        )
        client.connect_timeout, client.max_inflight_messages = _CONNECT_SECONDS, 0
        if self._tls:
            client.tls_set_context(self._tls)
        if settings.username:
            client.username_pw_set(settings.username, self._password)
        if will:
            client.will_set(settings.topic(stream, "status"), will, qos=1, retain=True)
        link = Link(self, client)
        try:
            client.connect(*settings.broker, KEEPALIVE_SECONDS)
        except (OSError, UnicodeError) as error:
            raise self.fault(f"cannot be reached: {str(error).rstrip('.')}") from None
        link.greet()
        return link


class Link:
    """`acknowledged` collects the numbers of the messages that the broker has taken."""

    def __init__(self, broker: Broker, client: paho.Client) -> None:
        self.window = 0  # how many messages may await their acknowledgement; none before the greeting
        self.acknowledged: set[int] = set()
        self._broker, self._client = broker, client
        self._awaited: dict[int, str] = {}
        self._refusal: str | None = None
        client.on_connect, client.on_publish = self._greeted, self._answered

    @property
    def has_room(self) -> bool:
        """Whether the broker allows another message now."""
        return len(self._awaited) < self.window

    def greet(self) -> None:
        """Wait for the broker to accept the connection."""
        deadline = time.monotonic() + _CONNECT_SECONDS
        try:
            while not self.window:
                if time.monotonic() > deadline:
                    raise self._broker.fault("does not answer")
                wait([self], 0.1)
                self.exchange()
        except AssaydError:
            self.drop()
            raise

    def _greeted(self, _client: Any, _data: Any, _flags: Any, reason: ReasonCode, properties: Any) -> None:
        if reason.is_failure:
            hint = '; try protocol = "3.1.1"' if reason == "Unsupported protocol version" else ""
            self._refusal = f"refuses the connection: {reason}{hint}"
        else:
            self.window = min(getattr(properties, "ReceiveMaximum", _WINDOW), _WINDOW)

    def _answered(self, _client: Any, _data: Any, number: int, reason: ReasonCode, _properties: Any) -> None:
        if (topic := self._awaited.pop(number, None)) is not None:
            if reason.is_failure:
                self._refusal = f"refuses messages to {topic}: {reason}"
            else:
                self.acknowledged.add(number)

    def publish(self, topic: str, body: bytes, retain: bool = False, expiry: int | None = None) -> int:
        """Send with QoS 1, and give the message's number. MQTT 5 brokers drop it after `expiry` seconds."""
        properties = None
        if expiry and self._broker.settings.protocol == "5":
            properties = Properties(PacketTypes.PUBLISH)  # type: ignore[no-untyped-call]
            properties.MessageExpiryInterval = expiry
        number = self._client.publish(topic, body, 1, retain, properties).mid
        self._awaited[number] = topic
        return number

    def exchange(self) -> None:
        """Read and write what can be without waiting. Raises once the connection is of no more use."""
        client = self._client
        try:
            broken = client.loop_read() or client.loop_write() or client.loop_misc()
        except Exception as error:  # paho raises many kinds of error on what is not MQTT
            raise self._broker.fault(f"does not speak MQTT ({error!r})") from None
        if self._refusal:
            raise self._broker.fault(self._refusal)
        if broken or client.socket() is None:
            hint = "" if self.window else ": check `tls`, the certificates and `protocol`"
            raise self._broker.fault(f"has closed the connection{hint}")

    def fileno(self) -> int:
        """For `select`."""
        connection = self._client.socket()
        return connection.fileno() if connection else -1

    def close(self) -> None:
        """Say goodbye, so that the last will is not sent."""
        self._client.disconnect()
        self.drop()

    def drop(self) -> None:
        """Hang up, so that the last will is sent."""
        if connection := self._client.socket():
            connection.close()


def wait(links: Iterable[Link], seconds: float) -> None:
    """Wait until the broker has sent something on one of the connections."""
    with suppress(ValueError, OSError):  # one is closed, as its `exchange` will say
        select.select(list(links), [], [], seconds)
