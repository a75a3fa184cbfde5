"""Two informative readings, one very noisy in the target: making the domains look alike discards it."""

from typing import Annotated

import numpy as np
from matplotlib.figure import Figure
from scipy import stats
from sklearn.linear_model import LogisticRegression

from lecam.reproductions.base import Option, Reproduction, Row
from lecam.reproductions.methods import compare_methods, draw_errors

STEADY_SIGNAL = 0.7


def run(
    *,
    noise: Annotated[float, Option("The noise that the target adds to the second reading.", 0, 100)] = 5.0,
    signal: Annotated[float, Option("The class means of the second reading are ± this.", 0, 10)] = 1.5,
    rows: Annotated[int, Option("Rows on each side.", 200, 200_000)] = 5000,
    seed: int = 0,
) -> Reproduction:
    rng = np.random.default_rng(seed)

    def sample(size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        labels = rng.choice([-1, 1], size)
        clean = rng.normal(np.outer(labels, [STEADY_SIGNAL, signal]))
        return clean, rng.normal(clean, [0, noise]), labels

    def least_error(spread: float) -> float:
        return stats.norm.sf(np.hypot(STEADY_SIGNAL, signal / spread))

    errors, found = compare_methods(LogisticRegression(), sample, rows, seed)
    errors["best possible"] = least_error(1), least_error(np.hypot(1, noise))
    errors["best without the second"] = least_error(np.inf), least_error(np.inf)
    table = [
        Row(method, metric, value)
        for method, values in errors.items()
        for metric, value in zip(("clean error", "noisy error"), values, strict=True)
    ]
    table += [Row("truth", "noise", noise), Row("Le Cam", "noise", found[1])]
    clean, noisy, labels = sample(600)

    def draw(figure: Figure) -> None:
        source, target, bars = figure.subplots(1, 3, width_ratios=[1, 1, 1.6])
        source.sharey(target)
        for axes, name, points in ((source, "Source", clean), (target, "Target", noisy)):
            axes.scatter(*points.T, s=5, c=np.where(labels > 0, "C2", "C4"))
            axes.set(title=f"{name}, by class", xlabel="first reading", ylabel="second reading")
        draw_errors(bars, errors, "Error rate")

    notes = (
        f"Two classes with means ±({STEADY_SIGNAL:g}, {signal:g}) and unit variance; the target adds noise "
        f"{noise:g} to the second reading. A strong penalty makes the encoder drop that reading in both "
        "domains. Le Cam discounts it in the target alone. There is no published figure for this set-up."
    )
    return Reproduction(table, notes, draw)
