"""Choose a learner, and get the source policy and the one for the learned sensors."""

from dataclasses import dataclass, replace

import numpy as np

from lecam.control import ppo
from lecam.control.episodes import returns
from lecam.control.fitting import SensorFit
from lecam.control.linear import linear_system
from lecam.control.options import Options
from lecam.control.policies import HistoryPolicy, OwnPolicy, Policy
from lecam.control.sensors import Sensors
from lecam.control.sources import copy_for_training
from lecam.control.training_env import COPIES
from lecam.control.world import World
from lecam.errors import InputError

TRIAL = 30
"""The trained policy is compared with the alternatives over this many episodes."""


@dataclass(frozen=True, eq=False)
class Learned:
    """The two policies, and how the second was made."""

    source: Policy
    policy: Policy
    learner: str
    reason: str


def learn(world: World, fit: SensorFit, source: Policy | None, horizon: int, options: Options) -> Learned:
    """Solve a linear system with a quadratic cost exactly, and train on anything else."""
    system = "" if options.learner == "ppo" else linear_system(fit.dynamics, fit.explored, horizon, world.actions)
    if isinstance(system, str):
        if options.learner in ("kalman", "static"):
            raise InputError(f'learner="{options.learner}" does not suit {world.name}: {system}. Use "ppo".')
        return _reinforce(world, fit, source, options)
    source = source or system.feedback
    if options.learner == "static":
        reason = "The best gain on the latest reading, for the learned sensors."
        return Learned(source, system.static(fit.model), "static", reason)
    reason = "The system is linear, so a Kalman filter for the learned sensors feeds the best clean controller."
    return Learned(source, fit.behind_filter(system.feedback), "kalman", reason)


def _reinforce(world: World, fit: SensorFit, source: Policy | None, options: Options) -> Learned:
    """Train on from the source policy, and keep the result unless another filter or actor is clearly better."""
    rng, spent = np.random.default_rng(options.seed), world.steps
    if source is None:
        start = ppo.train(world, None, options.steps // 2, int(rng.integers(2**31)), anneal=False)
        source = start.policy
    else:
        start = copy_for_training(source, world, min(options.steps // 8, 30_000), rng)
    steps = max(options.steps - (world.steps - spent), ppo.ROLLOUT)
    sensors = Sensors(fit.kernel, world.width, COPIES)
    trained = ppo.train(world, sensors, steps, int(rng.integers(2**31)), start=start, frames=options.history).policy
    assert isinstance(trained, HistoryPolicy)
    kept = start.policy if isinstance(source, OwnPolicy) else source
    name = "the source policy" if kept is source else "a network that copies the source policy"
    history = f"a filter over the last {options.history} readings and actions"
    candidates = {
        f"PPO trained on through the learned sensors, behind {history}.": trained,
        f"Training on did not help, so this is {name}, behind {history}.": replace(trained, inner=kept),
        "PPO's actor, trained through the sensors, behind a Kalman filter.": fit.behind_filter(trained.inner),
        f"Training on did not help, so this is {name}, behind a Kalman filter.": fit.behind_filter(kept),
        f"Nothing did better through the learned sensors than {name}.": kept,
    }
    seed = int(rng.integers(2**31))
    totals = {reason: returns(world.run(policy, fit.kernel, TRIAL, seed)) for reason, policy in candidates.items()}
    gains = {reason: own - next(iter(totals.values())) for reason, own in totals.items()}
    reason = max(gains, key=lambda reason: gains[reason].mean() - gains[reason].std() / np.sqrt(TRIAL))
    return Learned(source, candidates[reason], "ppo", reason)
