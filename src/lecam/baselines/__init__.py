"""Invariance methods, for comparison, and the blend for shifts that no explanation fits."""

from typing import Any

from lecam.baselines.alignment import CoralClassifier, CoralRegressor, ScalingClassifier, ScalingRegressor
from lecam.baselines.blend import Blend, fit_blend

__all__ = [
    "Blend",
    "CoralClassifier",
    "CoralRegressor",
    "InvariantClassifier",
    "InvariantRegressor",
    "ScalingClassifier",
    "ScalingRegressor",
    "fit_blend",
]


def __getattr__(name: str) -> Any:
    if name in ("InvariantClassifier", "InvariantRegressor"):  # only these need torch
        from lecam.baselines import invariant

        return getattr(invariant, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
