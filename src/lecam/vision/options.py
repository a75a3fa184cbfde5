"""The user's choices for a job on images, checked before any work starts."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

from torch import nn

from lecam.adaptation.options import Options
from lecam.errors import InputError
from lecam.vision.classifier import learner_kind
from lecam.vision.devices import device_named
from lecam.vision.fitting import parse_kernel
from lecam.vision.sizes import MAX_SIDE, MOST_SIDE


@dataclass(frozen=True)
class ImageOptions(Options):
    """See `lecam.transfer` for what each means."""

    source_model: Any = None
    epochs: float | None = None
    device: str = "auto"
    size: int | None = None
    max_side: int = MAX_SIDE
    mirror: bool | None = None
    joint: bool = False
    checkpoints: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        parse_kernel(self.kernel)
        learner_kind(self.learner)
        device_named(self.device)
        if self.assume == "population":
            raise InputError("For images, assume may be sensor or class-shares; another population is not modelled.")
        if self.fit_kernel:
            raise InputError("An image kernel object is taken as it is; joint=True fits one while the network trains.")
        if not isinstance(self.source_model, nn.Module | None):
            raise InputError(f"source_model must be a torch module, not a {type(self.source_model).__name__}.")
        if self.epochs is not None and not (isinstance(self.epochs, Real) and 0 < self.epochs <= 10_000):
            raise InputError(f"epochs must be above 0 and at most 10,000, not {self.epochs!r}.")
        if self.size is not None and not (isinstance(self.size, int) and 16 <= self.size <= MOST_SIDE):
            raise InputError(f"size must be a whole number from 16 to {MOST_SIDE}, not {self.size!r}.")
