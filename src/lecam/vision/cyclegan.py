"""CycleGAN (Zhu and others), for comparison: translate between the two sides."""

from typing import Any

import numpy as np
import torch
from torch import Generator, Tensor, nn
from torch.nn import functional

from lecam.kernels import Kernel
from lecam.kernels.base import seeded
from lecam.vision.classifier import Classifier
from lecam.vision.expressive import convolutions
from lecam.vision.kernels.base import with_channels
from lecam.vision.lessons import drawn
from lecam.vision.problem import ImageProblem

BATCH, CYCLE = 8, 10.0
COST = 28
"""The time of a step, in images through the small network."""


class Translator(Kernel):
    """One of the two generators: it adds a network's change to the image."""

    kind = "translator"
    expressive = True

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.channels, self.network = channels, convolutions(channels, channels, (1, 2, 1))

    def forward(self, x: Tensor, generator: Generator | None = None) -> Tensor:
        x = with_channels(x, self.channels)
        return x + 0.25 * self.network(4 * x - 2)


def fit_translators(
    problem: ImageProblem, network: Classifier, steps: int, weight: float, seed: int
) -> tuple[Translator, Translator]:
    """Train the generators to the target and back, on images as `network` takes them. `weight` is the cycle's."""
    with seeded(seed), torch.enable_grad():
        generator, channels = Generator().manual_seed(seed), network.channels
        translators = nn.ModuleList([Translator(channels), Translator(channels)])
        critics = nn.ModuleList([_critic(channels), _critic(channels)])
        optimisers = [torch.optim.Adam(part.parameters(), betas=(0.5, 0.99)) for part in (translators, critics)]
        sides = (problem.source, problem.train), (problem.target, np.arange(len(problem.target)))
        for step in range(steps):
            real = [network.prepared(drawn(images, rows, BATCH, generator)) for images, rows in sides]
            fake = [translators[1](real[1]), translators[0](real[0])]  # of each side, made from the other
            fooling = sum((critics[k](fake[k] - 0.5) - 1).square().mean() for k in (0, 1))
            cycle = sum(functional.l1_loss(translators[k](fake[k]), real[1 - k]) for k in (0, 1))
            rate = 1e-3 * min(2 * (1 - step / steps), 1)
            _descend(optimisers[0], fooling + weight * cycle, rate)
            both = [critics[k](torch.cat([real[k], fake[k].detach()]) - 0.5).chunk(2) for k in (0, 1)]
            _descend(
                optimisers[1], sum((true - 1).square().mean() + false.square().mean() for true, false in both), rate
            )
    return tuple(translators.requires_grad_(False))  # type: ignore[return-value]


def _critic(channels: int) -> nn.Sequential:
    """It judges patches, by least squares."""
    first, second = nn.Conv2d(channels, 32, 4, 2, 1), nn.Conv2d(32, 64, 4, 2, 1)
    return nn.Sequential(first, nn.LeakyReLU(0.2), second, nn.LeakyReLU(0.2), nn.Conv2d(64, 1, 3, 1, 1))


def _descend(optimiser: torch.optim.Optimizer, loss: Any, rate: float) -> None:
    optimiser.param_groups[0]["lr"] = rate
    optimiser.zero_grad()
    loss.backward(inputs=optimiser.param_groups[0]["params"])
    optimiser.step()
