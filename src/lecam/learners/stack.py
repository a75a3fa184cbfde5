"""Several small networks of one shape, trained side by side as batched matrix products.

They are so small that an autograd engine would spend most of its time between the products, so the
gradients are written out. Arrays are (members, units, rows); the last input of every layer is a constant 1.
"""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

RATE, ROTATED_RATE = 0.1, 0.45
DECAY = 0.02
MOST_ROTATED = 160
"""A layer with more inputs than this gets plain Adam, since finding its axes would cost more than it saves."""

Batch = tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]
"""Inputs, and the function from the outputs to the loss's gradient in them."""


class Layer:
    """Weights moved by AdamW: as they stand or, if `rotated`, along the principal axes of their gradients."""

    def __init__(self, weights: np.ndarray, rotated: bool) -> None:
        self.weights, self.average = weights, weights.copy()
        self.mean, self.power = np.zeros_like(weights), np.zeros_like(weights)
        members, _, inputs = weights.shape
        rotated &= inputs <= MOST_ROTATED
        self.scatter = np.zeros((members, inputs, inputs), np.float32) if rotated else None
        self.rate = ROTATED_RATE if rotated else RATE
        self.axes: np.ndarray | None = None

    def descend(self, gradient: np.ndarray, step: int, pace: float) -> None:
        """Take one step. Its size is divided by √inputs, so that one rate suits any width."""
        rate = pace * self.rate
        if self.scatter is not None:
            self._follow_axes(gradient, step)
            gradient = gradient @ self.axes
        gradient += 1e-9  # keeps the moments of idle units clear of denormal numbers, which are very slow
        self.mean += max(0.1, 1 / step) * (gradient - self.mean)
        self.power += max(0.03, 1 / step) * (gradient * gradient - self.power)
        move = self.mean / (np.sqrt(self.power) + 1e-4)
        move = move if self.axes is None else move @ self.axes.mT
        self.weights *= 1 - rate * DECAY
        self.weights -= rate / math.sqrt(move.shape[2]) * move

    def _follow_axes(self, gradient: np.ndarray, step: int) -> None:
        assert self.scatter is not None
        if step < 8 or step % 4 == 0:
            self.scatter += 0.15 * (gradient.mT @ gradient - self.scatter)
        if step in (1, 4, 16) or step % 80 == 48:
            axes = np.linalg.eigh(self.scatter)[1]
            self.mean = self.mean if self.axes is None else self.mean @ self.axes.mT @ axes
            self.axes = axes


class Stack:
    """ReLU networks with layers of these sizes. All but the last size count the constant.

    Training `rotated` takes a third of the steps, but learns faint directions as eagerly as strong ones, so it
    needs many rows for each input.
    """

    def __init__(self, members: int, sizes: list[int], rng: np.random.Generator, rotated: bool = True) -> None:
        self.layers: list[Layer] = []
        for into, out in pairwise(sizes):
            spread = np.append(np.full(into - 1, math.sqrt(2 / into)), 0.3) * (len(self.layers) < len(sizes) - 2)
            weights = spread * rng.standard_normal((members, out, into))
            self.layers.append(Layer(weights.astype(np.float32), rotated))

    def activations(self, x: np.ndarray) -> list[np.ndarray]:
        """Each layer's inputs, and then the outputs."""
        seen = [x]
        for layer in self.layers[:-1]:
            seen.append(hidden := layer.weights @ seen[-1])
            hidden *= hidden > 0
            hidden[:, -1] = 1
        return [*seen, self.layers[-1].weights @ seen[-1]]

    def train(self, batches: Iterator[Batch], steps: int, checks: int = 1) -> Iterator[None]:
        """Descend, pausing `checks` times."""
        for step, (x, pull_on) in zip(range(1, steps + 1), batches, strict=False):
            *inputs, outputs = self.activations(x)
            pull, pace = pull_on(outputs), min(step / (0.05 * steps), 1.02 - step / steps, 1)
            for layer, seen in zip(self.layers[::-1], inputs[::-1], strict=True):
                gradient = pull @ seen.mT
                if seen is not x:
                    pull = layer.weights.mT @ pull
                    pull *= seen > 0
                    pull[:, -1] = 0
                layer.descend(gradient, step, pace)
                if step % 4 == 0:
                    layer.average += min(max(100 / steps, 20 / step), 1) * (layer.weights - layer.average)
            if step * checks // steps > (step - 1) * checks // steps:
                yield

    def arrays(self) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """The running average of the weights, (members, inputs, outputs), and of the biases."""
        averages = [*(layer.average[:, :-1].mT for layer in self.layers[:-1]), self.layers[-1].average.mT]
        return [part[:, :-1].copy() for part in averages], [part[:, -1:].copy() for part in averages]


def with_constant(x: np.ndarray) -> np.ndarray:
    """Rows with a last column of ones, in single precision."""
    return np.concatenate([x, np.ones((*x.shape[:-1], 1), np.float32)], axis=-1, dtype=np.float32)


def pull_towards(y: np.ndarray, outputs: np.ndarray, squared: bool) -> np.ndarray:
    """The gradient of cross-entropy for several outputs; for one, of squared or nearly absolute error."""
    if outputs.shape[1] == 1:
        errors = outputs - y[:, None].astype(np.float32)
        return errors.clip(-100, 100) if squared else (10 * errors).clip(-1, 1)
    odds = np.exp((outputs - outputs.max(1, keepdims=True)).clip(-20))
    odds /= odds.sum(1, keepdims=True)
    odds[np.arange(len(odds))[:, None], y, np.arange(odds.shape[2])] -= 1
    return odds
