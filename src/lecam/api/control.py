"""`lecam.transfer_policy`: from a simulator and logs to a policy and a verdict."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lecam.api.control_result import ControlResult
from lecam.control.options import Options
from lecam.errors import needs
from lecam.results.folder import check_destination, paths_among


def transfer_policy(
    env: Any,
    logs: Any,
    *,
    source_policy: Any = None,
    observations: Sequence[str] | None = None,
    actions: Sequence[str] | None = None,
    episode: str = "episode",
    step: str = "step",
    max_delay: int = 5,
    simulator_steps: int = 30_000,
    output: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    **options: Any,
) -> ControlResult:
    """Learn a real system's sensors from its logs, get a policy that works through them, and estimate its return.

    `env` is the clean simulator: a Gymnasium environment, its id, or a function that makes one. `logs` holds the real
    system's readings, each with the action taken after it: a table (file or frame) with `episode` and `step` columns,
    or `(observations, actions)` with one array per episode. `source_policy` is a function of a clean observation or a
    Stable-Baselines3 model; it is never changed. The other options are:

    - `learner`: "auto", "kalman", "static" or "ppo". PPO trains for `steps`, with a `history` of readings.
    - `min_return`: what a deploy must reach. By default, halfway from the clean return to an idle policy's.
    - `assume="sensor"`: the actuators and starts are known to be right, so gains and offsets are the sensors'.
    - `episodes` to estimate the return from, the interval's `alpha`, the checks' `tolerance`, and the `seed`.
    """
    with needs("control"):
        from lecam.control.fitting import fit_sensors
        from lecam.control.run import run
        from lecam.control.sources import as_policy
        from lecam.control.world import World

    chosen, inputs = Options.of(options), paths_among([logs])
    if output is not None:
        check_destination(Path(output), overwrite, inputs)
    world = World(env)
    source = None if source_policy is None else as_policy(source_policy, world)
    columns = {"observations": observations, "actions": actions, "episode": episode, "step": step}
    fit = fit_sensors(world, logs, max_delay=max_delay, simulator_steps=simulator_steps, seed=chosen.seed, **columns)
    result = ControlResult(*run(world, fit, source, chosen), inputs)
    if output is not None:
        result.save(output, overwrite=overwrite)
    return result
