"""A lower confidence bound on total variation, from a classifier that tells two samples apart."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from lecam.errors import InputError

if TYPE_CHECKING:
    from lecam.divergences.samples import Rows


@dataclass(frozen=True)
class TVBound:
    """The classifier's held-out advantage, and a lower bound on TV that holds with confidence 1 - alpha."""

    estimate: float
    lower: float
    alpha: float


def tv_lower_bound(x_flagged: float, n: float, y_flagged: float, m: float, alpha: float = 0.05) -> float:
    """Bound TV from below, given how many of n and m fresh rows a fixed rule flags as from y."""
    from scipy.special import betaincinv

    if not 0 < alpha < 1:
        raise InputError(f"alpha must lie between 0 and 1, not {alpha!r}.")
    if not (0 <= x_flagged <= n and 0 <= y_flagged <= m):
        raise InputError("The flagged rows must number between zero and the size of their sample.")

    def least_share(hits: float, rows: float) -> float:
        return float(betaincinv(hits, rows - hits + 1, alpha / 2)) if hits > 0 else 0.0

    return max(0.0, least_share(y_flagged, m) + least_share(n - x_flagged, n) - 1)


def classifier_tv_bound(
    x: "Rows",
    y: "Rows",
    *,
    alpha: float = 0.05,
    classifier: Any = None,
    x_weights: "Rows" = None,
    y_weights: "Rows" = None,
    seed: int = 0,
) -> TVBound:
    """Train a scikit-learn classifier (by default, boosted trees) on half the rows, and score it on the rest.

    A bound of zero proves nothing. With weights, the bound uses effective sample sizes and is approximate.
    """
    # Imported here: the distances do without scikit-learn, and `tv_lower_bound` without torch too.
    from sklearn.base import clone
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.utils.validation import has_fit_parameter

    from lecam.divergences.samples import check_samples, halves

    train, test = halves(check_samples(x, y, x_weights, y_weights), seed)
    (x, y, a, b), (x_test, y_test, a_test, b_test) = (
        [part.detach().cpu().numpy() for part in (half.x, half.y, half.x_weights, half.y_weights)]
        for half in (train, test)
    )
    if classifier is None:
        classifier = HistGradientBoostingClassifier(max_iter=60, max_leaf_nodes=15, random_state=seed)
    model, rows = clone(classifier), np.vstack([x, y])
    balanced = {"sample_weight": np.concatenate([a, b]) * len(rows) / 2}
    from_y = np.arange(len(rows)) >= len(x)
    model.fit(rows, from_y, **(balanced if has_fit_parameter(model, "sample_weight") else {}))
    x_share, y_share = min(1, a_test @ model.predict(x_test)), min(1, b_test @ model.predict(y_test))
    n, m = 1 / (a_test @ a_test), 1 / (b_test @ b_test)
    return TVBound(max(0.0, float(y_share - x_share)), tv_lower_bound(x_share * n, n, y_share * m, m, alpha), alpha)
