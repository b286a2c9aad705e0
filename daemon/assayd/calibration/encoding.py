"""Plain data to JSON values and back, with arrays and files kept aside under the hash of their content."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")
Arrays = dict[str, NDArray[Any]]


def encode(value: object) -> tuple[Any, Arrays, dict[str, bytes]]:
    """JSON values in which `{"array": name}` and `{"file": name}` stand for what is returned beside them."""
    arrays: Arrays = {}
    files: dict[str, bytes] = {}

    def set_aside(item: object) -> object:
        if isinstance(item, np.generic):
            return item.item()
        if not isinstance(item, np.ndarray):
            raise NotImplementedError(type(item))
        array = np.ascontiguousarray(item, item.dtype.newbyteorder("<"))
        digest = hashlib.sha256(f"{array.dtype.str}{array.shape}".encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
        name = digest.hexdigest()[:20]
        arrays[name] = array
        return {"array": name}

    def name_files(item: Any) -> Any:
        if isinstance(item, bytes):
            name = f"network-{hashlib.sha256(item).hexdigest()[:20]}.onnx"
            files[name] = item
            return {"file": name}
        if isinstance(item, dict):
            return {key: name_files(inner) for key, inner in item.items()}
        return [name_files(inner) for inner in item] if isinstance(item, list | tuple) else item

    return name_files(msgspec.to_builtins(value, enc_hook=set_aside, builtin_types=[bytes])), arrays, files


def decode(plain: Any, kind: type[T], arrays: Mapping[str, NDArray[Any]], files: Mapping[str, bytes]) -> T:
    """The reverse of `encode`. The arrays come back read-only."""

    def fetch(item: Any) -> Any:
        if isinstance(item, list):
            return [fetch(inner) for inner in item]
        if not isinstance(item, dict):
            return item
        if item.keys() == {"array"}:
            array = arrays[item["array"]]
            array.flags.writeable = False
            return array
        if item.keys() == {"file"}:
            return files[item["file"]]
        return {key: fetch(inner) for key, inner in item.items()}

    return msgspec.convert(fetch(plain), kind, dec_hook=lambda _, item: item, builtin_types=[bytes])


def fingerprint(plain: Any) -> str:
    """The SHA-256 of some JSON values, whatever their layout in a file."""
    return hashlib.sha256(json.dumps(plain, sort_keys=True, separators=(",", ":")).encode()).hexdigest()
