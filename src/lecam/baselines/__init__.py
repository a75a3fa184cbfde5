"""Invariance methods, for comparison, and the blend for shifts that no explanation fits."""

from lecam.baselines.alignment import CoralClassifier, CoralRegressor, ScalingClassifier, ScalingRegressor
from lecam.baselines.blend import Blend, fit_blend
from lecam.lazy import lazily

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
__getattr__ = lazily(__name__, {"InvariantClassifier": "invariant", "InvariantRegressor": "invariant"})
