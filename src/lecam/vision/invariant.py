"""The invariance methods, for comparison: make source and target features alike, with no model of the camera."""

import copy

import numpy as np
import torch
from torch import Generator, Tensor, nn
from torch.nn import functional

from lecam.divergences import multiscale_mmd_squared
from lecam.kernels import Chain
from lecam.vision.classifier import Classifier
from lecam.vision.images import Images
from lecam.vision.lessons import Lesson, drawn, label_loss

WEIGHTS = {"coral": 0.1, "mmd": 1.0, "dann": 0.1}
"""Each method's default weight on its penalty."""
TARGET_SHARE = 0.5
"""Target images in a step, for each source image."""


class Invariant(Lesson):
    """Deep CORAL, feature MMD or DANN. The penalty rises from zero as in DANN, and each side is normalised apart."""

    rate = 2e-3

    def __init__(self, method: str, weight: float, target: Images, features: int) -> None:
        super().__init__(Chain())
        self.method, self.weight, self.target = method, weight, target
        self.critic = nn.Sequential(nn.Linear(features, 256), nn.ReLU(), nn.Linear(256, 1))

    def forward(self, classifier: Classifier, x: Tensor, y: Tensor, generator: Generator, done: float) -> Tensor:
        logits, source = classifier(x)
        count = max(round(TARGET_SHARE * len(x)), 2)
        target = classifier(drawn(self.target, np.arange(len(self.target)), count, generator))[1]
        weight = self.weight * float(np.tanh(5 * done))
        if self.method == "dann":  # the critic descends its loss, and the network ascends it
            guesses = [self.critic((1 + weight) * side.detach() - weight * side) for side in (source, target)]
            return (
                label_loss(logits, y)
                + (functional.softplus(guesses[0]).mean() + functional.softplus(-guesses[1]).mean()) / 2
            )
        if self.method == "coral":
            return label_loss(logits, y) + weight * (source.T.cov() - target.T.cov()).square().mean()
        return label_loss(logits, y) + weight * multiscale_mmd_squared(source, target, unbiased=True)


@torch.no_grad()
def normalised_for(network: Classifier, images: Images, rows: np.ndarray, domain: str) -> Classifier:
    """A copy whose batch normalisation has these images' statistics."""
    network = copy.deepcopy(network).train()
    device = next(network.parameters()).device
    batches = (network.prepared(x.to(device), domain) for x in images.batches(rows[:2000]) if len(x) > 1)
    torch.optim.swa_utils.update_bn(batches, network)
    return network.eval()
