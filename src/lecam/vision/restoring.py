"""The linear filter that best undoes a camera, which a network applies to target images first.

Without it, noise swamps the features that the network uses on clean images, and costs several points there.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from lecam.kernels import Chain
from lecam.vision.kernels import Zoom
from lecam.vision.simulator import degraded

SIDE = 7
MOST_PIXELS, WINDOW = 2**18, 256
LEAST_NOISE = 0.04
"""Noise that the filter always allows for, in standard deviations of the pixels, which keeps its gain moderate."""


def fit_restorer(sample: Tensor, kernel: Chain, prepared: Callable[[Tensor], Tensor]) -> nn.Module:
    """Regress clean pixels on their simulated neighbourhoods: Wiener's filter, by least squares."""
    if not len(kernel):
        return nn.Identity()
    generator, reframing = torch.Generator().manual_seed(0), Chain(*(step for step in kernel if isinstance(step, Zoom)))
    sample = sample[: max(MOST_PIXELS // prepared(sample[:1])[0, 0].numel(), 8)]
    clean, seen = (_centre(prepared(degraded(steps, sample, generator))) for steps in (reframing, kernel))
    patches = functional.unfold(functional.pad(seen, (SIDE // 2,) * 4, "replicate"), SIDE).transpose(0, 1).flatten(1)
    joint = torch.cat([patches, clean.transpose(0, 1).flatten(1)])
    (inputs, outputs), covariance = joint.mean(1).split(k := len(patches)), joint.cov().double()
    ridge = (LEAST_NOISE**2 * seen.var() + 1e-12) * torch.eye(k)
    weights = torch.linalg.solve(covariance[:k, :k] + ridge, covariance[:k, k:]).T
    if not (weights @ covariance[:k, k:]).trace() > covariance[k:, k:].trace() / 2:
        return nn.Identity()  # the kernel moves things about, and a filter would only smear them
    layer = nn.Conv2d(len(outputs), len(outputs), SIDE, padding=SIDE // 2, padding_mode="replicate")
    layer.load_state_dict({"weight": weights.view(layer.weight.shape), "bias": outputs - weights.float() @ inputs})
    return layer.requires_grad_(False)


def _centre(x: Tensor) -> Tensor:
    top, left = (max(side - WINDOW, 0) // 2 for side in x.shape[2:])
    return x[:, :, top : top + WINDOW, left : left + WINDOW]
