"""Linear regression when one of twenty readings is very noisy in the target."""

from typing import Annotated

import numpy as np
from matplotlib.figure import Figure
from sklearn.linear_model import LinearRegression

from lecam.reproductions.base import Option, Reproduction, Row
from lecam.reproductions.methods import compare_methods, draw_errors

PUBLISHED = {
    "source only": (1.34, 12.17),
    "invariant": (1.40, 1.94),
    "Le Cam": (1.36, 5.17),
    "noise": (1.67,),
}


def run(
    *,
    sigma: Annotated[float, Option("The first reading's standard deviation in the target.", 1, 100)] = 5.0,
    dimensions: Annotated[int, Option("How many readings there are.", 2, 100)] = 20,
    rows: Annotated[int, Option("Rows on each side.", 200, 200_000)] = 20_000,
    seed: int = 0,
) -> Reproduction:
    rng = np.random.default_rng(seed)
    weights = np.append(0.7, np.resize([0.3, -0.3], dimensions - 1))
    noise = np.sqrt(sigma**2 - 1) * np.eye(dimensions)[0]

    def sample(size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        clean = rng.normal(size=(size, dimensions))
        return clean, rng.normal(clean, noise), rng.normal(clean @ weights)

    errors, found = compare_methods(LinearRegression(), sample, rows, seed)
    errors["best possible"] = 1.0, 1 + weights[0] ** 2 * (1 - 1 / sigma**2)
    published = PUBLISHED if (sigma, dimensions) == (5, 20) else {}
    table = [
        Row(method, metric, value, figure)
        for method, values in errors.items()
        for metric, value, figure in zip(
            ("clean error", "noisy error"),
            values,
            published.get(method.split(",")[0], (None, None)),
            strict=True,
        )
    ]
    table += [
        Row("truth", "noise", noise[0]),
        Row("Le Cam", "noise", found[0], *published.get("noise", ())),
        Row("Le Cam", "most noise on a clean dimension", found[1:].max()),
    ]

    def draw(figure: Figure) -> None:
        left, right = figure.subplots(1, 2)
        draw_errors(left, errors, "Mean squared error")
        right.bar(range(1, dimensions + 1), found, label="found")
        right.plot(range(1, dimensions + 1), noise, "k_", markersize=12, label="true")
        right.set(title="The kernel's noise", xlabel="dimension", ylabel="standard deviation")
        right.locator_params("x", integer=True)
        right.legend()

    notes = (
        f"{dimensions} standard normal readings; the target adds noise {noise[0]:.3f} to the first. The "
        "outcome is 0.7 times the first, plus or minus 0.3 times each of the others, plus unit noise. The "
        "paper gives neither its outcome nor its penalty, so compare patterns, not levels. Le Cam keeps the "
        "source model for clean rows."
    )
    return Reproduction(table, notes, draw)
