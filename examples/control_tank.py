"""From your own environment and log file to a policy: keep a tank at its level through a poor gauge.

Run it with `python examples/control_tank.py`. It writes tank_log.csv and the folder tank_policy.
"""

import gymnasium as gym
import numpy as np
import pandas as pd

import lecam


class Tank(gym.Env):
    """Your simulator. A valve sets the inflow, with a lag, and the tank drains faster the fuller it is."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (2,), np.float64)  # level, inflow
    action_space = gym.spaces.Box(0, 1, (1,), np.float64)  # the valve

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.level, self.inflow, self.time = self.np_random.uniform(0.5, 1.5), 0.0, 0
        return np.array([self.level, self.inflow]), {}

    def step(self, action):
        self.inflow += 0.5 * (np.clip(action[0], 0, 1) - self.inflow) + self.np_random.normal(0, 0.02)
        self.level += 0.3 * self.inflow - 0.15 * np.sqrt(max(self.level, 0)) + self.np_random.normal(0, 0.01)
        self.time += 1
        return np.array([self.level, self.inflow]), -abs(self.level - 1), False, self.time == 60, {}


def valve(reading):
    """Your controller, tuned in the simulator."""
    level, inflow = reading
    return np.clip([0.5 + 6 * (1 - level) + (0.5 - inflow)], 0, 1)


def real_episode(policy, seed):
    """A stand-in for the real tank. Its gauge is noisy, reads high, is a step late, and now and then says nothing."""
    tank, rng = Tank(), np.random.default_rng([seed, 1])
    state = earlier = tank.reset(seed=seed)[0]
    for step in range(60):
        reading = rng.normal([earlier[0] + 0.1, state[1]], [0.15, 0.05])
        reading[0] = np.nan if rng.random() < 0.1 else reading[0]
        action, earlier = policy(reading), state
        state, reward, *_ = tank.step(action)
        yield {"episode": seed, "step": step, "level": reading[0], "inflow": reading[1], "valve": action[0]}, reward


def main():
    # 1. The real system's log: readings and actions, under whatever ran it. No rewards, and no true states.
    def operator(reading):
        return np.clip([0.5 + 1.5 * np.nan_to_num(1 - reading[0])], 0, 1)

    rows = [row for seed in range(100) for row, _ in real_episode(operator, seed)]
    pd.DataFrame(rows).to_csv("tank_log.csv", index=False)

    # 2. Learn the sensors, train through them, and get a verdict.
    result = lecam.transfer_policy(
        Tank(),
        "tank_log.csv",
        observations=["level", "inflow"],
        actions=["valve"],
        source_policy=valve,
        steps=40_000,
        min_return=-5,
        output="tank_policy",
        overwrite=True,
    )
    print(result)

    # 3. On the real system: load the policy, reset it for each episode, and call it on each reading.
    policy, totals = lecam.load("tank_policy").policy, []
    for seed in range(100, 300):
        policy.reset()
        totals.append(sum(reward for _, reward in real_episode(policy, seed)))
    print(f"\nOn the real tank it returns {np.mean(totals):.2f}. The report is tank_policy/report.html.")


if __name__ == "__main__":
    main()
