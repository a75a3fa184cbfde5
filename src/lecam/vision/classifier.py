"""A network, with what it takes to show it images from either camera."""

import copy
import os
from collections.abc import Iterable
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from lecam.errors import InputError
from lecam.vision import networks
from lecam.vision.devices import mixed_precision
from lecam.vision.kernels.base import with_channels
from lecam.vision.kernels.optics import resized

BATCH_PIXELS = 2**17


class Classifier(nn.Module):
    """Brings images to the `size` and `channels` that its `body` takes, which gives one logit for each class.

    Target images first pass through `restorer`. If `mirror`, an answer is the mean over the image and its mirror image.
    """

    def __init__(self, body: nn.Module, size: tuple[int, ...], channels: int) -> None:
        super().__init__()
        self.body, self.size, self.channels, self.mirror = body, size, channels, False
        self.restorer: nn.Module = nn.Identity()

    def prepared(self, x: Tensor, domain: str = "source") -> Tensor:
        """Images as the body takes them."""
        x = with_channels(resized(x, self.size), self.channels)
        return self.restorer(x) if domain == "target" and len(x) else x

    def forward(self, source: Tensor, *targets: Tensor) -> tuple[Tensor, Tensor]:
        """Logits, and the features that the last linear layer sees, for source and target images as one batch."""
        return self._run(torch.cat([self.prepared(source), *(self.prepared(x, "target") for x in targets)]))

    @torch.no_grad()
    def look(self, batches: Iterable[Tensor], domain: str) -> tuple[np.ndarray, np.ndarray]:
        """The logits and features of all these images."""
        self.eval()
        device, outputs = next(self.parameters(), torch.zeros(0)).device, []
        for batch in batches:
            for part in batch.to(device).split(max(BATCH_PIXELS // (self.size[0] * self.size[1]), 1)):
                logits, features = self._run(x := self.prepared(part, domain))
                outputs.append(((logits + self._run(x.flip(3))[0]) / 2 if self.mirror else logits, features))
        joined = [torch.cat(part).cpu().numpy() for part in zip(*outputs, strict=True)]
        return joined[0].astype(float), joined[1]

    def logits(self, batches: Iterable[Tensor], domain: str) -> np.ndarray:
        """The logits alone, which need little memory however many images there are."""
        return np.concatenate([self.look([batch], domain)[0] for batch in batches])

    def _run(self, x: Tensor) -> tuple[Tensor, Tensor]:
        is_ours = isinstance(self.body, networks.ResNet | networks.SmallNetwork)  # others may count on the usual layout
        x, seen = x.contiguous(memory_format=torch.channels_last if is_ours else torch.contiguous_format), []
        # In bfloat16 on a CPU, torch gives garbage gradients for a strided convolution of a map one pixel wide. Narrow
        # images or the user's module may lead to one. Outside training, that module also answers as it does for them.
        may_round = (is_ours and x.shape[3] > 16) or (self.training and x.is_cuda)
        precision = mixed_precision(x.device) if may_round else nullcontext()
        last = [nn.Identity(), *(part for part in self.body.modules() if isinstance(part, nn.Linear))][-1]
        with last.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0])), precision:
            logits = self.body(x)
        return logits.float(), (seen[-1] if seen else logits).reshape(len(x), -1).float()


def new_classifier(learner: Any, sample: Tensor, classes: int, side: int | None = None) -> Classifier:
    """An untrained network by name, or a copy of the user's module, for source images like `sample`.

    `side` is the longer side of its input, if the user chose that.
    """
    channels, own = sample.shape[1], max(sample.shape[2:])

    def size(default: int) -> tuple[int, ...]:
        return tuple(max(round(n * (side or default) / own), 4) for n in sample.shape[2:])

    if isinstance(learner, nn.Module):
        if not any(parameter.requires_grad for parameter in learner.parameters()):
            raise InputError("The network has no parameter that requires a gradient, so it cannot be trained.")
        return wrapped(learner, sample, classes, size(own))
    if learner in ("auto", "small"):
        inputs = size(min(max(own, 16), 64))
        classifier = Classifier(networks.SmallNetwork(resized(sample, inputs), classes), inputs, channels)
    elif learner == "resnet18":
        inputs = size(min(max(own, 16), 224))
        classifier = Classifier(networks.ResNet(classes, small_stem=max(inputs) <= 64), inputs, 3)
    else:
        classifier = Classifier(networks.pretrained(learner, classes), size(min(max(2 * own, 64), 224)), 3)
    return classifier.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def learner_kind(learner: Any) -> str:
    """Whether a learner is a "new" network of lecam's, a "pretrained" one, or the user's "own" module."""
    if isinstance(learner, nn.Module):
        return "own"
    if isinstance(learner, str | os.PathLike) and (learner in ("auto", "small", "resnet18") or "." in str(learner)):
        return "pretrained" if "." in str(learner) else "new"
    raise InputError(
        "For images the learner must be small, resnet18, a pretrained ResNet such as timm/resnet18.a1_in1k, a "
        f".safetensors file or a torch module, not {learner!r}."
    )


def wrapped(module: nn.Module, sample: Tensor, classes: int, size: tuple[int, ...]) -> Classifier:
    """A copy of the user's module, once it has been shown to fit the images and classes."""
    classifier = Classifier(copy.deepcopy(module).float().cpu(), size, sample.shape[1])
    wanted = f"The network must turn images of shape {(classifier.channels, *size)} into {classes} logits"
    try:
        shape = classifier.look([sample[:2]], "source")[0].shape[1:]
    except Exception as error:
        raise InputError(f"{wanted}, but it failed: {error}") from error
    if shape != (classes,):
        raise InputError(f"{wanted}, not into shape {shape}.")
    return classifier
