"""Small networks that see a fresh draw of the kernel every time they see a row."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lecam.learners.lesson import FOLDS, Fitted, Lesson
from lecam.learners.models import Network, softened

WIDTH = 128
RATE = 0.1
DECAY = 0.02
CHECKS = 10


class Stack:
    """Several ReLU networks of one shape, trained side by side with AdamW as batched matrix products.

    Weights have unit scale and each layer divides by √inputs, so one learning rate suits any width.
    """

    def __init__(self, members: int, sizes: list[int], generator: torch.Generator) -> None:
        self.shapes = [(members, rows, out) for into, out in pairwise(sizes) for rows in (into, 1)]
        spreads = [math.sqrt(2), 0.3] * (len(sizes) - 2) + [0.0, 0.0]
        parts = [s * torch.randn(shape, generator=generator) for shape, s in zip(self.shapes, spreads, strict=True)]
        self.flat = torch.cat([part.flatten() for part in parts])
        self.mean, self.power = torch.zeros_like(self.flat), torch.zeros_like(self.flat)
        self.average = self.flat.clone()
        self.parts = [part.requires_grad_() for part in self._split(self.flat)]

    def __call__(self, x: Tensor) -> Tensor:
        """Outputs for inputs of shape (members, rows, inputs)."""
        for depth, (weight, bias) in enumerate(zip(self.parts[::2], self.parts[1::2], strict=True)):
            x = torch.baddbmm(bias, x.relu_() if depth else x, weight, alpha=weight.shape[1] ** -0.5)
        return x

    def train(self, loss: Callable[[], Tensor], steps: int, checks: int = 1) -> Iterator[None]:
        """Descend on `loss`, pausing `checks` times. Written out, since torch.optim takes a second to import."""
        for step in range(1, steps + 1):
            with torch.enable_grad():
                gradient = torch.cat([part.flatten() for part in torch.autograd.grad(loss(), self.parts)])
            gradient += 1e-12  # keeps the moments of idle units clear of denormal numbers, which are very slow
            rate = RATE * min(step / (0.05 * steps), 1.02 - step / steps, 1)
            self.mean.lerp_(gradient, max(0.1, 1 / step))
            self.power.lerp_(gradient.square_(), max(0.03, 1 / step))
            self.flat.mul_(1 - rate * DECAY).addcdiv_(self.mean, self.power.sqrt().add_(1e-8), value=-rate)
            if step % 4 == 0:
                self.average.lerp_(self.flat, min(max(100 / steps, 20 / step), 1))
            if step * checks // steps > (step - 1) * checks // steps:
                yield

    def arrays(self) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """The running average of the weights, with their scale folded in, and of the biases."""
        parts = [part.numpy().copy() for part in self._split(self.average)]
        return [weight / np.float32(math.sqrt(weight.shape[1])) for weight in parts[::2]], parts[1::2]

    def _split(self, flat: Tensor) -> list[Tensor]:
        parts = flat.split([math.prod(shape) for shape in self.shapes])
        return [part.view(shape).detach() for part, shape in zip(parts, self.shapes, strict=True)]


def training_loss(outputs: Tensor, y: Tensor, squared: bool) -> Tensor:
    """Cross-entropy for several outputs; for one, squared or nearly absolute error."""
    if outputs.shape[-1] > 1:
        return functional.cross_entropy(outputs.flatten(0, 1), y.flatten())
    return functional.smooth_l1_loss(outputs[..., 0], y, beta=100.0 if squared else 0.1) * (100 if squared else 1)


def fit_networks(lesson: Lesson, rng: np.random.Generator) -> Fitted:
    """Train one network for each fold, keeping the stage at which they did best on their held-out rows."""
    n, features = len(lesson.x), lesson.features
    centre, scale = (0.0, 1.0) if lesson.classes else (float(lesson.y.mean()), float(lesson.y.std()) or 1.0)
    y = torch.tensor(lesson.y) if lesson.classes else torch.tensor((lesson.y - centre) / scale).float()
    batch = int(np.clip(n // 64, min(128, n), 512))
    steps = int(np.clip(40 * n / batch, np.clip(2 * n, 150, 800), 5000))
    batches = _batches(lesson, batch, rng)
    sizes = [features(lesson.x[:1]).shape[1], WIDTH, WIDTH, lesson.classes or 1]
    stack = Stack(FOLDS, sizes, torch.Generator().manual_seed(int(rng.integers(2**62))))

    def loss() -> Tensor:
        x, rows = next(batches)
        return training_loss(stack(x), y[rows], lesson.squared)

    rows = rng.permutation(n)[:4000]
    held_out = lesson.draw(rows, rng)
    stages = []
    for _ in stack.train(loss, steps, CHECKS):
        weights, biases = stack.arrays()
        weights[-1], biases[-1] = weights[-1].astype(float) * scale, biases[-1].astype(float) * scale + centre
        network = Network(features, weights, biases)
        fitted = Fitted("network", network, [network.member(k) for k in range(FOLDS)])
        stages.append((lesson.error(fitted.held_out(held_out, lesson.fold[rows]), rows), fitted))
        least, best = min(stages, key=lambda stage: stage[0])
        if len(stages) > 2 and min(error for error, _ in stages[-2:]) > 1.02 * least:
            break
    # The kept model works in double precision, so that a row's answer does not depend on its batch.
    assert isinstance(kept := best.model, Network)
    return replace(best, model=replace(kept, weights=[weight.astype(float) for weight in kept.weights]))


def _batches(lesson: Lesson, size: int, rng: np.random.Generator) -> Iterator[tuple[Tensor, Tensor]]:
    """Endless (folds, size, inputs) batches and their row numbers; no fold's batch holds a row of that fold."""
    n = len(lesson.x)
    chance = None if lesson.weights is None else lesson.weights / lesson.weights.sum()
    while True:
        rows = np.resize(rng.permutation(n), int(np.clip(n, 16 * size, 100_000)))
        if chance is not None:
            rows = rng.choice(n, len(rows), p=chance)
        x = torch.from_numpy(softened(lesson.features(lesson.draw(rows, rng))))
        allowed = [np.flatnonzero(lesson.fold[rows] != k) for k in range(FOLDS)]
        length = max(len(rows) * (FOLDS - 1) // FOLDS // size, 1) * size
        picks = torch.tensor(np.stack([np.resize(rng.permutation(own), length) for own in allowed]))
        for chosen in picks.split(size, dim=1):
            yield x[chosen], torch.from_numpy(rows)[chosen]
