"""What a network is taught on each batch."""

import numpy as np
import torch
from torch import Generator, Tensor, nn
from torch.nn import functional

from lecam.divergences import multiscale_mmd_squared
from lecam.kernels import Chain
from lecam.vision.classifier import Classifier
from lecam.vision.images import Images
from lecam.vision.simulator import degraded

CLEAN_SHARE = 2 / 3
SMOOTHING = 0.1


class Lesson(nn.Module):
    """Learn the labels, from batches that are part clean and part freshly simulated."""

    rate = 0.0
    """The step size for the lesson's own parameters."""

    def __init__(self, kernel: Chain) -> None:
        super().__init__()
        self.kernel = kernel

    def forward(self, classifier: Classifier, x: Tensor, y: Tensor, generator: Generator, done: float) -> Tensor:
        """The loss, when the share `done` of the training is over."""
        clean, rest = split(x)
        return label_loss(classifier(clean, degraded(self.kernel, rest, generator))[0], y)


class Joint(Lesson):
    """Also bring the features of simulated and target images together, by moving both the network and the kernel.

    The labels' loss never reaches the kernel, which would otherwise learn to make the task easy.
    """

    rate = 3e-4

    def __init__(self, kernel: Chain, target: Images, rows: np.ndarray) -> None:
        super().__init__(kernel.requires_grad_(True))
        self.target, self.rows = target, rows

    def forward(self, classifier: Classifier, x: Tensor, y: Tensor, generator: Generator, done: float) -> Tensor:
        clean, rest = split(x)
        simulated = self.kernel(rest, generator)
        cut_off = simulated.detach().requires_grad_()
        logits, features = classifier(clean, cut_off, drawn(self.target, self.rows, len(rest), generator))
        gap = multiscale_mmd_squared(features[len(clean) : len(x)], features[len(x) :], unbiased=True)
        pull = (simulated * torch.autograd.grad(gap, cut_off, retain_graph=True)[0]).sum()
        return label_loss(logits[: len(x)], y) + done * gap + pull - pull.detach()


def split(x: Tensor) -> tuple[Tensor, ...]:
    """The part of a batch that stays clean, and the rest."""
    return x.tensor_split([round(len(x) * CLEAN_SHARE)])


def label_loss(logits: Tensor, y: Tensor) -> Tensor:
    """Cross-entropy, with smoothed labels."""
    return functional.cross_entropy(logits, y, label_smoothing=SMOOTHING)


def drawn(images: Images, rows: np.ndarray, count: int, generator: Generator) -> Tensor:
    """Some of these images, at random, on the generator's device."""
    picks = torch.randint(len(rows), (count,), generator=generator, device=generator.device)
    return images.tensor(rows[picks.cpu().numpy()]).to(generator.device)
