"""Hopper at two budgets and two levels of noise, over three seeds. About half an hour of one core."""

import json
from collections import defaultdict

import numpy as np

from benchmarks.common import OUTPUT
from lecam.control import ppo
from lecam.control.world import World
from lecam.reproductions.hopper import METHODS, Trial, with_interval

SHORT, LONG, MILD = 100_000, 300_000, 0.1


def one_seed(world, seed):
    """The longer budget's source policy goes on from the shorter one's, and the two share their logs and fit."""
    early = ppo.train(world, None, SHORT // 2, seed, anneal=False)
    late = ppo.train(world, None, (LONG - SHORT) // 2, seed + 5, start=early, anneal=False)
    noisy, mild = Trial(world, early, 1, seed), Trial(world, early, MILD, seed)
    for trial in (noisy, mild):
        fit = trial.fit
        print("fit", trial.fit_steps, (fit.model.noise / trial.noise).round(3), fit.checks.refutation, flush=True)
        print("   ", [step["kind"] for step in fit.describe()["steps"]], fit.checks.doubts, list(fit.rivals))
    for source, steps in ((early, SHORT), (late, LONG)):
        for method in (name for name in METHODS if (name, steps) != ("invariant", LONG)):
            agent = noisy.train(method, source, steps // 2)
            yield f"{steps:,}", noisy.score(method, agent, estimate=method == "lecam")
            if method == "naive":
                yield f"{steps:,}, mild", mild.score(method, agent)
        yield f"{steps:,}, mild", mild.score("lecam", mild.train("lecam", source, steps // 2))


def main():
    world, found = World("Hopper-v5"), defaultdict(list)
    OUTPUT.mkdir(exist_ok=True)
    for seed in (0, 10, 20):
        for setting, figures in one_seed(world, seed):
            print(seed, setting, {key: round(value, 3) for key, value in figures.items()}, flush=True)
            for (method, metric), value in figures.items():
                found[f"{setting} | {method} | {metric}"].append(value)
            (OUTPUT / "control_hopper.json").write_text(json.dumps(found, indent=1))
    for name, values in sorted(found.items()):
        print("{:<58}{:>9.4g} ± {:<8.3g}".format(name, *with_interval(values)), np.round(values, 2))
    for name in (name for name in found if name.endswith("lecam | return")):
        mean, half = with_interval(np.log(found[name]) - np.log(found[name.replace("lecam", "naive")]))
        print(name, "over naive: {:.2f} ({:.2f} to {:.2f})".format(*np.exp([mean, mean - half, mean + half])))


if __name__ == "__main__":
    main()
