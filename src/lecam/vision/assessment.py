"""What can be said of a network's risk on the target without labels."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from lecam.data.sampling import Sample
from lecam.data.schema import Schema
from lecam.diagnosis.critics import JITTER, Mismatch, Side, mismatch
from lecam.kernels import Chain
from lecam.risk.losses import Loss
from lecam.risk.outlook import Outlook, Simulated, foresee
from lecam.shift.checks import Refusal
from lecam.shift.label_shift import calibrated_em
from lecam.vision.classifier import Classifier
from lecam.vision.kernels.base import with_channels
from lecam.vision.kernels.optics import resized
from lecam.vision.models import Reading, fit_sharpness
from lecam.vision.problem import ImageProblem
from lecam.vision.simulator import degraded
from lecam.vision.statistics import statistics

SIMULATED = 2000
MOST_CHECKED = 3000


@dataclass(frozen=True)
class Examiner:
    """Scores a network on simulations of the held-out source images, and on the target's `rows`.

    `weights` are those of the classes, which bring the held-out images to the target's shares.
    """

    problem: ImageProblem
    network: Classifier
    loss: Loss
    rows: np.ndarray
    on_target: tuple[np.ndarray, np.ndarray]
    on_simulated: tuple[np.ndarray, np.ndarray]
    reading: Reading
    weights: np.ndarray
    alpha: float
    seed: int

    @classmethod
    def of(
        cls,
        problem: ImageProblem,
        network: Classifier,
        kernel: Chain,
        loss: Loss,
        rows: np.ndarray,
        alpha: float,
        seed: int,
    ) -> "Examiner":
        """Look at both sides, calibrate the network, and move it to other class shares if they clearly differ."""
        rows, y = rows[:MOST_CHECKED], problem.y[_repeated(problem)]
        on_target = network.look(problem.target.batches(rows), "target")
        on_simulated = network.look(_simulated(problem, kernel, _repeated(problem), seed), "target")
        once = len(problem.held)
        sharpness = fit_sharpness(on_simulated[0][:once], y[:once])
        reading = Reading(sharpness, 0 * problem.shares, problem.shares, problem.target.size)
        shares = _other_shares(
            reading.probabilities(on_simulated[0][:once]), y[:once], reading.probabilities(on_target[0]), alpha
        )
        if shares is not None:
            reading = replace(reading, offsets=np.log(shares / problem.shares), shares=shares)
        weights = reading.shares / np.bincount(y)
        return cls(problem, network, loss, rows, on_target, on_simulated, reading, weights, alpha, seed)

    def outlook(self, unexplained: float, kernel: Chain | None = None) -> Outlook:
        """The network's risk if the camera is the one it was trained for, or else this rival `kernel`."""
        logits = self.on_simulated[0] if kernel is None else self._simulated_logits(self.network, kernel)
        return self._foreseen(self.reading, logits, self.on_target[0], unexplained)

    def outlook_of(self, model: Classifier, reading: Reading, kernel: Chain, unexplained: float) -> Outlook:
        """Another model's risk."""
        on_target = model.logits(self.problem.target.batches(self.rows), "target")
        return self._foreseen(reading, self._simulated_logits(model, kernel), on_target, unexplained)

    def mismatch(self, kernel: Chain) -> Mismatch:
        """The better of two critics: one sees how the images were taken, the other what the network sees in them."""
        problem, generator = self.problem, torch.Generator().manual_seed(self.seed + 1)  # not the kernel's draws
        spread = float(problem.target.few(self.rows).std()) + 1e-3
        channels = min(next(_simulated(problem, kernel, problem.held[:1], 0)).shape[1], problem.target.channels)

        def taken(batches: Iterator[Tensor]) -> np.ndarray:
            alike = (with_channels(resized(x, problem.target.size), channels) for x in batches)
            jittered = (x + JITTER * spread * torch.randn(x.shape, generator=generator) for x in alike)
            return torch.cat([statistics(x, spread) for x in jittered]).double().numpy()

        views = [
            (taken(_simulated(problem, kernel, problem.held, self.seed)), taken(problem.target.batches(self.rows))),
            (np.hstack(self.on_simulated)[: len(problem.held)], np.hstack(self.on_target)),
        ]
        weights, found = self.weights[problem.y[problem.held]], []
        for simulated, target in views:
            drawn, real = Side.of(Sample(simulated), weights, self.seed), Side.of(Sample(target), None, self.seed)
            found.append(mismatch(Schema.numbers(target.shape[1]), drawn, real, self.alpha / 2, self.seed))
        return max(found, key=lambda each: each.estimate)

    def _simulated_logits(self, model: Classifier, kernel: Chain) -> np.ndarray:
        return model.logits(_simulated(self.problem, kernel, _repeated(self.problem), self.seed), "target")

    def _foreseen(self, reading: Reading, simulated: np.ndarray, target: np.ndarray, unexplained: float) -> Outlook:
        y = self.problem.y[rows := _repeated(self.problem)]
        drawn = Simulated(reading.probabilities(simulated), y, self.weights[y], rows)
        return foresee(self.loss, reading.shares, drawn, Sample(reading.probabilities(target)), self.alpha, unexplained)


def _repeated(problem: ImageProblem) -> np.ndarray:
    """The held-out images, several times over if they are few."""
    return np.tile(problem.held, np.clip(SIMULATED // len(problem.held), 1, 4))


def _simulated(problem: ImageProblem, kernel: Chain, rows: np.ndarray, seed: int) -> Iterator[Tensor]:
    generator = torch.Generator().manual_seed(seed)
    return (degraded(kernel, x, generator) for x in problem.source.batches(rows))


def _other_shares(simulated: np.ndarray, y: np.ndarray, target: np.ndarray, alpha: float) -> np.ndarray | None:
    """The target's class shares, if some class's clearly differs from the source's."""
    try:
        found = calibrated_em(simulated, y, target, alpha=alpha / (5 * simulated.shape[1]))
    except Refusal:
        return None
    if ((found.lower <= found.source_shares) & (found.source_shares <= found.upper)).all():
        return None
    return (found.shares * len(target) + 1) / (len(target) + len(found.shares))
