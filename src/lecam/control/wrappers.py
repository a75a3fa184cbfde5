"""Gymnasium wrappers that read an environment through a kernel."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space
from torch import nn

from lecam.control.sensors import Sensors
from lecam.errors import InputError


class SensorWrapper(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Pass every observation through a kernel. Rewards and dynamics are untouched, and `reset(seed=...)` seeds both.

    A dropped reading repeats the last one, or is NaN with `dropped="nan"`, which no Gymnasium space contains.
    `names` names the observation's entries, for kernels that name theirs; by default they are x0, x1, ...
    """

    def __init__(
        self, env: gym.Env, kernel: nn.Module, *, dropped: str = "hold", names: Sequence[str] | None = None
    ) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, kernel=kernel, dropped=dropped, names=names)
        if isinstance(env, VectorEnv):
            raise InputError("This environment is vectorised: wrap it in a VectorSensorWrapper.")
        super().__init__(env)
        self.observation_space, self._sensors = _set_up(env.observation_space, kernel, 1, dropped, names)
        self._shape, self._dtype = self.observation_space.shape, self.observation_space.dtype

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        state, info = self.env.reset(seed=seed, options=options)
        if seed is not None:
            self._sensors.seed(seed)
        return self._shaped(self._sensors.restart(np.reshape(state, (1, -1)))), info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        state, reward, terminated, truncated, info = self.env.step(action)
        if type(state) is np.ndarray and state.ndim == 1:  # the usual case, spared two reshapes
            return self._sensors.read(state[None])[0].astype(self._dtype), reward, terminated, truncated, info
        return self._shaped(self._sensors.read(np.reshape(state, (1, -1)))), reward, terminated, truncated, info

    def _shaped(self, readings: np.ndarray) -> np.ndarray:
        return readings.astype(self._dtype).reshape(self._shape)


class VectorSensorWrapper(VectorWrapper):
    """`SensorWrapper` for a Gymnasium vector environment, in any of its autoreset modes."""

    def __init__(
        self, env: VectorEnv, kernel: nn.Module, *, dropped: str = "hold", names: Sequence[str] | None = None
    ) -> None:
        if not isinstance(env, VectorEnv):
            raise InputError("This is not a Gymnasium vector environment: wrap single ones in a SensorWrapper.")
        super().__init__(env)
        space, self._sensors = _set_up(env.single_observation_space, kernel, env.num_envs, dropped, names)
        self.single_observation_space, self.observation_space = space, batch_space(space, env.num_envs)
        self._mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self._ended = np.zeros(env.num_envs, dtype=bool)
        self._readings = np.zeros((env.num_envs, *space.shape), space.dtype)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        rows = np.array((options or {}).get("reset_mask", np.ones(self.num_envs, dtype=bool)))
        states, info = self.env.reset(seed=seed, options=options)
        if seeds := [int(one) for one in np.ravel(seed) if one is not None]:
            self._sensors.seed(seeds)
        self._ended[rows] = False
        return self._restarted(states, rows), info

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        states, rewards, terminated, truncated, info = self.env.step(actions)
        ended, last = terminated | truncated, states
        if replaced := self._mode is AutoresetMode.SAME_STEP and ended.any():
            last = np.array(states)
            last[ended] = np.stack(info["final_obs"][ended])
        self._readings[:] = self._sensors.read(last.reshape(self.num_envs, -1)).reshape(last.shape)
        for row in np.flatnonzero(ended) if replaced else ():
            info["final_obs"][row] = self._readings[row].copy()
        fresh = ended if replaced else self._ended
        self._ended = ended & (self._mode is AutoresetMode.NEXT_STEP)
        return self._restarted(states, fresh), rewards, terminated, truncated, info

    def _restarted(self, states: np.ndarray, rows: np.ndarray) -> np.ndarray:
        if rows.any():
            first = states[rows]
            self._readings[rows] = self._sensors.restart(first.reshape(len(first), -1), rows).reshape(first.shape)
        return self._readings.copy()


def _set_up(
    space: gym.Space, kernel: nn.Module, count: int, dropped: str, names: Sequence[str] | None
) -> tuple[gym.spaces.Box, Sensors]:
    """The space of the readings, which noise can carry past any bound, and the sensors."""
    if not isinstance(space, gym.spaces.Box):
        raise InputError(
            f"A kernel needs a Box of observations, not {space}; gymnasium.wrappers.FlattenObservation makes one."
        )
    if dropped not in ("hold", "nan"):
        raise InputError(f'dropped must be "hold" or "nan", not {dropped!r}.')
    sensors = Sensors(kernel, int(np.prod(space.shape)), count, names=names, hold=dropped == "hold")
    return gym.spaces.Box(-np.inf, np.inf, space.shape, np.result_type(space.dtype, np.float32).type), sensors
