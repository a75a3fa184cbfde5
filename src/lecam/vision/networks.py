"""The networks: a small one that is quick on a CPU, and ResNets, new or with published weights."""

import os
import re
from functools import cache
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from lecam.errors import InputError, needs

WIDTHS = (32, 96, 192)
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class SmallNetwork(nn.Sequential):
    """Six convolutions in three stages, after a fixed one that whitens the patches of a `sample` of its inputs."""

    def __init__(self, sample: Tensor, classes: int) -> None:
        whitening = _whitening(sample, stride=1 if max(sample.shape[2:]) <= 48 else 2)
        super().__init__(whitening, nn.GELU())
        for before, width in zip((whitening.out_channels, *WIDTHS), WIDTHS, strict=False):
            self.extend(
                [_near_identity(before, width), nn.MaxPool2d(2, ceil_mode=True), _normalising(width), nn.GELU()]
            )
            self.extend([_near_identity(width, width), _normalising(width), nn.GELU()])
        self.extend([nn.AdaptiveMaxPool2d(1), nn.Flatten(), _head(WIDTHS[-1], classes)])


class Block(nn.Module):
    """A residual block of two convolutions or, as a bottleneck, three."""

    def __init__(self, inputs: int, width: int, stride: int, bottleneck: bool) -> None:
        super().__init__()
        shapes = (
            [(width, 1, 1), (width, 3, stride), (4 * width, 1, 1)]
            if bottleneck
            else [(width, 3, stride), (width, 3, 1)]
        )
        self.depth, self.outputs = len(shapes), shapes[-1][0]
        self.downsample = nn.Sequential()
        if stride > 1 or inputs != self.outputs:
            self.downsample.extend(
                [nn.Conv2d(inputs, self.outputs, 1, stride, bias=False), nn.BatchNorm2d(self.outputs)]
            )
        for k, (outputs, side, step) in enumerate(shapes, 1):
            self.add_module(f"conv{k}", nn.Conv2d(inputs, outputs, side, step, side // 2, bias=False))
            self.add_module(f"bn{k}", nn.BatchNorm2d(outputs))
            inputs = outputs

    def forward(self, x: Tensor) -> Tensor:
        change = x
        for k in range(1, self.depth + 1):
            change = getattr(self, f"bn{k}")(getattr(self, f"conv{k}")(change.relu() if k > 1 else change))
        return (self.downsample(x) + change).relu()


class ResNet(nn.Module):
    """A residual network (He and others) whose parts have the names in published weights. It takes colour images.

    With `small_stem`, which suits images of up to 64 pixels, it starts at full resolution.
    """

    def __init__(
        self,
        classes: int,
        blocks: tuple[int, ...] = (2, 2, 2, 2),
        *,
        bottleneck: bool = False,
        small_stem: bool = False,
    ) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, 64, 3, 1, 1, bias=False) if small_stem else nn.Conv2d(3, 64, 7, 2, 3, bias=False)
        self.bn1, self.pool = nn.BatchNorm2d(64), nn.Identity() if small_stem else nn.MaxPool2d(3, 2, 1)
        self.stages, inputs = len(blocks), 64
        for stage, count in enumerate(blocks):
            self.add_module(f"layer{stage + 1}", layer := nn.Sequential())
            for k in range(count):
                layer.append(block := Block(inputs, 64 * 2**stage, 2 if stage and not k else 1, bottleneck))
                inputs = block.outputs
        self.fc = _head(inputs, classes)

    def forward(self, x: Tensor) -> Tensor:
        x = (x - x.new_tensor(IMAGENET_MEAN)[:, None, None]) / x.new_tensor(IMAGENET_STD)[:, None, None]
        x = self.pool(self.bn1(self.conv1(x)).relu())
        for stage in range(self.stages):
            x = getattr(self, f"layer{stage + 1}")(x)
        return self.fc(x.mean((2, 3)))


def pretrained(name: str | os.PathLike[str], classes: int) -> ResNet:
    """A ResNet with a new last layer, from a .safetensors file or by its name, such as "timm/resnet18.a1_in1k"."""
    try:
        weights = load_file(name if str(name).endswith(".safetensors") else _downloaded(str(name)))
    except (OSError, SafetensorError) as error:
        raise InputError(f"The weights {name} cannot be read: {error}") from error
    blocks = tuple(
        sum(bool(re.fullmatch(rf"layer{k}\.\d+\.conv1\.weight", key)) for key in weights) for k in (1, 2, 3, 4)
    )
    network = ResNet(classes, blocks, bottleneck="layer1.0.conv3.weight" in weights)
    try:
        network.load_state_dict(weights | network.fc.state_dict(prefix="fc."))
    except RuntimeError as error:
        raise InputError(
            f"{name} is not a plain ResNet (18, 34, 50, 101 or 152). Build any other network yourself, and give the "
            "module as the learner."
        ) from error
    return network


@cache
def _downloaded(name: str) -> str:
    with needs("vision"):
        from huggingface_hub import hf_hub_download

    try:
        return hf_hub_download(name if "/" in name else f"timm/{name}", "model.safetensors")
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"The weights of {name} cannot be fetched ({cause}). A .safetensors file works too."
        ) from error


def _whitening(sample: Tensor, stride: int) -> nn.Conv2d:
    """Each principal direction of 2 × 2 patches, scaled to about unit variance, with both signs."""
    patches = functional.unfold(sample, 2, stride=2).transpose(0, 1).flatten(1)
    variances, directions = torch.linalg.eigh(patches.cov())
    weights = (directions / (variances + 0.01 * variances.mean() + 1e-12).sqrt()).T
    weights = torch.cat([weights, -weights])
    layer: Any = nn.Conv2d(sample.shape[1], len(weights), 2, stride).requires_grad_(False)
    layer.weight.copy_(weights.view(layer.weight.shape))
    layer.bias.copy_(-weights @ patches.mean(1))
    return layer


def _near_identity(inputs: int, outputs: int) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
    nn.init.dirac_(layer.weight.data[:inputs])
    return layer


def _normalising(width: int) -> nn.BatchNorm2d:
    layer = nn.BatchNorm2d(width)
    layer.weight.requires_grad_(False)
    return layer


def _head(inputs: int, classes: int) -> nn.Linear:
    layer = nn.Linear(inputs, classes)
    nn.init.zeros_(layer.weight)
    return layer
