"""Train an encoder on the task loss plus a penalty on the MMD between encoded source and target."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, mse_loss

from lecam.divergences import mmd_squared

BATCH = 256
LEARNING_RATE = 0.03
HEAD_DECAY = 1e-3  # stops the head from amplifying what the encoder has all but removed


@dataclass(frozen=True)
class Network:
    """Affine layers, each a (weight, bias) pair, with a rectifier between them."""

    layers: list[tuple[Tensor, Tensor]]

    @classmethod
    def random(cls, sizes: list[int], generator: torch.Generator) -> "Network":
        """Start a network with the given layer sizes, inputs first."""
        shapes = zip(sizes, sizes[1:], strict=False)
        return cls([(torch.randn(m, n, generator=generator) / m**0.5, torch.zeros(n)) for m, n in shapes])

    def __call__(self, x: Tensor) -> Tensor:
        for depth, (weight, bias) in enumerate(self.layers):
            x = (x.relu() if depth else x) @ weight + bias
        return x

    def apply(self, X: np.ndarray) -> np.ndarray:
        """Run the network on an array."""
        with torch.no_grad():
            return self(_tensor(X)).double().numpy()


def train_encoder(
    source: np.ndarray,
    y: np.ndarray,
    target: np.ndarray,
    *,
    sizes: list[int],
    penalty: float,
    steps: int,
    seed: int,
) -> tuple[Network, Network]:
    """Give the encoder and its linear head. Integer `y` is class codes; float `y` is a standardised outcome.

    `sizes` are the encoder's layers after the input. The MMD is taken on codes standardised by the
    source, so that shrinking the codes cannot lower it.
    """
    generator = torch.Generator().manual_seed(seed)
    classify = y.dtype.kind == "i"
    x, z = _tensor(source), _tensor(target)
    outcome = torch.as_tensor(y) if classify else _tensor(y[:, None])
    task_loss = cross_entropy if classify else mse_loss
    encoder = Network.random([x.shape[1], *sizes], generator)
    head = Network.random([sizes[-1], int(y.max()) + 1 if classify else 1], generator)
    parameters = [part.requires_grad_() for layer in encoder.layers + head.layers for part in layer]
    optimiser = torch.optim.Adam(parameters, lr=LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for _ in range(steps):
        rows, others = (torch.randint(len(side), (BATCH,), generator=generator) for side in (x, z))
        codes = encoder(x[rows])
        centre, spread = _moments(codes)
        codes, target_codes = (codes - centre) / spread, (encoder(z[others]) - centre) / spread
        mismatch = mmd_squared(codes, target_codes, bandwidth=sizes[-1] ** 0.5)
        decay = HEAD_DECAY * head.layers[0][0].square().sum()
        optimiser.zero_grad()
        (task_loss(head(codes), outcome[rows]) + penalty * mismatch + decay).backward()
        optimiser.step()
        schedule.step()
    with torch.no_grad():
        centre, spread = _moments(encoder(x))
        weight, bias = encoder.layers[-1]
        encoder.layers[-1] = (weight / spread, (bias - centre) / spread)
    return encoder, head


def _moments(codes: Tensor) -> tuple[Tensor, Tensor]:
    return codes.mean(dim=0), (codes.var(dim=0) + 1e-8).sqrt()


def _tensor(X: np.ndarray) -> Tensor:
    return torch.as_tensor(X, dtype=torch.float32)
