"""The MMD-invariant agent, for comparison.

It scales each reading, and acts on the scaled ones. The scales are trained on the clean task, plus a penalty on the
MMD between scaled simulator states and scaled logs. Only shrinking a noisy reading lowers that penalty.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from lecam.control.linear import LinearSystem
from lecam.control.network_fitting import plain
from lecam.control.policies import StaticPolicy
from lecam.control.ppo import Penalty
from lecam.divergences import median_distance, mmd_squared

BATCH = 256


def mmd_penalty(readings: np.ndarray, weight: float, seed: int = 0) -> Penalty:
    """The penalty that makes `ppo.train` train the invariant agent, given rows of logged readings."""
    rng, readings = np.random.default_rng(seed), readings[np.isfinite(readings).all(1)]

    def penalty(scale: Tensor, states: np.ndarray, standardise: Callable[[np.ndarray], np.ndarray]) -> Tensor:
        sides = rng.choice(states, BATCH // 2), standardise(rng.choice(readings, BATCH // 2))
        clean, logged = (scale * torch.tensor(side).float() for side in sides)
        return weight * mmd_squared(clean, logged, bandwidth=len(scale) ** 0.5, unbiased=True)

    return penalty


def invariant_gain(
    system: LinearSystem, states: np.ndarray, readings: np.ndarray, weight: float, seed: int = 0
) -> tuple[StaticPolicy, np.ndarray, float]:
    """Train the scales before a linear system's clean feedback. Give the policy, the scales and the MMD² left.

    The task's loss is the exact clean cost per step. The feedback is held, since it could undo any scale.
    """
    rng, clean, width = np.random.default_rng(seed), system.feedback, len(system.drift)
    readings = readings[np.isfinite(readings).all(1)]
    bandwidth = median_distance(states, readings)
    start = np.append(system.dynamics.start_mean, 1)
    step = np.vstack([np.c_[system.transition, system.drift, system.control], np.eye(len(system.cost))[width]])
    first = np.outer(start, start) + np.pad(system.dynamics.start_covariance, (0, 1))
    move, cost, noise, gain, offset = map(
        torch.tensor, (step, system.cost, np.pad(system.disturbance, (0, 1)), clean.gain, clean.offset[:, None])
    )

    def mismatch(scale: Tensor, rows: int) -> Tensor:
        source, target = (scale * torch.tensor(rng.choice(side, rows)) for side in (states, readings))
        return mmd_squared(source, target, bandwidth=bandwidth, unbiased=True)

    logarithm = torch.zeros(width, dtype=torch.float64, requires_grad=True)
    optimiser, updates = torch.optim.Adam([logarithm], betas=(0.7, 0.9)), 150
    for update in range(updates):
        optimiser.param_groups[0]["lr"] = 0.25 * (1 - update / updates)
        chosen = torch.vstack([torch.eye(width + 1), torch.hstack([gain * logarithm.exp(), offset])])
        closed, moments, total = move @ chosen, torch.tensor(first), torch.zeros(first.shape)
        for _ in range(system.horizon):
            total, moments = total + moments, closed @ moments @ closed.T + noise
        task = (chosen.T @ cost @ chosen * total).sum() / system.horizon
        optimiser.zero_grad()
        (task + weight * mismatch(logarithm.exp(), BATCH)).backward()
        optimiser.step()
    scale = logarithm.detach().exp()
    return replace(clean, gain=clean.gain * plain(scale)), plain(scale), float(mismatch(scale, 8 * BATCH))
