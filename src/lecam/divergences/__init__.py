"""Sample distances and tests.

Each takes two samples, one row per observation. Arrays give a float; tensors give a differentiable tensor.
Memory is linear in the rows.
"""

from lecam.lazy import lazily

_NAMES = {
    "approximate": ["block_mmd_squared", "linear_mmd_squared", "random_feature_mmd_squared"],
    "classifier": ["TVBound", "classifier_tv_bound", "tv_lower_bound"],
    "critic": ["NeuralCritic", "critic_divergence"],
    "mmd": ["energy_distance", "median_distance", "mmd_squared", "multiscale_mmd_squared"],
    "objectives": ["OBJECTIVES", "Objective", "objective"],
    "permutation": ["TwoSampleResult", "two_sample_test"],
    "sliced": ["sliced_wasserstein"],
}
_HOMES = {name: home for home, names in _NAMES.items() for name in names}
__all__ = list(_HOMES)
__getattr__, __dir__ = lazily(__name__, _HOMES), __all__.copy
