"""Control: the sensors found, the estimates and verdicts, and the wrapper's cost.

`python -m benchmarks.control [noise] [wrapper] [hopper] [SYSTEM ...]`, where the systems are those of `control_cases`.
"""

import sys
import time
from functools import partial

import gymnasium as gym
import numpy as np
from gymnasium.vector import SyncVectorEnv
from gymnasium.wrappers import TransformObservation

import lecam
from benchmarks.control_cases import SYSTEMS, cases, logs_of
from lecam import kernels
from lecam.control import Delay, Regulator, SensorWrapper, VectorSensorWrapper, evaluate, fit_sensors, ppo, record_logs
from lecam.control.world import World
from lecam.reproductions.hopper import NOISE

FEW = ("noise", "weak actuator", "other dynamics", "coloured")
"""The cases run for the nonlinear systems, which are slow."""


def noise():
    """Against matching the variances of logged and clean readings, even given the logs' own policy."""
    true, rng, env = np.array([0.1, 2.0]), np.random.default_rng(0), Regulator(2)
    policies = {
        "a = -y": lambda y: -y,
        "a = -0.2 y": lambda y: -0.2 * y,
        "a = -0.5 y + N(0, 1)": lambda y: rng.normal(-0.5 * y),
        "open loop": lambda y: rng.normal(size=2),
    }
    for name, policy in policies.items():
        found, refused, start = [], 0, time.process_time()
        for seed in range(5):
            logs = record_logs(env, policy, kernels.Noise(true), episodes=200, seed=seed)
            fit = fit_sensors(env, logs, seed=100 + seed)
            found.append(fit.model.noise)
            refused += bool(fit.checks.refutation or fit.checks.doubts or len(fit.describe()["steps"]) > 1)
        seconds = (time.process_time() - start) / 5
        clean = record_logs(env, policy, episodes=200, seed=9)
        matched = np.sqrt((logs.filter(like="obs").var() - clean.filter(like="obs").var()).clip(0)).to_numpy()
        worst = np.abs(np.array(found) - true).max(0)
        print(f"{name:<22}worst error {worst.round(4)}  marginals {matched.round(2)}  false {refused}  {seconds:.1f} s")


def true_return(real, policy, episodes):
    env, totals = real(), np.zeros(episodes)
    for episode in range(episodes):
        (reading, _), ended = env.reset(seed=10**6 + episode), False
        policy.reset()
        while not ended:
            reading, reward, terminated, truncated, _ = env.step(policy(reading))
            totals[episode], ended = totals[episode] + reward, terminated or truncated
    return totals.mean(), totals.std() / np.sqrt(episodes)


def verdicts(system, seed=2):
    """The whole job on 8,000 logged steps of each case. The truth is run only where there is an estimate."""
    make, logger, source, *_ = SYSTEMS[system]
    for name, real, _ in cases(system):
        if source and name not in FEW:
            continue
        logs, start = logs_of(real, logger, 8000, seed), time.process_time()
        options = {"source_policy": source, "steps": 20_000, "episodes": 150} if source else {}
        result = lecam.transfer_policy(make, logs, seed=seed, **options)
        line = f"{system:<10}{name:<20}{result.verdict:<13}{time.process_time() - start:4.0f} s"
        if found := result.target_return:
            truth, error = true_return(real, result.policy, 150 if source else 500)
            line += f"  true {truth:.4g} ± {error:.2g}  estimate {found.estimate:.4g} ({found.lower:.4g} to"
            line += f" {found.upper:.4g})  source policy {result.unadapted_return.estimate:.4g}"
            line += f"  {[flag.code for flag in result.record.evidence.flags]}"
        print(line, flush=True)


def hopper():
    """The whole job at its default precision, from a source policy that has had 50,000 steps."""
    world, kernel = World("Hopper-v5"), kernels.Noise(NOISE)
    source = ppo.train(world, None, 50_000, 30, anneal=False).policy
    logs, start = record_logs(world, source, kernel, episodes=70, seed=30), time.process_time()
    result = lecam.transfer_policy("Hopper-v5", logs, source_policy=source, steps=60_000, seed=31)
    print(result, f"{len(logs)} logged steps, {time.process_time() - start:.0f} s", sep="\n")
    true = evaluate(world, result.policy, kernel, episodes=300, seed=32)
    print(f"true {true.mean():.0f} ± {true.std() / np.sqrt(len(true)):.0f}")


def wrapper():
    """Short stretches of identical Hopper steps, alternating between the environments."""
    size, rng = np.full(11, 0.1), np.random.default_rng(0)
    full = kernels.Chain(Delay(2), kernels.GainOffset(1.1, 0.1), kernels.Noise(size), kernels.Missing(0.1))
    warp = kernels.Warp(np.tile([-9, 0, 9], (11, 1)), np.tile([-5, 0, 9], (11, 1)))

    make = partial(gym.make, "Hopper-v5")
    single = {
        "bare": make(),
        "noise": SensorWrapper(make(), kernels.Noise(size)),
        "delay, gain, noise and dropouts": SensorWrapper(make(), full),
        "Warp": SensorWrapper(make(), warp),
        "Gymnasium's TransformObservation, noise": TransformObservation(make(), lambda y: rng.normal(y, size), None),
    }
    vector = {"bare": SyncVectorEnv([make] * 8), "8 copies": VectorSensorWrapper(SyncVectorEnv([make] * 8), full)}
    for envs, shape, rounds in ((single, (60, 3), 100), (vector, (60, 8, 3), 15)):
        seconds = {name: [] for name in envs}
        for _ in range(rounds):
            actions = rng.uniform(-0.3, 0.3, shape)
            for name, env in envs.items():
                env.reset()
                env.unwrapped.reset(seed=0)
                start = time.process_time()
                for action in actions:
                    env.step(action)
                seconds[name].append((time.process_time() - start) / len(actions))
        for name, own in seconds.items():
            print(f"{name:<42}{1e6 * np.mean(own):7.1f} µs  {np.sum(own) / np.sum(seconds['bare']) - 1:+.1%}")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["noise", "wrapper", "hopper", *SYSTEMS]:
        verdicts(part) if part in SYSTEMS else {"noise": noise, "wrapper": wrapper, "hopper": hopper}[part]()
