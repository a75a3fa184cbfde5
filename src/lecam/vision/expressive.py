"""Simulators flexible enough to match any target, and so also to destroy the label. They are for research."""

from typing import Any, Self

import torch
from torch import Generator, Tensor, nn
from torch.nn import functional

from lecam.divergences import energy_distance
from lecam.kernels import Kernel
from lecam.kernels.base import normal, seeded
from lecam.vision.statistics import statistics

BATCH_PIXELS = 2**15


def convolutions(inputs: int, outputs: int, dilations: tuple[int, ...], width: int = 24) -> nn.Sequential:
    """A stack that keeps the size, and at first gives zeros."""
    layers: list[nn.Module] = []
    for k, dilation in enumerate(dilations):
        layers += [nn.Conv2d(width if k else inputs, width, 3, padding=dilation, dilation=dilation), nn.SiLU()]
    last = nn.Conv2d(width, outputs, 3, padding=1)
    for parameter in last.parameters():
        nn.init.zeros_(parameter)
    return nn.Sequential(*layers, last).to(memory_format=torch.channels_last)  # type: ignore[call-overload]


class _Learned(Kernel):
    expressive = True

    @classmethod
    def fit(cls, source: Tensor, target: Tensor, *, steps: int = 400, seed: int = 0) -> Self:
        """Train on unpaired images of one size, (n, channels, height, width), with Adam."""
        with seeded(seed), torch.enable_grad():
            kernel, generator = cls(target.shape[1]), Generator().manual_seed(seed)
            optimiser = torch.optim.Adam(kernel.parameters(), betas=(0.8, 0.99))
            batch = min(max(BATCH_PIXELS // target[0, 0].numel(), 16), 128)
            for step in range(steps):
                optimiser.param_groups[0]["lr"] = 4e-3 * min(1 - step / steps, (step + 1) / 10)
                optimiser.zero_grad()
                x, z = (side[torch.randint(len(side), (batch,))] for side in (source, target))
                kernel.loss(x, z, generator).backward()
                optimiser.step()
        return kernel.requires_grad_(False).eval()

    def loss(self, source: Tensor, target: Tensor, generator: Generator) -> Tensor:
        """What training lowers, on a batch of each side."""
        raise NotImplementedError

    def describe(self) -> dict[str, Any]:
        return {"kind": self.kind, "weights": sum(parameter.numel() for parameter in self.parameters())}


class ResidualNoise(_Learned):
    """Add a network's change to the image, and noise whose size the network sets pixel by pixel.

    It is trained so that the statistics of its images match the target's in energy distance.
    """

    kind = "residual"

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.network = convolutions(2 * channels, 2 * channels, (1, 2))

    def forward(self, x: Tensor, generator: Generator) -> Tensor:
        noise = normal(x.shape, x, generator)
        change, size = self.network(torch.cat([4 * x - 2, noise], 1)).chunk(2, 1)
        return (x + 0.25 * change + 0.1 * (size + 0.2) * noise).clamp(0, 1)

    def loss(self, source: Tensor, target: Tensor, generator: Generator) -> Tensor:
        simulated, wanted = (statistics(x, float(target.std()) + 1e-3) for x in (self(source, generator), target))
        scale = wanted.std(0) + simulated.detach().std(0) + 1e-3
        return energy_distance(simulated / scale, wanted / scale, unbiased=True)


class Diffusion(_Learned):
    """Drown the image in noise of `strength`, and let a denoiser that knows only the target bring it back.

    The stronger the noise, the closer the result is to the target, and the less it keeps of the image.
    """

    kind = "diffusion"

    def __init__(self, channels: int, strength: float = 0.25, steps: int = 6) -> None:
        super().__init__()
        self.strength, self.steps = strength, steps
        self.network = convolutions(channels + 1, channels, (1, 2, 1))

    def forward(self, x: Tensor, generator: Generator) -> Tensor:
        levels = self.strength * torch.linspace(1, 0, self.steps + 1, device=x.device)
        x = x + self.strength * normal(x.shape, x, generator)
        for level, lower in zip(levels, levels[1:], strict=False):
            x = x - (level - lower) * self._noise_in(x, level.expand(len(x), 1, 1, 1))
        return x.clamp(0, 1)

    def loss(self, source: Tensor, target: Tensor, generator: Generator) -> Tensor:
        level = self.strength * torch.rand(len(target), 1, 1, 1, generator=generator)
        noise = normal(target.shape, target, generator)
        return functional.mse_loss(self._noise_in(target + level * noise, level), noise)

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"strength": self.strength}

    def _noise_in(self, x: Tensor, level: Tensor) -> Tensor:
        return self.network(torch.cat([4 * x - 2, (4 * level / self.strength - 2).expand_as(x[:, :1])], 1))


EXPRESSIVE: dict[str, type[_Learned]] = {kind.kind: kind for kind in (ResidualNoise, Diffusion)}
