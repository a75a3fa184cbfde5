"""The user's simulator, and running policies in it."""

import copy
from collections.abc import Callable
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np
from torch import nn

from lecam.control.actions import Actions
from lecam.control.episodes import Run
from lecam.control.policies import Actor, Policy, StaticPolicy
from lecam.control.sensors import Sensors
from lecam.errors import InputError
from lecam.kernels import Chain

SIDE_BY_SIDE = 50
LONGEST_EPISODE = 20_000
RUNAWAY = 1e15
"""An episode ends once its state is this large, before anything overflows."""


class World:
    """Copies of a Gymnasium environment, given as an instance, an id, or a function that makes one."""

    def __init__(self, env: Any) -> None:
        self._make = _maker(env)
        self._copies = [first := self._make()]
        if not isinstance(first, gym.Env):
            raise InputError(f"Expected a single Gymnasium environment, not a {type(first).__name__}.")
        space = first.observation_space
        if not isinstance(space, gym.spaces.Box) or len(space.shape) != 1:
            raise InputError(
                f"The observations must be a flat Box, not {space}; gymnasium.wrappers.FlattenObservation makes one."
            )
        self.width, self.dtype, self.actions = space.shape[0], space.dtype, _actions(first.action_space)
        self.name = first.spec.id if first.spec else type(first.unwrapped).__name__
        self.steps = 0
        """How many steps have been simulated."""

    @classmethod
    def of(cls, env: Any) -> "World":
        """The world for an environment, or the world itself."""
        return env if isinstance(env, World) else cls(env)

    def copies(self, count: int) -> list[gym.Env]:
        """That many independent environments."""
        self._copies += [self._make() for _ in range(count - len(self._copies))]
        if count > 1 and self._copies[0].unwrapped is self._copies[1].unwrapped:
            raise InputError("The function gives the same environment every time; it must make a new one.")
        return self._copies[:count]

    @cached_property
    def starts(self) -> np.ndarray:
        """A sample of first states."""
        env = self._copies[0]
        starts = np.array([np.array(env.reset(seed=None if k else 0)[0], dtype=float) for k in range(1000)])
        if starts.shape[1:] != (self.width,):
            raise InputError(f"The environment declares observations of size {self.width}, but gives {starts[0]!r}.")
        return starts

    @property
    def idle(self) -> Policy:
        """The policy that does nothing: the action nearest to zero, or the first choice."""
        width = self.actions.width
        return StaticPolicy(self.actions, self.starts.mean(0), np.zeros((width, self.width)), np.zeros(width))

    def run(
        self,
        policy: Policy,
        kernel: nn.Module | None,
        episodes: int,
        seed: int | np.random.Generator,
        *,
        longest: int | None = None,
        bound: np.ndarray | float = RUNAWAY,
        actuator: np.ndarray | None = None,
    ) -> list[Run]:
        """Let a policy act through a kernel. Runs are cut at `longest` steps, or when a state passes `bound`."""
        rng, runs, count = np.random.default_rng(seed), list[Run](), min(episodes, SIDE_BY_SIDE)
        sensors = Sensors(Chain() if kernel is None else kernel, self.width, count)
        while len(runs) < episodes:
            sensors.seed(int(rng.integers(2**31)))
            seeds = rng.integers(2**31, size=min(count, episodes - len(runs)))
            runs += self._wave(policy.start(count), sensors, count, seeds, longest, bound, actuator)
        return runs

    def _wave(
        self,
        act: Actor,
        sensors: Sensors,
        count: int,
        seeds: np.ndarray,
        longest: int | None,
        bound: np.ndarray | float,
        actuator: np.ndarray | None,
    ) -> list[Run]:
        envs, state = self.copies(count), np.tile(self.starts[0], (count, 1))
        state[: len(seeds)] = [env.reset(seed=int(seed))[0] for env, seed in zip(envs, seeds, strict=False)]
        live, terminated = np.arange(count) < len(seeds), np.zeros(count, dtype=bool)
        states, reading, steps = [state], sensors.restart(state), list[tuple[np.ndarray, ...]]()
        while live.any() and len(steps) != longest:
            if len(steps) == LONGEST_EPISODE:
                raise InputError(
                    f"An episode lasted over {LONGEST_EPISODE:,} steps; end it with gymnasium.wrappers.TimeLimit."
                )
            action, state, reward, going = act(reading), state.copy(), np.zeros(count), live.copy()
            applied = action if actuator is None else self.actions.choose(action * actuator)
            for k in np.flatnonzero(live).tolist():
                state[k], reward[k], terminated[k], truncated, _ = envs[k].step(applied[k])
                going[k] = not truncated
            if not (np.isfinite(state).all() and np.isfinite(reward).all()):
                raise InputError("The simulator gave an observation or a reward that is NaN or infinite.")
            steps.append((reading, self.actions.encode(action), reward, live))
            states.append(state)
            reading, live = sensors.read(state), going & ~terminated & (np.abs(state) < bound).all(1)
        readings, actions, rewards, lived = (np.stack(part, 1) for part in zip(*steps, strict=True))
        path = np.stack(states, 1)
        self.steps += int(lived.sum())
        return [
            Run(readings[k, :n], actions[k, :n], True, path[k, : n + 1], rewards[k, :n], bool(terminated[k]))
            for k, n in enumerate(lived.sum(1)[: len(seeds)])
        ]


def _maker(env: Any) -> Callable[[], Any]:
    if isinstance(env, str):
        try:
            gym.make(env).close()
        except (gym.error.Error, ImportError) as error:
            raise InputError(f"Gymnasium cannot make {env!r}: {error}") from error
        return lambda: gym.make(env, disable_env_checker=True)
    if not isinstance(env, gym.Env):
        return env if callable(env) else lambda: env
    advice = "Give a function that makes the environment instead."
    try:
        twin = copy.deepcopy(env)
    except Exception as error:
        raise InputError(f"The environment cannot be copied ({error}). {advice}") from error
    # Such environments are copied by calling the constructor again, which loses any later change.
    if isinstance(env.unwrapped, gym.utils.EzPickle) and not np.array_equal(_trace(env), _trace(twin)):
        raise InputError(f"The environment was changed after it was made, which a copy of it loses. {advice}")
    return lambda: copy.deepcopy(env)


def _trace(env: gym.Env) -> np.ndarray:
    space = copy.deepcopy(env.action_space)
    space.seed(0)
    trace = [gym.spaces.flatten(env.observation_space, env.reset(seed=0)[0])]
    for _ in range(50):
        state, reward, terminated, truncated, _ = env.step(space.sample())
        trace += [gym.spaces.flatten(env.observation_space, state), np.array([reward])]
        if terminated or truncated:
            break
    return np.concatenate(trace)  # type: ignore[arg-type]


def _actions(space: gym.Space) -> Actions:
    if isinstance(space, gym.spaces.Discrete):
        return Actions(np.array([float(space.start)]), np.array([float(space.start + space.n - 1)]), True, "int64")
    if isinstance(space, gym.spaces.Box) and len(space.shape) == 1:
        return Actions(space.low.astype(float), space.high.astype(float), False, str(space.dtype))
    raise InputError(f"The actions must be a flat Box or Discrete, not {space}.")
