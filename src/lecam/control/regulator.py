"""The linear system of Akdemir (2025), as an environment."""

from typing import Any

import gymnasium as gym
import numpy as np


class Regulator(gym.Env):
    """Bring a point to the origin: s' = s + a + N(0, disturbance²), with reward -|s'|², from `start` in each axis."""

    def __init__(self, size: int = 1, *, start: float = 5.0, disturbance: float = 0.1, horizon: int = 50) -> None:
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (size,), np.float64)
        self.action_space = gym.spaces.Box(-np.inf, np.inf, (size,), np.float64)
        self.size, self.start, self.disturbance, self.horizon = size, start, disturbance, horizon

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.state, self.time = np.full(self.size, float(self.start)), 0
        return self.state.copy(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self.state = self.state + action + self.np_random.normal(0, self.disturbance, self.size)
        self.time += 1
        return self.state.copy(), -float(self.state @ self.state), False, self.time >= self.horizon, {}
