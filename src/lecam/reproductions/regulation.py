"""Four controllers for a point that is read through noise. The 1-D and 2-D reproductions differ only in the noise."""

import numpy as np
from matplotlib.figure import Figure

from lecam.errors import InputError, needs
from lecam.kernels import Kernel, Noise
from lecam.reproductions.base import Reproduction, Row

with needs("control"):
    from lecam.control.fitting import fit_sensors
    from lecam.control.invariant import invariant_gain
    from lecam.control.linear import LinearSystem, linear_system
    from lecam.control.policies import Policy, StaticPolicy
    from lecam.control.regulator import Regulator
    from lecam.control.sensors import Sensors
    from lecam.control.trials import record_logs
    from lecam.control.world import World

PENALTIES = (1, 10, 100, 1000, 10_000)
LOGGING_GAIN, LOGGED, EPISODES = -0.8, 400, 10_000


def simulate(policy: Policy, kernel: Kernel, seed: int) -> tuple[float, list[float]]:
    """The mean return, and one path along the last axis. The axes are independent, so one wide system runs them all."""
    size = len(policy.fallback)
    env, sensors, act = Regulator(EPISODES * size), Sensors(kernel, size, EPISODES), policy.start(EPISODES)
    sensors.seed(seed)
    state = env.reset(seed=seed)[0]
    readings, total, path = sensors.restart(state.reshape(-1, size)), 0.0, [state[-1]]
    for _ in range(env.horizon):
        state, reward, *_ = env.step(act(readings).ravel())
        readings, total, path = sensors.read(state.reshape(-1, size)), total + reward, [*path, state[-1]]
    return total / EPISODES, path


def compare_controllers(noise: list[float], published: dict[tuple[str, str], float], seed: int) -> Reproduction:
    """Learn the sensors from closed-loop logs, and run each controller through the true ones."""
    if not all(0 <= value <= 20 for value in noise):
        raise InputError(f"noise must be from 0 to 20, not {noise}.")
    world, kernel, size = World(Regulator(len(noise))), Noise(noise), len(noise)
    logger = StaticPolicy(world.actions, np.zeros(size), LOGGING_GAIN * np.eye(size), np.zeros(size))
    logs = record_logs(world, logger, kernel, episodes=LOGGED, seed=seed)
    fit = fit_sensors(world, logs, seed=seed + 1)
    system = linear_system(fit.dynamics, fit.explored, Regulator().horizon, world.actions)
    assert isinstance(system, LinearSystem)
    states = np.concatenate([run.states[:-1] for run in world.run(logger, None, LOGGED, seed + 2)])
    readings = logs.filter(like="obs").to_numpy()
    encoders = {weight: invariant_gain(system, states, readings, weight, seed) for weight in (0, *PENALTIES)}
    # Without target rewards, the penalty can only be chosen by whether it achieves invariance.
    enough = next((w for w in PENALTIES if encoders[w][2] <= max(0.01 * encoders[0][2], 1e-3)), PENALTIES[-1])
    static = system.static(fit.model)
    policies: dict[str, Policy] = {
        "naive": system.feedback,
        "invariant": encoders[enough][0],
        "lecam-static": static,
        "lecam-kalman": fit.behind_filter(system.feedback),
    }
    runs = {method: simulate(policy, kernel, seed + 3) for method, policy in policies.items()}
    figures = {(method, "return"): total for method, (total, _) in runs.items()}
    figures["lecam-kalman", "estimated return"] = simulate(policies["lecam-kalman"], fit.kernel, seed + 4)[0]
    suffixes = [""] if size == 1 else [f" {axis}" for axis in "xy"]
    figures |= {("lecam", f"noise{s}"): value for s, value in zip(suffixes, fit.model.noise, strict=True)}
    figures |= {("lecam-static", f"gain{s}"): value for s, value in zip(suffixes, np.diag(static.gain), strict=True)}
    for weight in PENALTIES:
        (policy, scale, _), method = encoders[weight], f"invariant, penalty {weight}"
        figures[method, "return"] = simulate(policy, kernel, seed + 3)[0]
        figures |= {(method, f"scale{s}"): value for s, value in zip(suffixes, scale, strict=True)}

    def draw(figure: Figure) -> None:
        left, right = figure.subplots(1, 2)
        for method, (_, path) in runs.items():
            left.plot(path, label=method)
        left.set(title="One episode, along the last axis", xlabel="step", ylabel="true position")
        left.legend()
        right.plot(
            list(map(str, PENALTIES)), [-figures[f"invariant, penalty {w}", "return"] for w in PENALTIES], "C1o-"
        )
        for colour, method in ((0, "naive"), (2, "lecam-static"), (3, "lecam-kalman")):
            right.axhline(-figures[method, "return"], color=f"C{colour}")
        right.set(title="Cost of an episode", xlabel="the invariant agent's penalty", yscale="log")

    best = max(PENALTIES, key=lambda w: figures[f"invariant, penalty {w}", "return"])
    notes = (
        f"s' = s + a + N(0, 0.1²) for 50 steps from 5, at a cost of |s'|², read with noise "
        f"{' and '.join(f'{value:g}' for value in noise)}. The sensors are learned from {LOGGED} logged episodes of "
        f"another policy, a = {LOGGING_GAIN}·y. The naive gain is the clean optimum, -1. "
        "lecam-static is the paper's kind of controller. lecam-kalman does not "
        f"know the start, and costs {figures['lecam-static', 'return'] / figures['lecam-kalman', 'return']:.1f} times "
        "less. That gain over the published figure comes from the filter's memory, not from a better kernel. The "
        f"invariant agent is trained at each penalty, and its row is the weakest ({enough}) that removes 99% of the "
        f"MMD². It does so by shrinking the readings, which slows it down; the paper's stopped acting altogether. "
        f"In hindsight its best penalty is {best}, but nothing in the "
        "simulator or the logs says so."
    )
    return Reproduction([Row(*key, value, published.get(key)) for key, value in figures.items()], notes, draw)
