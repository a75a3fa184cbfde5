"""Divergences read from a small network that learns to tell two samples apart."""

import math
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn.functional import linear, logsigmoid, silu

from lecam.divergences.samples import (
    Rows,
    Samples,
    Scalar,
    Seed,
    check_count,
    check_samples,
    generator_from,
    halves,
)
from lecam.errors import InputError

MEASURES = ("jensen-shannon", "total-variation")
WIDTH, BATCH = 64, 256


class NeuralCritic:
    """A divergence with memory, for training loops: each call trains the critic a little, then reads it.

    It reads a lower bound on the Jensen-Shannon divergence (nats) or the total variation, but on the rows
    that it trained on. For a held-out figure, use `critic_divergence`.
    """

    def __init__(self, measure: str = "jensen-shannon", *, steps: int = 3, seed: Seed = 0) -> None:
        if measure not in MEASURES:
            raise InputError(f"measure must be one of {', '.join(MEASURES)}, not {measure!r}.")
        check_count(steps, "steps")
        self.measure, self.steps, self.generator = measure, steps, generator_from(seed)
        self.layers: list[tuple[Tensor, Tensor]] = []

    def __call__(self, x: Rows, y: Rows, *, x_weights: Rows = None, y_weights: Rows = None) -> Scalar:
        samples = check_samples(x, y, x_weights, y_weights)
        self._train(samples)
        return samples.result(self._read(samples))

    def _start(self, samples: Samples) -> None:
        spread = samples.probe(1024).std(0)
        self.centre, self.spread = samples.centre, spread.where(spread > 0, 1)
        for inputs, outputs in pairwise([samples.x.shape[1], WIDTH, WIDTH, 1]):
            weight = torch.randn(outputs, inputs, generator=self.generator) / math.sqrt(inputs)
            bias = torch.randn(outputs, generator=self.generator) / 2
            self.layers.append((weight.to(spread.device).requires_grad_(), bias.to(spread.device).requires_grad_()))
        self.optimiser = torch.optim.Adam([p for layer in self.layers for p in layer], 5e-3, betas=(0.5, 0.99))

    def _log_odds(self, rows: Tensor, centre: Tensor, learning: bool = False) -> Tensor:
        """The log odds that each row is from x."""
        hidden = ((rows + (centre - self.centre)) / self.spread).float()
        for depth, layer in enumerate(self.layers):
            weight, bias = layer if learning else (part.detach().clone() for part in layer)
            hidden = linear(silu(hidden) if depth else hidden, weight, bias)
        return hidden.squeeze(1)

    @torch.enable_grad()
    def _train(self, samples: Samples) -> None:
        if not self.layers:
            self._start(samples)
        if samples.x.shape[1] != len(self.centre):
            raise InputError(f"This critic has learnt {len(self.centre)} columns, not {samples.x.shape[1]}.")
        sides = [(samples.x, samples.x_weights), (samples.y, samples.y_weights)]
        for _ in range(self.steps):
            batch = torch.cat([rows.detach()[self._draw(weights)] for rows, weights in sides])
            from_x, from_y = self._log_odds(batch, samples.centre, learning=True).chunk(2)
            self.optimiser.zero_grad()
            (-logsigmoid(from_x).mean() - logsigmoid(-from_y).mean()).backward()
            self.optimiser.step()

    def _draw(self, weights: Tensor) -> Tensor:
        return torch.multinomial(weights.detach().cpu(), BATCH, replacement=True, generator=self.generator)

    def _read(self, samples: Samples) -> Tensor:
        from_x, from_y = (self._log_odds(rows, samples.centre).double() for rows in (samples.x, samples.y))
        if self.measure == "total-variation":
            return samples.x_weights @ from_x.mul(4).sigmoid() - samples.y_weights @ from_y.mul(4).sigmoid()
        return math.log(2) + (samples.x_weights @ logsigmoid(from_x) + samples.y_weights @ logsigmoid(-from_y)) / 2


def critic_divergence(
    x: Rows,
    y: Rows,
    measure: str = "jensen-shannon",
    *,
    steps: int = 300,
    x_weights: Rows = None,
    y_weights: Rows = None,
    seed: Seed = 0,
) -> Scalar:
    """Train a critic on half the rows and read it on the rest: up to chance, a lower bound on `measure`.

    The gradient holds the critic fixed, and reaches only the rows that were read.
    """
    critic = NeuralCritic(measure, steps=steps, seed=seed)
    train, test = halves(check_samples(x, y, x_weights, y_weights), critic.generator)
    critic._train(train)
    return test.result(critic._read(test).clamp_min(0))
