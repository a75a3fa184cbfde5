"""The divergences by name, set up to be minimised on fresh batches."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from lecam.divergences.approximate import block_mmd_squared, linear_mmd_squared, random_feature_mmd_squared
from lecam.divergences.critic import NeuralCritic
from lecam.divergences.mmd import energy_distance, mmd_squared, multiscale_mmd_squared
from lecam.divergences.samples import Seed, generator_from
from lecam.divergences.sliced import sliced_wasserstein
from lecam.errors import InputError

Objective = Callable[[Tensor, Tensor], Tensor]

# On batches, a biased estimate rewards shrinking the spread, so unbiased ones are used where they exist.
OBJECTIVES: dict[str, Callable[[torch.Generator], Objective]] = {
    "energy": lambda _: partial(energy_distance, unbiased=True),
    "mmd": lambda _: partial(mmd_squared, unbiased=True),
    "multiscale-mmd": lambda _: partial(multiscale_mmd_squared, unbiased=True),
    "block-mmd": lambda generator: partial(block_mmd_squared, seed=generator),
    "linear-mmd": lambda generator: partial(linear_mmd_squared, seed=generator),
    "random-features": lambda generator: partial(random_feature_mmd_squared, seed=generator),
    "sliced-wasserstein": lambda generator: partial(sliced_wasserstein, p=1, seed=generator),
    "critic": lambda generator: NeuralCritic(seed=generator),
    "classifier-tv": lambda generator: NeuralCritic("total-variation", seed=generator),
}


def objective(divergence: str | Objective, seed: Seed = 0) -> Objective:
    """A function of two batches to minimise. A random divergence draws afresh on every call."""
    if callable(divergence):
        return divergence
    if divergence not in OBJECTIVES:
        raise InputError(f"Unknown divergence {divergence!r}; choose from {', '.join(OBJECTIVES)}.")
    return OBJECTIVES[divergence](generator_from(seed))
