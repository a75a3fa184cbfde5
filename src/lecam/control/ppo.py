"""Stable-Baselines3's PPO through sensors.

The actor sees an estimate of the state, which a linear filter makes from the history of readings and actions. The
simulator knows the true state, so the filter is refitted by least squares after every rollout, and the critic sees
the true state itself. An actor from the clean simulator therefore carries over as it is.
"""

import copy
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.running_mean_std import RunningMeanStd
from stable_baselines3.common.vec_env import VecNormalize
from torch import Tensor, nn

from lecam.control.network_fitting import WIDTH, plain
from lecam.control.networks import Network
from lecam.control.policies import NetworkPolicy, Policy
from lecam.control.sensors import Sensors
from lecam.control.training_env import COPIES, TrainingEnv
from lecam.control.world import World

ROLLOUT = 1000
"""Training goes in rollouts of this many steps."""
RATE = 1.5e-3

Penalty = Callable[[Tensor, np.ndarray, Callable[[np.ndarray], np.ndarray]], Tensor]
"""A loss on the actor's input scales, given the rollout's standardised states and the function that standardises."""


@dataclass(frozen=True, eq=False)
class Agent:
    """A policy, with what training needs to go on from it. A copy of another policy has no critic yet."""

    policy: Policy
    weights: dict[str, Tensor]
    states: RunningMeanStd
    rewards: RunningMeanStd | None


def train(
    world: World,
    sensors: Sensors | None,
    steps: int,
    seed: int,
    *,
    start: Agent | None = None,
    frames: int = 1,
    anneal: bool = True,
    penalty: Penalty | None = None,
) -> Agent:
    """Train for `steps`, rounded down to whole rollouts, on the clean world or through `COPIES` sensors."""
    rollouts, env = steps // ROLLOUT, TrainingEnv(world, sensors, frames, seed)
    scaled: Any = VecNormalize(env)
    rate = RATE
    with _own_randomness():
        model = PPO(
            _SplitPolicy,
            scaled,
            learning_rate=lambda _: rate,
            n_steps=ROLLOUT // COPIES,
            batch_size=250,
            clip_range=0.3,
            policy_kwargs={"log_std_init": -0.5, "optimizer_kwargs": {"eps": 1e-5, "fused": True}},
            seed=seed,
            device="cpu",
        )
        model.set_logger(Logger(None, []))
        nets: Any = model.policy
        waiting = 0  # rollouts in which the filter and the critic catch up, before the actor moves
        if start:
            nets.load_state_dict(start.weights, strict=False)
            scaled.obs_rms, scaled.ret_rms = copy.deepcopy((start.states, start.rewards or scaled.ret_rms))
            waiting = 6 if start.rewards is None else 2 * (sensors is not None)
        if penalty:
            _penalise(model, scaled, penalty)
        actor = [p for name, p in nets.named_parameters() if p.requires_grad and not name.startswith(_CRITIC)]
        for rollout in range(rollouts):
            rate = RATE * (1 - anneal * rollout / rollouts)
            for parameter in actor:
                parameter.requires_grad_(rollout >= waiting)
            model.learn(ROLLOUT, reset_num_timesteps=False)
            env.refit()
    states = scaled.obs_rms
    return Agent(env.behind_filter(_actor(nets, states, world)), nets.state_dict(), states, scaled.ret_rms)


def agent_from(network: Network, world: World) -> Agent:
    """An agent whose actor is a network from `fit_network`, with outputs in the units that training uses."""
    weights = {"log_std": torch.full((world.actions.width,), -1.5)}
    for name, (matrix, bias, _) in zip(_ACTOR, network.layers, strict=True):
        weights |= {f"{name}.weight": torch.tensor(matrix.T), f"{name}.bias": torch.tensor(bias)}
    states = RunningMeanStd(1e6, (2 * world.width,))  # so many that the actor's inputs keep their scale
    states.mean, states.var = np.tile(network.centre, 2), np.tile(network.scale**2, 2)
    return Agent(_policy(network, world), weights, states, None)


_ACTOR = ("mlp_extractor.actor.0", "mlp_extractor.actor.2", "action_net")
_CRITIC = ("mlp_extractor.critic", "value_net")


class _Split(nn.Module):
    """The actor's layers on the first half of an observation, the estimate; the critic's on the second, the state."""

    latent_dim_pi = latent_dim_vf = WIDTH

    def __init__(self, width: int) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.ones(width), requires_grad=False)
        self.actor, self.critic = (
            nn.Sequential(nn.Linear(width, WIDTH), nn.Tanh(), nn.Linear(WIDTH, WIDTH), nn.Tanh()) for _ in range(2)
        )

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return self.forward_actor(x), self.forward_critic(x)

    def forward_actor(self, x: Tensor) -> Tensor:
        return self.actor(x[:, : len(self.scale)] * self.scale)

    def forward_critic(self, x: Tensor) -> Tensor:
        return self.critic(x[:, len(self.scale) :])


class _SplitPolicy(ActorCriticPolicy):
    def _build_mlp_extractor(self) -> None:
        self.mlp_extractor = _Split(gym.spaces.flatdim(self.observation_space) // 2)  # type: ignore[assignment]


def _penalise(model: Any, scaled: VecNormalize, penalty: Penalty) -> None:
    """Train the actor's input scales too, and add the penalty's gradient to theirs before every update."""
    scale = model.policy.mlp_extractor.scale.requires_grad_()

    def standardise(readings: np.ndarray) -> np.ndarray:
        return np.asarray(scaled.normalize_obs(np.tile(readings, 2)))[:, : len(scale)]

    def add_gradient(*_: Any) -> None:
        if scale.requires_grad:
            penalty(scale, model.rollout_buffer.observations[:, : len(scale)], standardise).backward()

    model.policy.optimizer.register_step_pre_hook(add_gradient)


def _actor(nets: Any, states: RunningMeanStd, world: World) -> NetworkPolicy:
    linear = [nets.get_submodule(name) for name in _ACTOR]
    matrices = [plain(layer.weight).T for layer in linear]
    matrices[0] *= plain(nets.mlp_extractor.scale)[:, None]
    layers = list(zip(matrices, [plain(layer.bias) for layer in linear], ("tanh", "tanh", "linear"), strict=True))
    return _policy(Network(layers, states.mean[: world.width], np.sqrt(states.var[: world.width] + 1e-8)), world)


def _policy(network: Network, world: World) -> NetworkPolicy:
    """The policy of a network whose outputs span the box of actions from -1 to 1."""
    if not (actions := world.actions).discrete:
        layers = [*network.layers, (np.diag(actions.reach), actions.centre, "linear")]
        network = Network(layers, network.centre, network.scale)
    return NetworkPolicy(actions, world.starts.mean(0), network)


@contextmanager
def _own_randomness() -> Iterator[None]:
    """Stable-Baselines3 seeds and draws from the global generators; put them back afterwards."""
    python, numpy = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)  # noqa: NPY002
