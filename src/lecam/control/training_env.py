"""The environment that Stable-Baselines3 trains in: the simulator, the sensors, and a filter on their history."""

from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env import DummyVecEnv

from lecam.control.history import History
from lecam.control.policies import HistoryPolicy, Policy
from lecam.control.sensors import Sensors
from lecam.control.world import World

COPIES = 8
MEMORY = 0.9
"""How much of their weight the older rollouts keep each time that the filter is refitted."""


class TrainingEnv(DummyVecEnv):
    """Observations are the estimated state followed by the true one. Without sensors, the two are the same."""

    def __init__(self, world: World, sensors: Sensors | None, frames: int, seed: int) -> None:
        super().__init__([lambda env=env: env for env in world.copies(COPIES)])  # type: ignore[misc]
        self._world, self._sensors, self._frames, self._seed = world, sensors, frames, seed
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (2 * world.width,), np.float64)
        if not (actions := world.actions).discrete:
            ends = [np.clip((end - actions.centre) / actions.reach, -1e3, 1e3) for end in actions.ends]
            self.action_space = gym.spaces.Box(ends[0], ends[1], dtype=np.float64)
        else:
            self.action_space = gym.spaces.Discrete(actions.width)
        self._history = History(COPIES, frames, world.starts.mean(0), actions.width)
        size = frames * (world.width + actions.width)
        self._weights, self._bias = np.eye(size, world.width), np.zeros(world.width)
        self._rows: list[np.ndarray] = []
        self._moments = np.zeros((1 + size + world.width,) * 2)

    def reset(self) -> np.ndarray:
        seeds = np.random.default_rng(self._seed).integers(2**31, size=COPIES + 1).tolist()
        states = np.array([env.reset(seed=seed)[0] for env, seed in zip(self.envs, seeds, strict=False)], dtype=float)
        if self._sensors is None:
            return np.tile(states, 2)
        self._sensors.seed(seeds[-1])
        return self._observe(self._history.add(self._sensors.restart(states)), states)

    def step_wait(self) -> Any:
        space = self._world.actions
        actions = self.actions + space.low if space.discrete else space.centre + space.reach * self.actions
        actions, encoded = actions.astype(space.dtype), space.encode(actions)
        steps = [env.step(action)[:4] for env, action in zip(self.envs, actions, strict=True)]
        last, rewards, terminated, truncated = (np.array(part) for part in zip(*steps, strict=True))
        self._world.steps += COPIES
        last, ended = last.astype(float), np.flatnonzero(terminated | truncated)
        states = last.copy()
        for k in ended:
            states[k] = self.envs[k].reset()[0]
        if self._sensors is None:
            final, observations = np.tile(last, 2), np.tile(states, 2)
        else:
            readings = self._sensors.read(last).copy()
            if len(ended):
                final = self._observe(self._history.after(readings, encoded).reshape(COPIES, -1), last)
                readings[ended] = self._sensors.restart(states[ended], ended)
                self._history.restart(ended)
            windows = self._history.add(readings, encoded)
            self._rows.append(np.hstack([np.ones((COPIES, 1)), windows, states - windows[:, : states.shape[1]]]))
            observations = self._observe(windows, states)
        infos: list[dict[str, Any]] = [{} for _ in range(COPIES)]
        for k in ended:
            infos[k] = {"terminal_observation": final[k], "TimeLimit.truncated": not terminated[k]}
        return observations, rewards.astype(float), terminated | truncated, infos

    def refit(self) -> None:
        """Regress the latest reading's error on the window, over the recent rollouts."""
        if not self._rows:
            return
        rows, self._rows, size = np.concatenate(self._rows), [], len(self._weights)
        self._moments = MEMORY * self._moments + rows.T @ rows
        mean = self._moments[0, 1:] / (count := self._moments[0, 0])
        covariance = self._moments[1:, 1:] / count - np.outer(mean, mean)
        own = covariance[:size, :size]
        ridge = np.diag(np.diag(own) * 3 / count + 1e-10 * (mean[:size] ** 2 + 1e-10))
        correction = np.linalg.solve(own + ridge, covariance[:size, size:])
        self._weights, self._bias = np.eye(*correction.shape) + correction, mean[size:] - mean[:size] @ correction

    def behind_filter(self, policy: Policy) -> Policy:
        """The policy that acts on this environment's estimate of the state."""
        if self._sensors is None:
            return policy
        return HistoryPolicy(policy.actions, policy.fallback, self._frames, self._weights, self._bias, policy)

    def _observe(self, windows: np.ndarray, states: np.ndarray) -> np.ndarray:
        return np.hstack([windows @ self._weights + self._bias, states])
