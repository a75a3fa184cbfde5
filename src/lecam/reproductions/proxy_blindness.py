"""Two laws with equal mean and variance that a wide-bandwidth MMD cannot tell apart."""

from typing import Annotated

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import integrate, stats

from lecam.api.transfer import transfer
from lecam.divergences import classifier_tv_bound, mmd_squared, two_sample_test
from lecam.reproductions.base import Option, Reproduction, Row

BANDWIDTHS = (0.1, 0.5, 1, 2, 5, 10)


def run(
    *,
    mode: Annotated[float, Option("The target's two modes lie at ± this.", 0, 0.999)] = 0.9463,
    rows: Annotated[int, Option("Rows on each side.", 200, 20_000)] = 2000,
    seed: int = 0,
) -> Reproduction:
    rng, spread, grid = np.random.default_rng(seed), np.sqrt(1 - mode**2), np.linspace(-8, 8, 3201)
    p, q = stats.norm.pdf(grid), stats.norm.pdf(grid, [[-mode], [mode]], spread).mean(0)
    x, z = rng.normal(size=rows), rng.normal(rng.choice([-mode, mode], rows), spread)
    distance = integrate.trapezoid(abs(p - q), grid) / 2
    mmds = [abs(mmd_squared(grid, grid, h, x_weights=p, y_weights=q)) ** 0.5 for h in BANDWIDTHS]
    table = [Row("truth", "total variation", distance)]
    for h, mmd in zip(BANDWIDTHS, mmds, strict=True):
        p_value = two_sample_test(x, z, bandwidth=h, seed=seed).p_value
        table += [Row(f"bandwidth {h:g}", "true MMD", mmd), Row(f"bandwidth {h:g}", "p-value", p_value)]
    bound = classifier_tv_bound(x, z, seed=seed).lower
    source = pd.DataFrame({"x": x, "y": rng.normal(x, 0.3) > 0})
    result = transfer(source, pd.DataFrame({"x": z}), "y", learner="linear", seed=seed)
    table += [
        Row("classifier", "total variation, at least", bound),
        Row("gate", "deploys", float(result.verdict == "deploy")),
    ]

    def draw(figure: Figure) -> None:
        left, right = figure.subplots(1, 2)
        left.plot(grid, p, label="source")
        left.plot(grid, q, label="target")
        left.set(title="Equal mean and variance", xlim=(-4, 4), xlabel="reading", ylabel="density")
        right.plot(BANDWIDTHS, mmds, "o-", color="C3", label="MMD")
        right.axhline(distance, color="black", label="total variation")
        right.axhline(bound, color="grey", linestyle=":", label="the classifier's lower bound")
        right.set(title=f"The gate's verdict: {result.verdict}", xscale="log", xlabel="bandwidth")
        left.legend()
        right.legend(loc="center right")

    notes = (
        f"The source is N(0, 1), and the target has two modes at ±{mode:g}; {rows:,} rows each. There is no "
        f"published figure for this set-up. With default settings the gate says {result.verdict}. {result.reason}"
    )
    return Reproduction(table, notes, draw)
