"""The offline trainer. Its models, steps and selectors are scikit-learn estimators too."""

from importlib import import_module
from typing import Any

# Each is imported on first use, so that a command loads only what it needs.
_ESTIMATORS = {
    "estimators": [
        *("ANN", "CLS", "GPR", "ILS", "LWPLS", "ONNX", "PCANN", "PCR", "PLS", "RBF"),
        *("CARS", "MCUVE", "MWPLS", "SCARS", "Clustering"),
    ],
    "preprocessing": [
        "EMSC",
        "MSC",
        "SNV",
        "Absorbance",
        "ALSBaseline",
        "Autoscale",
        "Detrend",
        "LinearBaseline",
        "Normalize",
        "Range",
        "SavitzkyGolay",
    ],
}
_HOMES = {name: module for module, names in _ESTIMATORS.items() for name in names}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
