"""Simulate a whole Gaussian sample from a statistic of it, without knowing the mean."""

from typing import Annotated

import numpy as np
from matplotlib.figure import Figure

from lecam.divergences import two_sample_test
from lecam.experiments import GaussianExperiment, deficiency
from lecam.reproductions.base import Option, Reproduction, Row


def run(
    *,
    draws: Annotated[int, Option("Unit-variance draws in each sample.", 2, 50)] = 5,
    mean: Annotated[float, Option("The true mean, which no kernel sees.", -1e6, 1e6)] = 2.0,
    rows: Annotated[int, Option("Real and simulated samples to compare.", 20, 20_000)] = 2000,
    seed: int = 0,
) -> Reproduction:
    rng = np.random.default_rng(seed)
    whole = GaussianExperiment(np.ones(draws), design=np.ones((draws, 1)))
    real, observed = rng.normal(mean, size=(2, rows, draws))
    statistics = {"mean (sufficient)": np.full((1, draws), 1 / draws), "first draw": np.eye(1, draws)}
    found, simulated = [], {}
    for name, encoder in statistics.items():
        best = deficiency(whole.pushforward(encoder), whole)
        noise = rng.multivariate_normal(np.zeros(draws), best.kernel.noise_covariance, rows)
        simulated[name] = observed @ (best.kernel.matrix @ encoder).T + noise
        found.append(Row(name, "deficiency", best.value))
    simulated["fresh real samples"] = observed
    for name, samples in simulated.items():
        test = two_sample_test(samples, real, seed=seed)
        found.append(Row(name, "MMD", test.statistic**0.5, 0.055 if "sufficient" in name else None))
        found.append(Row(name, "p-value", test.p_value))

    def draw(figure: Figure) -> None:
        figure.suptitle("Real samples (grey), and those simulated by the best kernel (blue)")
        for axes, name in zip(figure.subplots(1, 2, sharex=True, sharey=True), statistics, strict=True):
            for shown, colour in ((real[:1000], "0.6"), (simulated[name][:1000], "C0")):
                axes.scatter(shown.mean(1), shown.std(1, ddof=1), s=5, color=colour, alpha=0.6)
            axes.set(title=f"from the {name}", xlabel="sample mean", ylabel="sample standard deviation")

    notes = (
        f"Samples of {draws} draws from N({mean:g}, 1). The deficiency is exact, for an unbounded mean. MMD "
        "is the biased estimate at the median bandwidth, so even real samples score above zero. The paper "
        "does not give its set-up, so its MMD is comparable only in being small."
    )
    return Reproduction(sorted(found, key=lambda row: list(simulated).index(row.method)), notes, draw)
