"""The server, on a thread of its own."""

import asyncio
import logging
import time
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import asyncua
from asyncua import ua
from asyncua.common.callback import CallbackType, ServerItemCallback
from asyncua.server.monitored_item_service import MonitoredItemService

from assayd.service.daemon import Daemon
from assayd.service.loop import LoopThread
from assayd.service.messages import Status
from assayd.service.outputs.opcua import PORT_SETTING, Settings, access
from assayd.service.outputs.opcua.nodes import NAMESPACE, StreamNodes
from assayd.service.ports import listening_socket

MAX_MESSAGE_BYTES = 4 * 2**20
_PACE_SECONDS = 0.1  # the streams are polled: waking a thread would add to a prediction's latency
_ENCRYPTED = [
    ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt,
    ua.SecurityPolicyType.Aes128Sha256RsaOaep_SignAndEncrypt,
    ua.SecurityPolicyType.Aes256Sha256RsaPss_SignAndEncrypt,
]
_log = logging.getLogger(__name__)
_moved_past_deadband = MonitoredItemService._is_deadband_exceeded


def _passes_deadband(service: MonitoredItemService, values: Any, deadband: ua.DataChangeFilter) -> bool:
    """asyncua holds back a change of status within a client's deadband, which would go on seeing Good."""
    old, new = values.get_old_datavalue(), values.get_current_datavalue()
    if old is None or old.StatusCode != new.StatusCode or new.StatusCode.is_bad():
        return True
    return bool(_moved_past_deadband(service, values, deadband))


MonitoredItemService._is_deadband_exceeded = _passes_deadband


class Server:
    """Brings the nodes up to date when there is news, and before every read, so that none is ever stale."""

    def __init__(self, settings: Settings, daemon: Daemon, label: str) -> None:
        self._settings, self._daemon, self._key = settings, daemon, f"output {label}"
        self._doorkeeper = access.Doorkeeper(settings)
        if settings.cert_file and settings.key_file:
            self._identity = access.read_identity(settings.cert_file, settings.key_file)
        else:
            self._identity = access.own_identity(daemon.config.state / "opcua", settings.host)
        self._thread = LoopThread(label)
        self._news, self._refreshing = False, asyncio.Lock()
        self._began, self._heartbeat = time.monotonic(), 0
        daemon.on_status.append(self._beat)

    def start(self) -> None:
        """Begin answering."""
        listening_socket(self._settings.host, self._settings.port, PORT_SETTING).close()  # for its error
        self._thread.start(self._listen())

    def stop(self) -> None:
        """Close all sessions."""
        self._thread.stop(self._close())

    def _beat(self, _status: Status) -> None:
        self._heartbeat = int(time.monotonic() - self._began)
        self._news = True

    async def _listen(self) -> None:
        settings = self._settings
        server = self._server = asyncua.Server(access.GuardedServer(user_manager=self._doorkeeper))
        server.name = server.manufacturer_name = "assayd"
        server.product_uri, server.application_type = NAMESPACE, ua.ApplicationType.Server
        server.limits.max_message_size = MAX_MESSAGE_BYTES
        server.limits.max_chunk_count = MAX_MESSAGE_BYTES // 8192
        await server.init()
        await server.set_application_uri(self._identity.uri)
        await server.set_build_info(NAMESPACE, "assayd", "assayd", version("assayd"), "", datetime.now(UTC))
        await server.register_namespace(NAMESPACE)
        server.iserver.certificate, server.iserver.private_key = (
            self._identity.certificate,
            self._identity.key,
        )
        server.set_endpoint(settings.url)
        server.set_security_policy(
            [ua.SecurityPolicyType.NoSecurity] * settings.admits_unencrypted + _ENCRYPTED
        )
        logins = {
            ua.AnonymousIdentityToken: settings.admits_anonymous,
            ua.UserNameIdentityToken: settings.username,
        }
        server.set_identity_tokens([token for token, offered in logins.items() if offered])
        self._nodes = [StreamNodes(server, stream) for stream in self._daemon.streams.values()]
        for nodes in self._nodes:
            await nodes.create()
        await self._refresh()
        server.subscribe_server_callback(CallbackType.PreRead, self._before_read)
        await server.start()
        self._following = asyncio.create_task(self._follow())

    async def _close(self) -> None:
        self._following.cancel()
        if clock := self._server.iserver.time_task:  # asyncua would wait up to a second for it
            clock.cancel()
            self._server.iserver.time_task = None
        await self._server.stop()

    async def _before_read(self, event: ServerItemCallback, _service: object) -> None:
        if event.is_external:
            await self._refresh()

    async def _refresh(self) -> None:
        async with self._refreshing:
            for nodes in self._nodes:
                await nodes.refresh(self._heartbeat)

    async def _follow(self) -> None:
        shown: list[float] = []
        conditions, streams = self._daemon.conditions, self._daemon.streams.values()
        while True:
            await asyncio.sleep(_PACE_SECONDS)
            newest = [stream.latest.at for stream in streams if stream.latest]
            if not self._news and newest == shown:
                continue
            self._news, shown = False, newest
            try:
                await self._refresh()
            except Exception as error:
                # Subscribers would keep the last value as Good, so they must lose their connection.
                _log.exception("%s failed", self._key)
                message = f"The OPC UA server has failed: {error!r}. Restart the daemon."
                conditions.set(self._key, "maintenance_required", "internal", message)
                await self._server.stop()
                return
