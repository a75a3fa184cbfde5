"""The trained networks, and calibrated probabilities from them."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from torch import Tensor

from lecam.errors import InputError
from lecam.vision.classifier import Classifier
from lecam.vision.images import Images
from lecam.vision.statistics import statistics

DOMAINS = ("target", "source", "mixed")
MOST_ROUTED = 1000


@dataclass(frozen=True)
class Reading:
    """How one domain's logits become probabilities: the class `shares` they reflect; and its images' size."""

    sharpness: float
    offsets: np.ndarray
    shares: np.ndarray
    size: tuple[int, int]

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        """Calibrated, and moved to the domain's class shares."""
        return softmax(self.sharpness * logits + self.offsets, axis=1)


@dataclass(frozen=True)
class Router:
    """A linear rule on an image's statistics that is positive for the target's camera."""

    spread: float
    weights: np.ndarray
    bias: float

    @classmethod
    def fit(cls, network: Classifier, source: Images, target: Images, seed: int) -> "Router":
        """Linear discriminant analysis, on some images of each side."""
        sides = [(side, side.shuffled(seed)[:MOST_ROUTED]) for side in (source, target)]
        spread = float(source.few(sides[0][1]).std()) + 1e-3
        a, b = (np.vstack([_statistics(network, x, spread) for x in side.batches(rows)]) for side, rows in sides)
        covariance = np.cov(a.T, ddof=0) + np.cov(b.T, ddof=0)
        weights = np.linalg.solve(covariance + np.diag(0.02 * covariance.diagonal() + 1e-9), b.mean(0) - a.mean(0))
        low, high = a.mean(0) @ weights, b.mean(0) @ weights
        wide_a, wide_b = ((side @ weights).std() + 1e-9 for side in (a, b))
        return cls(spread, weights, float(-low - (high - low) * wide_a / (wide_a + wide_b)))

    def is_target(self, network: Classifier, images: Images, rows: np.ndarray | None = None) -> np.ndarray:
        """Which images look like the target's."""
        return np.concatenate(
            [_statistics(network, x, self.spread) @ self.weights + self.bias > 0 for x in images.batches(rows)]
        )


@dataclass(frozen=True)
class Models:
    """lecam's network, the user's source model if there is one, and how to read each domain."""

    network: Classifier
    source_model: Classifier | None
    readings: dict[str, Reading]
    router: Router | None

    def size(self, domain: str) -> tuple[int, int]:
        """The size at which this domain's images are read."""
        if domain not in DOMAINS:
            raise InputError(f"domain must be one of {', '.join(DOMAINS)}, not {domain!r}.")
        return self.readings["source" if domain == "mixed" else domain].size

    def probabilities(self, images: Images, domain: str, rows: np.ndarray | None = None) -> np.ndarray:
        """Class probabilities. In a "mixed" set, each image goes the way of the camera that it seems to come from."""
        if domain != "mixed":
            model = self.source_model if self.source_model and domain == "source" else self.network
            return self.readings[domain].probabilities(model.logits(images.batches(rows), domain))
        routed = self.router.is_target(self.network, images) if self.router else np.zeros(len(images), dtype=bool)
        probabilities = np.empty((len(images), len(self.readings["source"].shares)))
        for is_target in np.unique(routed):
            rows = np.flatnonzero(routed == is_target)
            probabilities[rows] = self.probabilities(images, "target" if is_target else "source", rows)
        return probabilities

    def seem_from_the_other(self, images: Images, domain: str) -> bool:
        """Whether nearly all of a sample of these images look like the other camera's."""
        if not self.router or domain == "mixed" or len(images) < 8:
            return False
        rows = np.linspace(0, len(images) - 1, min(len(images), 50)).astype(int)
        return bool(np.mean(self.router.is_target(self.network, images, rows) != (domain == "target")) > 0.9)


def fit_sharpness(logits: np.ndarray, y: np.ndarray) -> float:
    """The factor on the logits under which held-out labels are likeliest, with a weak pull towards 1."""

    def surprise(log_factor: float) -> float:
        return log_factor**2 - log_softmax(np.exp(log_factor) * logits, axis=1)[np.arange(len(y)), y].sum()

    return float(np.exp(minimize_scalar(surprise, bounds=(-5, 3), method="bounded").x))


@torch.no_grad()
def _statistics(network: Classifier, x: Tensor, spread: float) -> np.ndarray:
    return statistics(network.prepared(x), spread).double().numpy()
