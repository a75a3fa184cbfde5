"""Sample distances and tests.

Each takes two samples, one row per observation. Arrays give a float; tensors give a differentiable tensor.
Memory is linear in the rows. Names load on first use, since most need torch, which is slow to import.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lecam.divergences.approximate import block_mmd_squared, linear_mmd_squared, random_feature_mmd_squared
    from lecam.divergences.classifier import TVBound, classifier_tv_bound, tv_lower_bound
    from lecam.divergences.critic import NeuralCritic, critic_divergence
    from lecam.divergences.mmd import energy_distance, median_distance, mmd_squared, multiscale_mmd_squared
    from lecam.divergences.objectives import OBJECTIVES, Objective, objective
    from lecam.divergences.permutation import TwoSampleResult, two_sample_test
    from lecam.divergences.sliced import sliced_wasserstein

_MODULES = ("classifier", "mmd", "approximate", "sliced", "critic", "objectives", "permutation")

__all__ = [
    "OBJECTIVES",
    "NeuralCritic",
    "Objective",
    "TVBound",
    "TwoSampleResult",
    "block_mmd_squared",
    "classifier_tv_bound",
    "critic_divergence",
    "energy_distance",
    "linear_mmd_squared",
    "median_distance",
    "mmd_squared",
    "multiscale_mmd_squared",
    "objective",
    "random_feature_mmd_squared",
    "sliced_wasserstein",
    "tv_lower_bound",
    "two_sample_test",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    modules = (import_module(f"{__name__}.{module}") for module in _MODULES)
    return next(getattr(module, name) for module in modules if hasattr(module, name))


def __dir__() -> list[str]:
    return __all__
