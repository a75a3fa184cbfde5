"""Try a policy in the simulator through any kernel: for its returns, or for logs such as a real system would leave."""

from typing import Any

import numpy as np
import pandas as pd
from torch import nn

from lecam.control.episodes import Run, returns
from lecam.control.policies import Policy
from lecam.control.sources import as_policy
from lecam.control.world import World
from lecam.errors import InputError


def evaluate(
    env: Any, policy: Any, kernel: nn.Module | None = None, *, episodes: int = 100, seed: int = 0
) -> np.ndarray:
    """The return of each episode. The policy is lecam's, a function of an observation, or a Stable-Baselines3 model."""
    return returns(_runs(World.of(env), policy, kernel, episodes, seed))


def record_logs(
    env: Any, policy: Any, kernel: nn.Module | None = None, *, episodes: int = 100, seed: int = 0
) -> pd.DataFrame:
    """A table with the columns episode, step, obs_0, ... and action_0, ...: no rewards, and no true states."""
    world = World.of(env)
    runs = _runs(world, policy, kernel, episodes, seed)
    lengths, actions = [len(run) for run in runs], np.concatenate([run.actions for run in runs])
    parts = [
        pd.DataFrame(
            {"episode": np.repeat(np.arange(episodes), lengths), "step": np.concatenate([*map(np.arange, lengths)])}
        ),
        pd.DataFrame(np.concatenate([run.readings for run in runs])).add_prefix("obs_"),
        pd.DataFrame(world.actions.choose(actions)).add_prefix("action_"),
    ]
    return pd.concat(parts, axis=1)


def _runs(world: World, policy: Any, kernel: nn.Module | None, episodes: int, seed: int) -> list[Run]:
    if episodes < 1:
        raise InputError(f"episodes must be at least 1, not {episodes!r}.")
    fits = isinstance(policy, Policy) and len(policy.fallback) == world.width
    return world.run(policy if fits else as_policy(policy, world), kernel, episodes, seed)
