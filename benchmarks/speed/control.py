"""Control: a linear regulator and Gymnasium's pendulum, logged through sensors whose noise is drawn from the seed."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.speed.timing import Call, Case, Peer
from lecam.control import Regulator, record_logs
from lecam.kernels import Noise

SETUP = """
import gymnasium as gym, numpy as np, lecam, lecam.control.run
from lecam.control import Regulator, SensorWrapper
from lecam.kernels import Noise
"""
STEPS = "env.reset(seed=0); [env.step(action)[2] and env.reset() for _ in range(1000)]"


def cases(folder: Path, large: bool, seed: int) -> Iterator[Case]:
    """Write the logs, and yield what is timed on them. Only the reproductions have a command."""
    rng, (size, episodes) = np.random.default_rng(seed), (8, 400) if large else (1, 100)
    noise = round(rng.uniform(0.5, 1.5), 3)
    logs = record_logs(Regulator(size), lambda y: -0.7 * y, Noise(noise), episodes=episodes, seed=seed)
    logs.to_csv(folder / "regulator.csv", index=False)
    yield Case(
        "control: transfer_policy, Kalman",
        f"{len(logs):,} logged steps × {size}",
        python=Call(SETUP, f"lecam.transfer_policy(Regulator({size}), 'regulator.csv', output='out', overwrite=True)"),
    )
    loaded = f"import lecam, numpy as np; policy, reading = lecam.load('out').policy, np.ones({size})"
    yield Case("control: one action", f"a reading of {size}", python=Call(loaded, "policy(reading)"))

    name = "Hopper-v5" if large else "Pendulum-v1"
    made = f"import gymnasium as gym; env = gym.make('{name}'); action = 0 * env.action_space.sample()"
    yield Case(
        "control: SensorWrapper",
        f"1,000 steps of {name}",
        python=Call(f"{SETUP}\n{made}\nenv = SensorWrapper(env, Noise({noise / 10}))", STEPS),
        peer=Peer("bare Gymnasium", Call(made, STEPS)),
    )
    if not large:
        yield Case("control: reproduce", "control-1d", f"reproduce control-1d --noise {noise} --seed {seed}")
        return
    logs = record_logs("Pendulum-v1", lambda y: rng.uniform(-2, 2, 1), Noise(noise / 10), episodes=25, seed=seed)
    logs.to_csv(folder / "pendulum.csv", index=False)
    yield Case(
        "control: transfer_policy, PPO",
        f"Pendulum-v1, {len(logs):,} logged and 20,000 training steps",
        python=Call(SETUP, "lecam.transfer_policy('Pendulum-v1', 'pendulum.csv', steps=20_000)"),
        peer=Peer(
            "Stable-Baselines3's training alone",
            Call("from stable_baselines3 import PPO", "PPO('MlpPolicy', 'Pendulum-v1', device='cpu').learn(20_000)"),
        ),
    )
