"""Control: train in the clean simulator, and act through noisy sensors.

`lecam.transfer_policy` does the whole job. Names load on first use, so that a saved policy runs without Gymnasium.
"""

from lecam.lazy import lazily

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
__getattr__, __dir__ = lazily(__name__, _HOMES, extra="control"), __all__.copy
