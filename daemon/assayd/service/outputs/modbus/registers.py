"""What each register holds. Zero is never good, so a controller's cleared memory reads as bad."""

from collections.abc import Iterator, Mapping
from typing import Literal

import numpy as np

from assayd.service.health import CODES
from assayd.service.messages import Status
from assayd.service.outputs.modbus.blocks import MAX_TARGETS, Block
from assayd.service.outputs.network import ALARM_CODES, ALARM_NOTE, HEALTH_NOTE, NO_VALUE

WordOrder = Literal["high-first", "low-first"]
TEST_VALUE = 1234.5
QUALITIES = {"bad": 0, "uncertain": 64, "good": 192}  # as classic OPC numbers them

# Each part of the map as (name, type, note), without gaps.
_START = (("test", "float32", f"always {TEST_VALUE}"), ("heartbeat", "uint16", "counts seconds"))
_STREAM = (
    ("quality", "uint16", "192 good, 64 uncertain, 0 bad"),
    ("health", "uint16", HEALTH_NOTE),
    ("heartbeat", "uint16", "counts seconds"),
    ("block", "uint16", "the block's number"),
    ("counter", "uint32", "the live result's sequence"),
    ("age", "float32", "seconds"),
    ("test", "float32", f"always {TEST_VALUE}"),
)
_TARGET = (
    ("value", "float32", ""),
    ("low", "float32", ""),
    ("high", "float32", ""),
    ("quality", "uint16", ""),
    ("alarm", "uint16", ALARM_NOTE),
)
_Layout = tuple[tuple[str, str, str], ...]


def _size(layout: _Layout) -> int:
    return sum(np.dtype(kind).itemsize // 2 for _, kind, _ in layout)


BLOCK = _size(_STREAM) + MAX_TARGETS * _size(_TARGET)


def _words(layout: _Layout, order: WordOrder, **numbers: float | None) -> Iterator[int]:
    for name, kind, _ in layout:
        with np.errstate(over="ignore"):  # counters wrap, None is NaN, and what is too large is infinite
            words = np.array([numbers[name]]).astype(np.dtype(kind).newbyteorder(">")).view(">u2").tolist()
        yield from words if order == "high-first" else reversed(words)


def encode_start(heartbeat: int, order: WordOrder) -> list[int]:
    """The registers from address 0."""
    return list(_words(_START, order, test=TEST_VALUE, heartbeat=heartbeat))


def encode_block(block: Block, status: Status | None, heartbeat: int, order: WordOrder) -> list[int]:
    """The registers of a block, up to its last target. There is no status for a stream that is gone."""
    words = list(
        _words(
            _STREAM,
            order,
            quality=QUALITIES[status.quality if status else "bad"],
            health=CODES[status.health if status else "failure"],
            heartbeat=heartbeat if status else 0,
            block=block.number,
            counter=status.result.sequence if status and status.result else 0,
            age=status.age if status else None,
            test=TEST_VALUE,
        )
    )
    for target in block.targets:
        live = status.values.get(target, NO_VALUE) if status else NO_VALUE
        words += _words(
            _TARGET,
            order,
            value=live.value,
            low=live.low,
            high=live.high,
            quality=QUALITIES[live.quality],
            alarm=ALARM_CODES.get(live.alarm, 0),
        )
    return words


def describe(blocks: Mapping[str, Block], targets: Mapping[str, Mapping[str, str]]) -> Iterator[str]:
    """The map of the streams in `targets`, a line per value."""
    yield from _lines(_START, 0, "")
    for stream in sorted(targets, key=lambda name: blocks[name].number):
        start = blocks[stream].number * BLOCK
        yield from _lines(_STREAM, start, f"{stream}/")
        for slot, target in enumerate(blocks[stream].targets):
            if target in targets[stream]:
                first = start + _size(_STREAM) + slot * _size(_TARGET)
                yield from _lines(_TARGET, first, f"{stream}/{target}/", targets[stream][target])


def _lines(layout: _Layout, start: int, prefix: str, unit: str = "") -> Iterator[str]:
    for index, (name, kind, note) in enumerate(layout):
        remark = note or (unit if kind == "float32" else "")
        yield f"{start + _size(layout[:index]):5}  {kind:7}  {prefix + name:32}  {remark}".rstrip()
