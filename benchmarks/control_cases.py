"""Simulators, and real systems that differ from them by a planted fault."""

from functools import partial

import gymnasium as gym
import numpy as np
import pandas as pd
from gymnasium.wrappers import TransformAction

from lecam.control import Delay, LostFrames, Regulator, SensorWrapper
from lecam.kernels import Chain, Crosstalk, GainOffset, Missing, Noise, Quantise, Saturate, SignalNoise


class Spring(gym.Env):
    """A mass on a spring, from a random start, with a bounded force and a cost on it."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (2,), np.float32)
    action_space = gym.spaces.Box(-20, 20, (1,), np.float32)

    def __init__(self, stiffness=1.0):
        self.stiffness = stiffness

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state, self.time = self.np_random.normal(0, 1, 2), 0
        return self.state.astype(np.float32), {}

    def step(self, action):
        (x, v), force = self.state, float(np.clip(action[0], -20, 20))
        v += 0.1 * (force - self.stiffness * x - 0.1 * v) + self.np_random.normal(0, 0.05)
        self.state, self.time = np.array([x + 0.1 * v, v]), self.time + 1
        return self.state.astype(np.float32), -(x**2 + 0.1 * v**2 + 0.01 * force**2), False, self.time == 80, {}


def swing_up(y):
    """Pump a pendulum's energy, and catch it at the top."""
    angle, speed = np.arctan2(y[1], y[0]), y[2]
    energy = speed**2 / 2 + 15 * (np.cos(angle) - 1)
    return np.clip([-10 * angle - 2 * speed if y[0] > 0.85 else -0.3 * speed * (energy - 0.5)], -2, 2)


def balance(y):
    """Push the cart under its pole."""
    return int(y @ [0.1, 0.5, 5, 1] > 0)


def pendulum(mass=1.0, gravity=10.0):
    env = gym.make("Pendulum-v1", g=gravity, disable_env_checker=True)
    env.unwrapped.m = mass
    return env


def cart(force=10.0, length=0.5):
    env = gym.make("CartPole-v1", max_episode_steps=200, disable_env_checker=True)
    env.unwrapped.force_mag, env.unwrapped.length = force, length
    return env


def weakened(make, strength=0.7):
    return lambda: TransformAction(make(), lambda action: strength * action, None)


class Leaky(Regulator):
    def step(self, action):
        return super().step(action - 0.1 * self.state)


class Faulty(gym.ObservationWrapper):
    """Noise of a kind that no lecam kernel makes."""

    def __init__(self, env, kind, size):
        super().__init__(env)
        self.kind, self.size, self.rng = kind, size, np.random.default_rng(0)

    def reset(self, **options):
        self.error = self.rng.normal(size=len(self.size))
        return super().reset(**options)

    def observation(self, state):
        fresh = self.rng.normal(size=len(self.size))
        if self.kind == "coloured":
            self.error = 0.7 * self.error + np.sqrt(0.51) * fresh
            return state + self.size * self.error
        if self.kind == "spikes":
            return state + self.size * fresh * (1 + 7 * (self.rng.random(len(fresh)) < 0.02))
        return state + self.size * (fresh + 0.7 * self.error)  # another offset in every episode


# Each system: its simulator, the logs' policy, a source policy, a noise level, and real systems with other dynamics.
SYSTEMS = {
    "regulator": (
        partial(Regulator, 2),
        lambda y: -0.5 * y,
        None,
        np.array([0.5, 1.0]),
        {
            "weak actuator": weakened(partial(Regulator, 2)),
            "other dynamics": partial(Leaky, 2),
            "more disturbance": partial(Regulator, 2, disturbance=0.2),
        },
    ),
    "spring": (
        Spring,
        lambda y: -np.array([y @ [2.0, 2.0]]),
        None,
        np.array([0.3, 0.5]),
        {"weak actuator": weakened(Spring), "other dynamics": partial(Spring, 1.5)},
    ),
    "pendulum": (
        pendulum,
        swing_up,
        swing_up,
        np.array([0.3, 0.3, 1.5]),
        {"weak actuator": partial(pendulum, mass=1.4), "other dynamics": partial(pendulum, gravity=12.0)},
    ),
    "cart-pole": (
        cart,
        balance,
        balance,
        np.array([0.2, 0.4, 0.1, 0.6]),
        {"weak actuator": partial(cart, force=7.0), "other dynamics": partial(cart, length=0.8)},
    ),
}


def cases(system):
    """Each case's name, its real system, and its kernel if lecam's model holds."""
    make, _, _, size, others = SYSTEMS[system]
    width, noise = len(size), Noise(size)
    last = np.arange(width) == width - 1

    def through(kernel, make=make):
        return lambda: SensorWrapper(make(), kernel)

    modelled = {
        "noise": noise,
        "mild noise": Noise(size / 10),
        "gain and offset": Chain(GainOffset(1 + 0.3 * last, size * last), noise),
        "delay and dropouts": Chain(Delay(2 * last), noise, Missing(0.15), LostFrames(0.05)),
    }
    unmodelled = {
        "saturation": Chain(noise, Saturate(-2 * size, 2 * size)),
        "coarse rounding": Chain(Noise(size / 10), Quantise(2 * size)),
        "crosstalk": Chain(Crosstalk(np.eye(width) + 0.4 * np.eye(width, k=1)), noise),
        "signal noise": Chain(SignalNoise(0.5), Noise(size / 2)),
    }
    yield from ((name, through(kernel), kernel) for name, kernel in modelled.items())
    yield from ((name, through(noise, other), None) for name, other in others.items())
    yield from ((name, through(kernel), None) for name, kernel in unmodelled.items())
    for kind in ("coloured", "spikes", "episode offsets"):
        yield kind, lambda kind=kind: Faulty(make(), kind, size), None


def logs_of(real, policy, steps, seed):
    """About that many steps of a real system."""
    env, rows, episode = real(), [], 0
    while len(rows) < steps:
        reading, step, ended = env.reset(seed=1000 * seed + episode)[0], 0, False
        while not ended:
            rows.append([episode, step, *reading, *np.ravel(action := policy(reading))])
            reading, _, terminated, truncated, _ = env.step(action)
            step, ended = step + 1, terminated or truncated
        episode += 1
    names = [f"obs_{j}" for j in range(len(reading))] + [f"action_{j}" for j in range(np.size(action))]
    return pd.DataFrame(rows, columns=["episode", "step", *names])
