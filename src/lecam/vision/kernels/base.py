"""What the image kernels share."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from lecam.errors import InputError
from lecam.kernels import Kernel

LUMA = (0.299, 0.587, 0.114)


class ImageKernel(Kernel):
    """A random map on float images, (n, channels, height, width), where 0 is black and 1 is white.

    A subclass passes its continuous settings to `__init__`, which makes each a parameter.
    """

    fixed: ClassVar[tuple[str, ...]] = ()
    """The attributes that are settings too, but have no gradient."""
    arrays: ClassVar[tuple[str, ...]] = ()

    limits: ClassVar[dict[str, tuple[float, float]]] = {}

    def __init__(self, **settings: Any) -> None:
        super().__init__()
        for name, value in settings.items():
            try:
                tensor = torch.as_tensor(value, dtype=torch.float32).detach().clone()
            except (TypeError, ValueError, RuntimeError) as error:
                raise InputError(f"In a {self.kind} kernel, {name} must be a number, not {value!r}.") from error
            low, high = self.limits.get(name, (-1e6, 1e6))
            self.check(((low <= tensor) & (tensor <= high)).all(), f"{name} must be from {low:g} to {high:g}")
            self.check(tensor.ndim == 0 or name in self.arrays, f"{name} must be one number")
            setattr(self, name, nn.Parameter(tensor))

    def describe(self) -> dict[str, Any]:
        settings = {name: value.detach().double().round(decimals=7).tolist() for name, value in self.named_parameters()}
        return {"kind": self.kind} | settings | {name: getattr(self, name) for name in self.fixed}

    def keep_within_limits(self) -> None:
        """Undo any part of a gradient step that went too far."""
        for name, limits in self.limits.items():
            getattr(self, name).data.clamp_(*limits)

    def check(self, holds: Any, rule: str) -> None:
        """Refuse settings that break a rule."""
        if not holds:
            raise InputError(f"In a {self.kind} kernel, {rule}.")


def luma(x: Tensor) -> Tensor:
    """The brightness of grey or colour images, as one channel."""
    return x if x.shape[1] == 1 else (LUMA[0] * x[:, :1]).add_(x[:, 1:2], alpha=LUMA[1]).add_(x[:, 2:], alpha=LUMA[2])


def with_channels(x: Tensor, channels: int) -> Tensor:
    """Grey images as colour, or the other way round."""
    return luma(x) if channels == 1 else x.expand(-1, channels, -1, -1)


def rounded(x: Tensor) -> Tensor:
    """Round, but let gradients pass as if nothing had happened."""
    return x + (x.round() - x).detach() if x.requires_grad else x.round()
