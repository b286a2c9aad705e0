"""The fitting methods, by the name that a recipe gives them."""

from collections.abc import Iterator, Mapping
from importlib import import_module

from assayd_trainer.methods.base import Method

__all__ = ["METHODS", "Method"]

_HOMES = {
    "cls": ("cls", "CLS"),
    "ils": ("ils", "ILS"),
    "pcr": ("pcr", "PCR"),
    "pls": ("pls", "PLS"),
    "lwpls": ("lwpls", "LWPLS"),
    "gpr": ("gpr", "GPR"),
    "ann": ("ann", "ANN"),
    "pc-ann": ("ann", "PCANN"),
    "rbf": ("rbf", "RBF"),
    "onnx": ("wrapped", "ONNX"),
}


class _Methods(Mapping[str, type[Method]]):
    """Imports a method, and the libraries behind it, when it is asked for."""

    def __getitem__(self, name: str) -> type[Method]:
        module, title = _HOMES[name]
        method: type[Method] = getattr(import_module(f"{__name__}.{module}"), title)
        return method

    def __iter__(self) -> Iterator[str]:
        return iter(_HOMES)

    def __len__(self) -> int:
        return len(_HOMES)


METHODS: Mapping[str, type[Method]] = _Methods()
