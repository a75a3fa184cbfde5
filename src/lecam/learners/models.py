"""Trained models. They are plain arrays, so they load and predict without torch or scikit-learn."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from lecam.learners.features import Features

BLOCK = 1024


class Model(Protocol):
    """A trained learner."""

    def scores(self, x: np.ndarray, /) -> np.ndarray:
        """Class probabilities, (n, classes), or predictions, (n, 1), for encoded rows."""


def score_in_blocks(model: Model, x: np.ndarray) -> np.ndarray:
    """Score any number of rows in bounded memory."""
    return np.concatenate([model.scores(x[start : start + BLOCK]) for start in range(0, max(len(x), 1), BLOCK)])


def from_outputs(outputs: np.ndarray) -> np.ndarray:
    """Scores from a model's last layer: a single output is a prediction, and several are logits."""
    outputs = outputs.astype(float)
    if outputs.shape[-1] == 1:
        return outputs
    odds = np.exp(outputs - outputs.max(-1, keepdims=True))
    return odds / odds.sum(-1, keepdims=True)


def softened(dense: np.ndarray) -> np.ndarray:
    """Draw far values in, so that heavy tails do not swamp a network."""
    return 4 * np.arcsinh(dense / 4)


@dataclass(frozen=True)
class Network:
    """The average of ReLU networks, with weights (members, inputs, outputs); with one layer, a linear model."""

    features: Features
    weights: list[np.ndarray]
    biases: list[np.ndarray]

    def scores(self, x: np.ndarray) -> np.ndarray:
        layer = softened(self.features(x)) if len(self.weights) > 1 else self.features(x)
        for weight, bias in zip(self.weights[:-1], self.biases, strict=False):
            layer = layer @ weight
            layer += bias
            np.maximum(layer, 0, out=layer)
        return from_outputs(layer @ self.weights[-1] + self.biases[-1]).mean(0)

    def member(self, k: int) -> "Network":
        """One network alone."""
        return Network(self.features, [w[k : k + 1] for w in self.weights], [b[k : k + 1] for b in self.biases])


@dataclass(frozen=True)
class Forest:
    """Boosted trees of at most 16 leaves, numbered from the left.

    A row whose value exceeds a split's threshold cannot reach the leaves in that split's `left` bits. It ends
    in the lowest leaf that no split excludes, so a table look-up per column replaces walking the trees.
    """

    features: Features
    tree: np.ndarray
    column: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    leaves: np.ndarray  # (rounds, outputs, 16)
    start: np.ndarray

    @cached_property
    def _tables(self) -> list[tuple[int, np.ndarray, np.ndarray]]:
        tables = []
        for column in np.unique(self.column):
            own = self.column == column
            thresholds, position = np.unique(self.threshold[own], return_inverse=True)
            reachable = np.full((len(thresholds) + 1, self.leaves.size // 16), 0xFFFF, dtype=np.uint16)
            np.bitwise_and.at(reachable, (position + 1, self.tree[own]), ~self.left[own])
            tables.append((column, thresholds, np.bitwise_and.accumulate(reachable)))
        return tables

    def scores(self, x: np.ndarray) -> np.ndarray:
        dense, trees = self.features(x), self.leaves.size // 16
        reachable = np.full((len(x), trees), 0xFFFF, dtype=np.uint16)
        for column, thresholds, table in self._tables:
            reachable &= table[np.searchsorted(thresholds, dense[:, column])]
        leaf = np.bitwise_count(~reachable & (reachable - np.uint16(1))) + 16 * np.arange(trees)
        totals = self.leaves.ravel()[leaf].reshape(len(x), *self.leaves.shape[:2]).sum(1)
        return from_outputs(self.start + totals)


@dataclass(frozen=True)
class Average:
    """A weighted average of models' scores."""

    members: list[Model]
    weights: list[float]

    def scores(self, x: np.ndarray) -> np.ndarray:
        return np.sum([w * model.scores(x) for model, w in zip(self.members, self.weights, strict=True)], axis=0)


@dataclass(frozen=True)
class Reshared:
    """A classifier calibrated, and moved to other class shares: softmax(sharpness·log p + biases)."""

    model: Model
    sharpness: float
    biases: np.ndarray

    def scores(self, x: np.ndarray) -> np.ndarray:
        return from_outputs(self.sharpness * np.log(self.model.scores(x).clip(1e-12)) + self.biases)


@dataclass(frozen=True)
class Router:
    """For rows of unknown origin: each domain's model, weighted by the chance that the row is from it."""

    origin: Model
    source: Model
    target: Model

    def scores(self, x: np.ndarray) -> np.ndarray:
        chance = self.origin.scores(x)
        return chance[:, :1] * self.source.scores(x) + chance[:, 1:] * self.target.scores(x)
