"""Control: train in the clean simulator, and act through noisy sensors.

`lecam.transfer_policy` does the whole job. Names load on first use, so that a saved policy runs without Gymnasium.
"""

from importlib import import_module
from typing import Any

from lecam.errors import needs

_HOMES = {
    "Delay": "faults",
    "LostFrames": "faults",
    "Policy": "policies",
    "Regulator": "regulator",
    "SensorFit": "fitting",
    "SensorWrapper": "wrappers",
    "VectorSensorWrapper": "wrappers",
    "evaluate": "trials",
    "fit_sensors": "fitting",
    "record_logs": "trials",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with needs("control"):
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
