import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from lecam import InputError, kernels
from lecam.control import Delay, LostFrames, Regulator, SensorWrapper, VectorSensorWrapper
from lecam.control.sensors import Sensors
from lecam.data.schema import Schema


class Cube(kernels.Kernel):
    def forward(self, x, generator):
        return x**3 + torch.rand(x.shape, generator=generator)


KERNELS = [
    kernels.Chain(kernels.GainOffset({"x1": 2}, {"x0": -1}), kernels.Noise([0.1, 0.5, 0]), kernels.Missing(0.2)),
    kernels.Chain(kernels.Noise(1), kernels.GainOffset(3), LostFrames(0.3), kernels.Dead({"x2": 7})),
    kernels.CorrelatedNoise([[1], [-1], [0]]),
    kernels.SignalNoise({"x2": 0.3}, 0.5),
    kernels.Chain(kernels.Missing({"x0": 0.5}), kernels.Crosstalk({"x1": {"x0": 0.5}}, fill=4)),
    kernels.Chain(kernels.Quantise({"x0": 0.4}, 0.1), kernels.Saturate(high={"x2": 2})),
    kernels.Warp({"x0": [0, 2]}, {"x0": [0, 10]}),
    Cube(),
]


@pytest.mark.parametrize("kernel", KERNELS)
def test_readings_have_the_kernels_own_law(kernel):
    states = np.tile([1.0, -2.0, 3.0], (100, 1))
    sensors = Sensors(kernel, 3, 100)
    sensors.seed(0)
    ours = np.concatenate([sensors.read(states) for _ in range(100)])
    theirs = kernels.draw(kernels.Chain(kernel).bind(Schema.numbers(3)), np.tile(states, (100, 1)))
    assert np.isnan(ours).mean(0) == pytest.approx(np.isnan(theirs).mean(0), abs=0.03)
    ours, theirs = (rows[np.isfinite(rows).all(1)] for rows in (ours, theirs))
    assert (np.abs(ours.mean(0) - theirs.mean(0)) <= 0.08 * theirs.std(0) + 1e-9).all()
    assert np.cov(ours.T) == pytest.approx(np.cov(theirs.T), abs=0.08 * theirs.var(0).max() + 1e-9)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["Pendulum-v1", "CartPole-v1", "Hopper-v5"])
def test_it_passes_the_environment_checker(name):
    kernel = kernels.Chain(Delay(1), kernels.GainOffset(2, 1), kernels.Noise(3), kernels.Missing(0.4), Cube())
    check_env(SensorWrapper(gym.make(name), kernel), skip_render_check=True)


def counting(horizon=4):
    """Under the action 1, the state is the step's number."""
    return Regulator(2, start=0, disturbance=0, horizon=horizon)


def test_each_sensor_has_its_own_delay_and_rewards_are_clean():
    env = SensorWrapper(counting(), Delay({"b": 2}), names=["a", "b"])
    for _ in range(2):
        first, steps = env.reset()[0], [env.step(np.ones(2)) for _ in range(4)]
        assert np.array([first, *(step[0] for step in steps)]).T.tolist() == [[0, 1, 2, 3, 4], [0, 0, 0, 1, 2]]
        assert [step[1] for step in steps] == [-2, -8, -18, -32]


def test_a_dropped_reading_is_held_or_nan():
    held, blank = (SensorWrapper(counting(999), kernels.Missing(0.3), dropped=how) for how in ("hold", "nan"))
    readings = []
    for env in (held, blank):
        env.reset(seed=0)
        readings.append(np.array([env.step(np.ones(2))[0] for _ in range(999)]))
    assert (np.diff(readings[0], axis=0) == 0).mean() == pytest.approx(0.3, abs=0.04)
    assert np.isnan(readings[1]).mean() == pytest.approx(0.3, abs=0.04)


@pytest.mark.parametrize("mode", AutoresetMode)
def test_a_vector_restarts_each_delay_with_its_episode(mode):
    envs = VectorSensorWrapper(
        SyncVectorEnv([lambda: counting(2), lambda: counting(9)], autoreset_mode=mode),
        kernels.Chain(Delay(1), kernels.GainOffset(offset=10)),
    )
    seen = [envs.reset(seed=0)[0]]
    for _ in range(4):
        readings, _, _, ended, info = envs.step(np.ones((2, 2)))
        if ended[0] and mode is AutoresetMode.SAME_STEP:
            assert info["final_obs"][0].tolist() == [11, 11]
        if ended[0] and mode is AutoresetMode.DISABLED:
            readings = envs.reset(options={"reset_mask": ended})[0]
        assert readings in envs.observation_space
        seen.append(readings)
    short, long = np.array(seen)[:, :, 0].T - 10
    assert long.tolist() == [0, 0, 1, 2, 3]
    assert short.tolist() == ([0, 0, 1, 0, 0] if mode is AutoresetMode.NEXT_STEP else [0] * 5)


def test_noise_follows_the_seed_and_differs_between_copies():
    envs = VectorSensorWrapper(SyncVectorEnv([counting] * 2), kernels.Noise(1))
    first, again, other = (envs.reset(seed=seed)[0] for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert len({*first.ravel(), *other.ravel()}) == 8


def test_a_kernel_of_the_wrong_size_is_refused():
    with pytest.raises(InputError, match="3 values of std for 2 columns"):
        SensorWrapper(counting(), kernels.Noise([1, 2, 3]))
    with pytest.raises(InputError, match="Box"):
        SensorWrapper(gym.make("FrozenLake-v1"), kernels.Noise(1))


def test_a_copied_wrapper_is_independent_of_its_original():
    env = SensorWrapper(counting(), kernels.Chain(Delay(1), kernels.Noise(0.01)))
    for twin in (copy.deepcopy(env), pickle.loads(pickle.dumps(env))):
        twin.reset()
        assert [twin.step(np.ones(2))[0][0] for _ in range(3)] == pytest.approx([0, 1, 2], abs=0.05)
