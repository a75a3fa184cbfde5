import random

import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3 import DQN, PPO, SAC, TD3

import lecam
from lecam import InputError
from lecam.control import Regulator, evaluate, ppo, record_logs
from lecam.control.invariant import mmd_penalty
from lecam.control.policies import NetworkPolicy
from lecam.control.sources import as_policy
from lecam.control.world import World
from lecam.kernels import Noise


def balance(y):
    return int(y @ [0.1, 0.5, 5, 1] > 0)


def test_a_nonlinear_system_gets_its_noise_and_a_better_policy(tmp_path):
    env, noise = gym.make("CartPole-v1", max_episode_steps=80), Noise([0.2, 0.4, 0.3, 1.5])
    table = record_logs(env, balance, noise, episodes=60)
    before = random.getstate(), torch.get_rng_state()
    options = {"steps": 5000, "simulator_steps": 4000, "max_delay": 0, "episodes": 200}
    result = lecam.transfer_policy(env, table, source_policy=balance, output=tmp_path / "out", **options)
    assert random.getstate() == before[0] and torch.equal(torch.get_rng_state(), before[1])
    (found,) = result.simulator.describe()["steps"]
    assert list(found["std"].values()) == pytest.approx([0.2, 0.4, 0.3, 1.5], rel=0.06)
    true = evaluate(env, lecam.load(tmp_path / "out").policy, noise, episodes=300).mean()
    assert true > 1.2 * evaluate(env, balance, noise, episodes=50).mean()
    assert result.target_return.estimate == pytest.approx(true, rel=0.1)


@pytest.mark.parametrize(("kind", "name"), [(PPO, "Pendulum"), (SAC, "Pendulum"), (TD3, "Pendulum"), (DQN, "CartPole")])
def test_a_stable_baselines_model_is_kept_as_arrays(kind, name):
    small = {"policy_kwargs": {"net_arch": [8, 8]}} | ({} if kind is PPO else {"buffer_size": 10})
    model, world = kind("MlpPolicy", f"{name}-v1", **small), World(f"{name}-v1")
    policy, states = as_policy(model, world), np.random.default_rng(0).normal(size=(30, world.width))
    assert isinstance(policy, NetworkPolicy)
    assert policy.decide(states) == pytest.approx(model.predict(states, deterministic=True)[0], abs=1e-4)
    with pytest.raises(InputError, match="sizes"):
        as_policy(model, World(Regulator()))


def test_the_invariant_agent_shrinks_the_noisy_reading():
    world = World(Regulator(2, start=0, horizon=10))
    readings = np.random.default_rng(0).normal(0, [1.3, 5], (1000, 2))
    agent = ppo.train(world, None, 2000, 0, penalty=mmd_penalty(readings, 100), anneal=False)
    assert agent.weights["mlp_extractor.scale"][1] < 0.92


def test_an_environment_that_copies_badly_is_refused():
    env = gym.make("Hopper-v5")
    env.unwrapped.model.body_mass[1] *= 2
    with pytest.raises(InputError, match="changed after it was made"):
        World(env)
    with pytest.raises(InputError, match="same environment"):
        World(lambda: env).copies(2)
