"""The one training loop, for every network and lesson."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn
from torch.optim import AdamW, Optimizer

from lecam.errors import InputError
from lecam.kernels.base import seeded
from lecam.vision.augmenting import varied
from lecam.vision.checkpoints import Checkpoint
from lecam.vision.classifier import Classifier
from lecam.vision.images import Images
from lecam.vision.kernels import ImageKernel
from lecam.vision.lessons import Lesson
from lecam.vision.optimiser import Orthogonal


@dataclass(frozen=True)
class Course:
    """The `rows` of `images` to learn from, all images' class codes, and how long to train.

    `kind` is "new" for one of lecam's untrained networks, "pretrained", or "own" for the user's module.
    """

    images: Images
    y: np.ndarray
    rows: np.ndarray
    epochs: float
    kind: str = "new"
    device: torch.device = torch.device("cpu")
    seed: int = 0
    largest_batch: int = 128

    @property
    def batch(self) -> int:
        """Few images get small batches, and so enough steps."""
        return min(len(self.rows), self.largest_batch, max(32, int(self.epochs * len(self.rows)) // 2400 * 8))

    @property
    def steps(self) -> int:
        """How many batches the network sees."""
        return math.ceil(self.epochs * len(self.rows) / self.batch)


def default_epochs(images: int, kind: str) -> float:
    """More passes over fewer images, and a third as many for a network that is already trained."""
    return float(np.clip(round(22 * (20_000 / images) ** 0.4), 5, 40)) / (3 if kind == "pretrained" else 1)


@torch.enable_grad()
def train(
    classifier: Classifier,
    lesson: Lesson,
    course: Course,
    progress: Callable[[str], None] = lambda stage: None,
    checkpoint: Checkpoint | None = None,
) -> Classifier:
    """Train in place. Each step's randomness follows from its number, so a resumed run ends as an unbroken one does."""
    both = nn.ModuleList([classifier.train(), lesson]).to(course.device)
    optimisers, steps, batch = _optimisers(classifier, lesson, course), course.steps, course.batch
    first = checkpoint.restore(both, optimisers) if checkpoint else 0
    if first:
        progress(f"Resuming at step {first:,} of {steps:,}")
    per_epoch = len(course.rows) // batch
    for step in range(first, steps):
        epoch, place = divmod(step, per_epoch)
        if step == first or not place:
            order = np.random.default_rng([course.seed, epoch]).permutation(len(course.rows))
        if step == first or 10 * step // steps > 10 * (step - 1) // steps:
            progress(f"Training, {10 * step // steps * 10}% done")
        picks = order[place * batch :][:batch]
        x = course.images.tensor(course.rows[picks]).to(course.device)
        y = torch.as_tensor(course.y[course.rows[picks]], device=course.device)
        # An image is mirrored in every other epoch, which shows more variety than tossing a coin does.
        flipped = torch.as_tensor(((picks + epoch) % 2 == 0) & classifier.mirror, device=course.device)
        with seeded(int(np.random.default_rng([course.seed, 1, step]).integers(2**31))):
            generator = torch.Generator(course.device).manual_seed(int(torch.randint(2**31, ())))
            lesson(classifier, varied(x, flipped, generator), y, generator, step / steps).backward()
        _take_step(optimisers, lesson, min(1 - step / steps, (step + 1) / 10))
        if checkpoint:
            checkpoint.save(both, optimisers, step + 1, now=step + 1 == steps)
    if not all(parameter.isfinite().all() for parameter in both.parameters()):
        raise InputError("Training failed: the network's weights are no longer finite.")
    lesson.requires_grad_(False).cpu()
    return classifier.eval()


def _optimisers(classifier: Classifier, lesson: Lesson, course: Course) -> list[Optimizer]:
    free = [parameter for parameter in classifier.parameters() if parameter.requires_grad]
    filters = [parameter for parameter in free if parameter.ndim == 4 and course.kind == "new"]
    rest = [parameter for parameter in free if parameter.ndim != 4 or course.kind != "new"]
    groups = [
        {"params": rest, "lr": {"new": 4e-3, "own": 2e-3, "pretrained": 1e-3}[course.kind]},
        {"params": [p for p in lesson.parameters() if p.requires_grad], "lr": lesson.rate, "weight_decay": 0},
    ]
    optimisers: list[Optimizer] = [AdamW(groups, betas=(0.9, 0.99))]
    if filters:
        optimisers.append(Orthogonal(filters, 0.15 * (course.batch / 128) ** 0.5))
    for group in (group for optimiser in optimisers for group in optimiser.param_groups):
        group["peak"] = group["lr"]
    return optimisers


def _take_step(optimisers: list[Optimizer], lesson: Lesson, share: float) -> None:
    for optimiser in optimisers:
        for group in optimiser.param_groups:
            group["lr"] = share * group["peak"]
        optimiser.step()
        optimiser.zero_grad()
    for step in lesson.kernel:
        if isinstance(step, ImageKernel):
            step.keep_within_limits()
