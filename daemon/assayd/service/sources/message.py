"""A spectrum as a message: one JSON frame, or a JSON header and a frame of raw floats."""

import json
import struct
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from typing import Annotated, Literal

import msgspec
import numpy as np
from msgspec import Meta, Struct

from assayd.arrays import Vector
from assayd.errors import AssaydError
from assayd.service import clock
from assayd.service.messages import Arrival
from assayd.spectra import Unreadable
from assayd.spectra.align import spectrum_from

MAX_MESSAGE_BYTES = 4 * 2**20
Label = Annotated[str, Meta(max_length=500)]
Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Seconds = Annotated[float, Meta(ge=0, lt=1e11)]  # since 1970
_ABSENT = msgspec.Raw(b"null")


class _Names(Struct, frozen=True):
    """What says which spectrum a message is, even when the rest cannot be read."""

    id: Label | int | None = None
    sequence: Count | None = None


class _Header(_Names, frozen=True):
    values: list[float | None] | None = None
    axis: msgspec.Raw = _ABSENT
    axis_unit: Label | None = None
    kind: Label | None = None
    grade: Label | int | None = None
    measured_at: Label | Seconds | None = None
    dtype: Literal["<f4", "<f8"] | None = None


_header_decoder = msgspec.json.Decoder(_Header)


def decode_message(frames: Sequence[bytes], fresh_from: int) -> tuple[Arrival, int | None]:
    """The spectrum, or why it is unreadable, and the sender's sequence number. This never raises.

    A spectrum that was measured before `fresh_from` is late.
    """
    now, text = clock.now(), b""
    try:
        if (size := sum(map(len, frames))) > MAX_MESSAGE_BYTES:
            raise too_large(f"has {size:,} bytes")
        if len(frames) not in (1, 2):
            raise AssaydError(
                f"The message has {len(frames)} frames after any topic. Send one frame of JSON, or a JSON "
                "header and a frame of floats.",
                "unreadable",
            )
        text = frames[0]
        try:
            header = _header_decoder.decode(text)
        except msgspec.ValidationError:
            raise
        except msgspec.DecodeError:
            # Python's own encoder writes NaN, which JSON lacks. That is a bad value, not a bad message.
            text = msgspec.json.encode(json.loads(text))
            header = _header_decoder.decode(text)
        return _arrival(header, frames[1:], now, fresh_from), header.sequence
    except AssaydError as error:
        code, message = error.code, str(error)
    except RecursionError:
        code, message = "unreadable", "The message is nested too deeply to be a spectrum."
    except ValueError as error:
        code = "unreadable"
        message = f'The message is not JSON of the form {{"values": [...]}}: {str(error)[:200]}.'
    try:
        names = msgspec.json.decode(text, type=_Names)
    except (ValueError, RecursionError):
        names = _Names()
    return Arrival(Unreadable(_label(names.id) or "", code, message), now), names.sequence


def too_large(finding: str) -> AssaydError:
    """The error for a message over the limit."""
    return AssaydError(f"The message {finding}, and the limit is {MAX_MESSAGE_BYTES:,} bytes.", "too_large")


def _label(value: str | int | None) -> str | None:
    return None if value is None else str(value)


def _vector(numbers: list[float | None]) -> Vector:
    try:
        return np.frombuffer(struct.pack(f"{len(numbers)}d", *numbers))  # three times as fast as np.array
    except struct.error:
        return np.array(numbers, dtype=np.float64)  # null becomes NaN


@lru_cache(maxsize=8)
def _axis(text: bytes) -> Vector | None:
    """An instrument sends the same axis every time, and parsing it costs as much as the values."""
    positions = msgspec.json.decode(text, type=list[float | None] | None)
    return None if positions is None else _vector(positions)


def _arrival(header: _Header, payload: Sequence[bytes], now: int, fresh_from: int) -> Arrival:
    if payload:
        if header.dtype is None or header.values is not None:
            raise AssaydError(
                'A header before a frame of floats needs "dtype" ("<f4" or "<f8") and no "values".',
                "unreadable",
            )
        if len(payload[0]) % np.dtype(header.dtype).itemsize:
            raise AssaydError(
                f'The second frame\'s {len(payload[0])} bytes are not all "{header.dtype}" values.',
                "unreadable",
            )
        values = np.frombuffer(payload[0], header.dtype).astype(np.float64)
    elif header.values is None:
        raise AssaydError('The message has no "values", and no second frame with them.', "unreadable")
    else:
        values = _vector(header.values)
    measured_at = now
    if isinstance(header.measured_at, float):
        measured_at = round(header.measured_at * 1000)
    elif header.measured_at:
        try:
            measured_at = clock.milliseconds(datetime.fromisoformat(header.measured_at))
        except ValueError:
            raise AssaydError(
                f'"measured_at" is "{header.measured_at}". Send a time such as "2027-01-02T10:15:00Z".',
                "unreadable",
            ) from None
    spectrum = spectrum_from(
        values, _axis(bytes(header.axis)), header.axis_unit, header.kind, _label(header.id)
    )
    return Arrival(spectrum, measured_at, measured_at < min(fresh_from, now), _label(header.grade))
