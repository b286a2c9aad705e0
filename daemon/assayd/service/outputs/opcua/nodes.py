"""The address space. A node's id is made of names alone, so it never changes."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime

from asyncua import Node, Server, ua

from assayd.service.messages import PublishedValue, Status
from assayd.service.outputs.network import ALARM_CODES, ALARM_NOTE, HEALTH_NOTE, NO_VALUE
from assayd.service.stream import Stream

NAMESPACE = "urn:assayd"
_INDEX = 2  # after the standard's and the server's own
_Type = ua.VariantType

# Ids are "STREAM/KEY" and "STREAM/KEY/TARGET". A stream's name has no slash, so no two can be alike.
_STREAM = {
    "quality": (_Type.String, "good, uncertain or bad"),
    "health": (_Type.Int32, HEALTH_NOTE),
    "reasons": (_Type.String, "why the health is not normal"),
    "heartbeat": (_Type.UInt32, "counts seconds"),
    "calibration": (_Type.String, "the id of the calibration in use"),
    "sample": (_Type.String, "the live result's id"),
    "counter": (_Type.UInt32, "the live result's sequence"),
}
_TARGET = {
    "value": (_Type.Double, "the live value"),
    "low": (_Type.Double, "the low end of its 95% interval"),
    "high": (_Type.Double, "the high end of its 95% interval"),
    "alarm": (_Type.Int32, ALARM_NOTE),
}
_BAD_BY_REASON = {
    "stopped": "BadOutOfService",
    "no_spectrum_yet": "BadWaitingForInitialData",
    "timeout": "BadNoCommunication",
}
# UNECE Recommendation 20, whose codes OPC UA packs into a number.
_UNIT_CODES = {"%": "P1", "g/L": "GL", "mg/L": "M1", "g/kg": "GK", "mg/kg": "NA", "ppm": "59", "°C": "CEL"}


def describe(targets: Mapping[str, Mapping[str, str]]) -> Iterator[str]:
    """The variables, a line each."""
    for stream, units in targets.items():
        rows = [(f"{stream}/{key}", kind, note) for key, (kind, note) in _STREAM.items()]
        for target, unit in units.items():
            for key, (kind, note) in _TARGET.items():
                rows.append((f"{stream}/{key}/{target}", kind, unit if kind == _Type.Double else note))
        yield from (f"ns={_INDEX};s={id:32}  {kind.name:6}  {note}".rstrip() for id, kind, note in rows)


class StreamNodes:
    """One stream's object and variables."""

    def __init__(self, server: Server, stream: Stream) -> None:
        self._server, self._stream = server, stream
        self._targets: dict[str, tuple[str, float, float] | None] = {}
        self._written: dict[str, object] = {}
        self._calibrations: object = None

    async def create(self) -> None:
        """Add the stream to the Objects folder."""
        name = self._stream.name
        self._object = await self._server.nodes.objects.add_object(_id(name), ua.QualifiedName(name, _INDEX))
        for key, (kind, note) in _STREAM.items():
            await self._add_variable(self._object, key, key, kind, note)
        self._values = await self._object.add_folder(
            _id(f"{name}/value"), ua.QualifiedName("targets", _INDEX)
        )

    async def refresh(self, heartbeat: int) -> None:
        """Write whatever has changed. The counter comes last, so a client that sees it move has the rest."""
        if (calibrations := self._stream.in_use.calibrations) is not self._calibrations:
            self._calibrations = calibrations
            for calibration in calibrations.values():
                for target in calibration.targets:
                    await self._describe(target.name, (target.unit, target.lowest, target.highest))
        status = self._stream.status()
        result = status.result
        measured = datetime.fromisoformat(result.measured_at) if result else None
        for name in self._targets:
            live = status.values.get(name, NO_VALUE)
            numbers = {
                "value": live.value,
                "low": live.low,
                "high": live.high,
                "alarm": ALARM_CODES.get(live.alarm, 0),
            }
            for key, (kind, _) in _TARGET.items():
                code = ua.StatusCode(_status_name(status, NO_VALUE if numbers[key] is None else live))
                at = None if code.is_bad() else measured
                await self._write(f"{key}/{name}", kind, numbers[key], code, at)
        facts = {
            "quality": status.quality,
            "health": status.health_code,
            "reasons": " ".join(reason.message for reason in status.reasons),
            "heartbeat": heartbeat % 2**32,
            "calibration": status.calibration or "",
            "sample": (result and result.id) or "",
            "counter": result.sequence % 2**32 if result else 0,
        }
        for key, (kind, _) in _STREAM.items():
            at = measured if key in ("sample", "counter") else None
            await self._write(key, kind, facts[key], ua.StatusCode(), at)

    async def _write(
        self, path: str, kind: ua.VariantType, value: object, code: ua.StatusCode, at: datetime | None
    ) -> None:
        if self._written.get(path) != (value, code, at):
            self._written[path], now = (value, code, at), datetime.now(UTC)
            data = ua.DataValue(
                ua.Variant() if value is None else ua.Variant(value, kind),
                code,
                SourceTimestamp=at or now,
                ServerTimestamp=now,
            )
            await self._server.write_attribute_value(_id(f"{self._stream.name}/{path}"), data)

    async def _describe(self, target: str, scale: tuple[str, float, float]) -> None:
        """Add a target's variables if it is new, and set its unit and its references' range."""
        prefix = self._stream.name
        if target not in self._targets:
            value = await self._add_variable(
                self._values, f"value/{target}", target, *_TARGET["value"], ua.ObjectIds.AnalogItemType
            )
            for key in list(_TARGET)[1:]:
                await self._add_variable(value, f"{key}/{target}", key, *_TARGET[key])
            for key, blank in (("EngineeringUnits", ua.EUInformation()), ("EURange", ua.Range())):
                kind = ua.NodeId(getattr(ua.ObjectIds, type(blank).__name__))
                await value.add_property(
                    _id(f"{prefix}/{key}/{target}"), ua.QualifiedName(key), blank, datatype=kind
                )
        if self._targets.get(target) != scale:
            self._targets[target] = unit, lowest, highest = scale
            units = ua.EUInformation(
                "http://www.opcfoundation.org/UA/units/un/cefact",
                int.from_bytes(_UNIT_CODES[unit].encode()) if unit in _UNIT_CODES else -1,
                ua.LocalizedText(unit),
                ua.LocalizedText(unit),
            )
            for key, content in (("EngineeringUnits", units), ("EURange", ua.Range(lowest, highest))):
                await self._server.get_node(_id(f"{prefix}/{key}/{target}")).write_value(content)

    async def _add_variable(
        self,
        parent: Node,
        path: str,
        name: str,
        kind: ua.VariantType,
        note: str,
        definition: int = ua.ObjectIds.BaseDataVariableType,
    ) -> Node:
        """A read-only variable that is Bad until it is written; asyncua's own would read 0 and Good."""
        id, read = _id(f"{self._stream.name}/{path}"), ua.AccessLevel.CurrentRead.mask
        attributes = ua.VariableAttributes(
            DisplayName=ua.LocalizedText(name),
            Description=ua.LocalizedText(note),
            DataType=ua.NodeId(kind.value),
            ValueRank=ua.ValueRank.Scalar,
            AccessLevel=read,
            UserAccessLevel=read,
        )
        item = ua.AddNodesItem(
            ParentNodeId=parent.nodeid,
            ReferenceTypeId=ua.NodeId(ua.ObjectIds.HasComponent),
            RequestedNewNodeId=id,
            BrowseName=ua.QualifiedName(name, _INDEX),
            NodeClass=ua.NodeClass.Variable,
            NodeAttributes=attributes,
            TypeDefinition=ua.NodeId(definition),
        )
        (await parent.session.add_nodes([item]))[0].StatusCode.check()
        await self._write(path, kind, None, ua.StatusCode("BadWaitingForInitialData"), None)
        return self._server.get_node(id)


def _id(text: str) -> ua.NodeId:
    return ua.NodeId(text, _INDEX)


def _status_name(status: Status, live: PublishedValue) -> str:
    if live.quality == "good":
        return "Good"
    if live.quality == "uncertain":
        return "Uncertain" if status.maintenance else "UncertainSensorNotAccurate"
    codes = {reason.code for reason in status.reasons}
    return next((name for code, name in _BAD_BY_REASON.items() if code in codes), "BadDeviceFailure")
