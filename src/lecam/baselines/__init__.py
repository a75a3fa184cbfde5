"""Invariance methods, for comparison, and the blend that stands in when no explanation of a shift survives."""

from typing import Any

from lecam.baselines.alignment import CoralClassifier, CoralRegressor, ScalingClassifier, ScalingRegressor

__all__ = [
    "CoralClassifier",
    "CoralRegressor",
    "InvariantClassifier",
    "InvariantRegressor",
    "ScalingClassifier",
    "ScalingRegressor",
]


def __getattr__(name: str) -> Any:
    if name in ("InvariantClassifier", "InvariantRegressor"):  # only these need torch
        from lecam.baselines import invariant

        return getattr(invariant, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
