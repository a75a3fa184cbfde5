"""Safe transfer learning: simulate the worse instrument, train on it, and say whether to ship.

Names load on first use, so importing lecam is instant and does not import torch.
"""

from lecam.errors import InputError
from lecam.lazy import lazily

__version__ = "0.3.0"

_HOMES = {
    "transfer": "api.transfer",
    "load": "api.result",
    "Result": "api.result",
    "monitor": "api.monitor",
    "fit_simulator": "api.simulator",
    "diagnose": "api.diagnose",
    "compare_instruments": "api.deficiency",
    "compare": "api.compare",
    "transfer_policy": "api.control",
    "transfer_cells": "api.cells",
    "infer_hla": "api.hla",
    "simulate_array": "api.array",
    "impute_array": "api.array",
    "compare_arrays": "api.array",
    "LeCamClassifier": "adaptation.estimators",
    "LeCamRegressor": "adaptation.estimators",
}
_PACKAGES = ("baselines", "control", "divergences", "experiments", "genomics", "kernels", "risk", "shift", "vision")

__all__ = ["InputError", *_HOMES, *_PACKAGES]
__getattr__ = lazily(__name__, _HOMES | {name: name for name in _PACKAGES})


def __dir__() -> list[str]:
    return sorted(__all__)
