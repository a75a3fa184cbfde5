"""The whole job: given the learned sensors, get a policy, simulate it, and record what is known."""

from dataclasses import replace

import numpy as np

from lecam.control.assessment import (
    Assessment,
    assess,
    beyond_the_logs,
    doubts_about_the_fit,
    enough_episodes,
    mean_risk,
)
from lecam.control.contents import Contents
from lecam.control.episodes import returns
from lecam.control.fitting import SensorFit
from lecam.control.learning import learn
from lecam.control.options import Options
from lecam.control.policies import OwnPolicy, Policy
from lecam.control.traces import traces
from lecam.control.world import World
from lecam.data.findings import Finding, listing
from lecam.results.record import Check, Record, Settings
from lecam.risk.gate import Evidence
from lecam.risk.intervals import Interval

ASSUMPTIONS = [
    "The real system has the simulator's dynamics, actuators, starts and rewards, and only its sensors differ.",
    "The sensors will behave as they did in the logs, each with a gain, an offset, a delay, independent Gaussian "
    "noise and independent dropouts.",
    "The cost may be unbounded, so the interval is approximate and bounds nothing: a rare disaster may be unseen.",
]
RIVALS = {
    "actuator": "If the actuators are to blame, {}.",
    "delay": "A longer delay fits the logs as well. With it, {}.",
    "starts": 'The offset may only be episodes that began elsewhere; then {}. assume="sensor" rules that out.',
}


def run(world: World, fit: SensorFit, source: Policy | None, options: Options) -> tuple[Record, Contents]:
    """Learn a policy for the fitted sensors, and assess it on episodes that played no part in choosing it."""
    alpha, seeds = options.alpha, np.random.default_rng(options.seed).integers(2**31, size=5).tolist()
    idle = world.run(world.idle, None, min(options.episodes or 50, 50), seeds[0])
    horizon = max(map(len, idle + fit.explored))
    learned = learn(world, fit, source, horizon, options)
    episodes = options.episodes or enough_episodes(world.run(learned.policy, fit.kernel, 30, seeds[1]))
    rivals = [name for name in fit.rivals if name == "delay" or options.assume != "sensor"]
    after = assess(world, learned.policy, fit, rivals, episodes, alpha, seeds[2])
    before = world.run(learned.source, fit.kernel, max(episodes // 4, 10), seeds[3])
    clean = mean_risk(world.run(learned.source, None, max(episodes // 10, 10), seeds[4]), alpha)
    unadapted, constant, refutation = mean_risk(before, alpha), mean_risk(idle, alpha), fit.checks.refutation

    flags, notes = beyond_the_logs(fit, after.runs, options.tolerance)
    flags = [*_ambiguity(fit, rivals), *flags, *doubts_about_the_fit(fit, options.tolerance)]
    if options.min_return is None and not clean.upper < constant.lower:
        message = "The source policy is not clearly better than doing nothing, so set min_return, or train longer."
        flags.append(Finding("signal", message))
    notes = [*fit.logs.findings, *notes, *_notes(fit, learned.source, rivals, unadapted, after)]
    budget = (clean.estimate + constant.estimate) / 2 if options.min_return is None else -float(options.min_return)
    given = options.min_return is not None
    record = Record(
        task="control",
        label=world.name,
        strategy="source-only" if learned.policy is learned.source else "simulate",
        strategy_reason=learned.reason,
        settings=Settings(
            "negative_return",
            budget,
            given,
            alpha,
            options.tolerance,
            0.0,
            options.assume,
            learned.learner,
            options.seed,
        ),
        evidence=Evidence(None, refutation) if refutation else Evidence(after.risk, None, fit.checks.partition, flags),
        unadapted=None if refutation else unadapted,
        source_risk=clean.estimate,
        constant_risk=constant.estimate,
        simulator=fit.describe(),
        explanations=[],
        by_class=[],
        repairs={},
        rows={"source": episodes, "target": len(fit.logs.episodes), "target_steps": fit.checks.steps},
        shift_assumptions=ASSUMPTIONS,
        fit_checks=_checks(fit, flags, options.tolerance),
        fit_findings=_refuted_notes(fit, flags) if refutation else notes,
        loss_variation=float(returns(after.runs).std()),
        field="control",
    )
    return record, Contents(learned.policy, learned.source, fit.model, traces(fit, before, after.runs))


def _ambiguity(fit: SensorFit, rivals: list[str]) -> list[Finding]:
    if "actuator" not in rivals:
        return []
    model, rival = fit.model, fit.rivals["actuator"]
    names = [name for name, own, other in zip(model.names, model.gain, rival.gain, strict=True) if own != other == 1]
    message = (
        f"The gain of {listing(names, 3)} is ambiguous: a weak or strong actuator, at "
        f"{', '.join(f'{strength:.2f}' for strength in rival.actuator[:6])} times the simulator's, leaves the same "
        'logs. If the dynamics are known to be right, pass assume="sensor".'
    )
    return [Finding("actuator_or_gain", message)]


def _notes(fit: SensorFit, source: Policy, rivals: list[str], unadapted: Interval, after: Assessment) -> list[Finding]:
    model, notes = fit.model, {}
    if ((model.gain != 1) & model.live).any() and "actuator" not in rivals:
        why = "You declared the dynamics right" if "actuator" in fit.rivals else "The logs rule that out here"
        notes["gain"] = f"A weak actuator can mimic a sensor's gain. {why}, so the gain is taken as the sensor's."
    for name, risk in after.rivals.items():
        notes[f"rival_{name}"] = RIVALS[name].format(f"the return is about {-risk:.4g}, which the interval covers")
    if unadapted.upper < after.risk.lower:
        notes["source_is_better"] = "The source policy does better than the new one through these sensors."
    if isinstance(source, OwnPolicy):
        notes["source_not_saved"] = (
            "The source policy is your own code. It is unchanged, but not saved with the result."
        )
    return [Finding(code, message) for code, message in notes.items()]


def _refuted_notes(fit: SensorFit, flags: list[Finding]) -> list[Finding]:
    signs = [Finding("dynamics", sign) for sign in fit.checks.dynamics[1:4]]
    signs += [Finding("sensors", sign) for sign in fit.checks.sensors[1:]]
    advice = (
        "Check that the columns are in the environment's order and units, that each row's action was taken after its "
        "reading, and that no delay is longer than max_delay."
    )
    ambiguity = [flag for flag in flags if flag.code == "actuator_or_gain"]
    return [Finding("log_layout", advice), *fit.logs.findings, *ambiguity, *signs]


def _checks(fit: SensorFit, flags: list[Finding], tolerance: float) -> list[Check]:
    checks, codes = fit.checks, {flag.code for flag in flags}
    tests = {
        "rows": ("rows" not in codes, f"There are enough logged steps ({checks.steps:,}) to check the simulator."),
        "dynamics": (
            not checks.dynamics and "unreached" not in codes,
            "The logs show no other actuator strength, leak, drift or disturbance than the simulator's.",
        ),
        "mismatch": (
            not (checks.sensors or checks.doubts),
            "One-step errors on logged and simulated trajectories show the same patterns.",
        ),
        "outputs": (
            checks.partition.upper <= tolerance,
            f"The sizes of those errors are alike to within {tolerance:g} in total variation.",
        ),
        "other_explanations": ("actuator_or_gain" not in codes, "No sensor's gain could as well be an actuator's."),
        "coverage": (
            not codes & {"coverage", "action_coverage", "excitation"},
            "The logs exercise the sensors and actuators where the new policy will use them.",
        ),
    }
    found = [Check(code, "passed" if passed else "failed", claim) for code, (passed, claim) in tests.items()]
    return [
        c if c.status == "passed" else replace(c, message=f"Not shown: {c.message[0].lower()}{c.message[1:]}")
        for c in found
    ]
