"""Source-only, invariant and Le Cam models, scored side by side on clean and noisy rows."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from sklearn.base import clone, is_classifier

from lecam.adaptation.estimators import LeCamClassifier, LeCamRegressor
from lecam.baselines.invariant import InvariantClassifier, InvariantRegressor

PENALTIES = (1, 10, 100, 1000)
TEST_ROWS = 200_000
Errors = dict[str, tuple[float, float]]


def compare_methods(
    learner: Any, sample: Callable[[int], tuple[np.ndarray, np.ndarray, np.ndarray]], rows: int, seed: int
) -> tuple[Errors, np.ndarray]:
    """Each method's clean and noisy error, and the noise that Le Cam found in each column.

    `sample(n)` draws clean rows, their noisy readings and their labels. The gain is fixed at 1.
    """
    (source, _, labels), (_, target, _), (clean, noisy, truth) = sample(rows), sample(rows), sample(TEST_ROWS)
    classify = is_classifier(learner)

    def error(predictions: np.ndarray) -> float:
        return float(np.mean(predictions != truth if classify else (predictions - truth) ** 2))

    plain = clone(learner).fit(source, labels)
    errors = {"source only": (error(plain.predict(clean)), error(plain.predict(noisy)))}
    invariant = InvariantClassifier if classify else InvariantRegressor
    models: dict[str, Any] = {f"invariant, penalty {p:g}": invariant(penalty=p, random_state=seed) for p in PENALTIES}
    models["Le Cam"] = (LeCamClassifier if classify else LeCamRegressor)(
        learner, "noise", assume="sensor", random_state=seed
    )
    for name, model in models.items():
        model.fit(source, labels, X_target=target)
        errors[name] = error(model.predict(clean, "source")), error(model.predict(noisy, "target"))
    steps = models["Le Cam"].simulator_.describe()["steps"]
    found: dict[str, float] = next((step["std"] for step in steps if step["kind"] == "noise"), {})
    return errors, np.array([found.get(f"x{j}", 0.0) for j in range(source.shape[1])])


def draw_errors(axes: Axes, errors: Errors, title: str) -> None:
    """A pair of bars for each method."""
    places = np.arange(len(errors))
    for offset, name, values in zip((-0.2, 0.2), ("clean", "noisy"), zip(*errors.values(), strict=True), strict=True):
        axes.bar_label(axes.barh(places + offset, values, 0.4, label=name), fmt="%.3f", padding=2, fontsize=7)
    axes.set_yticks(places, errors)
    axes.invert_yaxis()
    axes.margins(x=0.12)
    axes.set_title(title)
    axes.legend(loc="lower right")
