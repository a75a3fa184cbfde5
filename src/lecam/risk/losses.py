"""What a mistake costs, and the decision that costs least."""

from dataclasses import dataclass

import numpy as np

WORDS = {
    "error_rate": "error rate",
    "balanced_error": "balanced error",
    "cost": "cost per row",
    "absolute_error": "mean absolute error",
    "squared_error": "mean squared error",
    "negative_return": "negative return",
}
FOR_CLASSES = ("error_rate", "balanced_error")
FOR_NUMBERS = ("absolute_error", "squared_error")


@dataclass(frozen=True)
class Loss:
    """A loss by name. For classes, `costs[true, predicted]` is the price of each answer."""

    name: str
    costs: np.ndarray | None = None

    @property
    def bound(self) -> float | None:
        """The largest loss of one row; None where there is no limit."""
        return None if self.costs is None else float(self.costs.max())

    @property
    def is_balanced(self) -> bool:
        """Whether every class counts equally, however rare."""
        return self.name == "balanced_error"

    def expected(self, scores: np.ndarray, shares: np.ndarray | None) -> np.ndarray:
        """The expected loss of each possible class, given probabilities that reflect these class shares."""
        if self.is_balanced and shares is not None:
            scores = scores / np.maximum(shares, 1e-9)
            scores = scores / scores.sum(1, keepdims=True)
        return scores @ self.costs if self.name == "cost" else 1 - scores

    def decide(self, scores: np.ndarray, shares: np.ndarray | None) -> np.ndarray:
        """The class code, or the number, to answer with."""
        if self.costs is None:
            return scores[:, 0]
        return scores.argmax(1) if self.name == "error_rate" else self.expected(scores, shares).argmin(1)

    def values(self, decisions: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Each row's loss. A class that the source lacks, coded -1, costs the most there is."""
        if self.costs is not None:
            return np.where(y < 0, self.costs.max(), self.costs[y.astype(int), decisions])
        return np.abs(decisions - y) ** (2 if self.name == "squared_error" else 1)

    def weights(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The row weights under which the mean loss is the risk."""
        return weights / np.bincount(y, weights).clip(1e-300)[y] if self.is_balanced else weights

    def observed(self, losses: np.ndarray, y: np.ndarray) -> float:
        """The risk that labelled rows show. A class that the source lacks, coded -1, is a class too."""
        return float(np.average(losses, weights=self.weights(y.astype(int) + 1, np.ones(len(y)))))

    def of_best_constant(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Each row's loss under the best rule that ignores the features."""
        weights = self.weights(y, weights)
        if self.costs is not None:
            answer = (np.bincount(y, weights, len(self.costs)) @ self.costs).argmin()
        elif self.name == "squared_error":
            answer = np.average(y, weights=weights)
        else:
            answer = np.quantile(y, 0.5, weights=weights, method="inverted_cdf")
        return self.values(np.full(len(y), answer), y)
