"""From the user's choice of kernel to a camera, fitted on unpaired images at the target's resolution."""

import copy
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor, nn

from lecam.data.findings import listing
from lecam.errors import InputError
from lecam.kernels import Chain, Kernel
from lecam.kernels.saving import from_description, read_kernel
from lecam.vision import framing, kernels
from lecam.vision.expressive import EXPRESSIVE
from lecam.vision.images import Images
from lecam.vision.kernels.base import luma, with_channels
from lecam.vision.kernels.jpeg import last_quality
from lecam.vision.kernels.optics import resized
from lecam.vision.moments import Moments
from lecam.vision.pixels import white
from lecam.vision.recipe import PARTS, Recipe
from lecam.vision.search import search, toned
from lecam.vision.simulator import ImageSimulator

PATCH = 64
MOST_PATCHES, MOST_PIXELS = 2500, 2**22
FEWEST_IMAGES = 20
_ALIASES = {"motion": "motion_blur", "color": "colour", "downsample": "resize", "shot": "shot_noise"}


@dataclass(frozen=True)
class Camera:
    """A kernel, and others that fit about as well."""

    kernel: Chain
    rivals: list[Chain] = field(default_factory=list)


def parse_kernel(kernel: Any) -> set[str] | Chain:
    """Read a choice: "auto", parts joined by "+", an expressive simulator's name, a description or a kernel."""
    if isinstance(kernel, ImageSimulator):
        kernel = kernel.kernel
    if isinstance(kernel, nn.Module):
        return Chain(copy.deepcopy(kernel).float().cpu()).requires_grad_(False).eval()
    if isinstance(kernel, Mapping):
        return from_description(kernel, kernels.KINDS).requires_grad_(False)
    if isinstance(kernel, os.PathLike) or str(kernel).lower().endswith(".json"):
        return read_kernel(os.fspath(kernel), kernels.KINDS).requires_grad_(False)
    names = {_ALIASES.get(name, name) for name in re.split(r"\s*[+,]\s*", str(kernel).lower().replace("-", "_"))}
    if len(names) == 1 and names <= {"auto", "none", *EXPRESSIVE}:
        return set(PARTS) if "auto" in names else names - {"none"}
    if unknown := names - PARTS.keys():
        raise InputError(
            f"There is no image kernel {listing(sorted(unknown))}. Give auto, none, {', '.join(EXPRESSIVE)}, a .json "
            f"file, or any of {', '.join(PARTS)}, joined by +."
        )
    return names


def fit_camera(source: Images, classes: np.ndarray | None, target: Images, kernel: Any, seed: int) -> Camera:
    """Fit the named parts, or take a kernel as it is. `classes` are the source's, as codes."""
    if isinstance(parts := parse_kernel(kernel), Chain):
        return Camera(parts)
    rows, others = (side.shuffled(seed)[:MOST_PATCHES] for side in (source, target))
    if parts and min(len(rows), len(others)) < FEWEST_IMAGES:
        raise InputError(
            f"Fitting a camera takes at least {FEWEST_IMAGES} different images a side, not {len(rows)} and "
            f"{len(others)}."
        )
    classes = None if classes is None else classes[rows]
    is_grey = source.channels == 1 or all(x.diff(dim=1).eq(0).all() for x in target.batches(others[:200]))
    frame: list[Kernel] = [kernels.Grey()] * (is_grey and source.channels == 3)
    if "zoom" in parts and (zoom := framing.fit_zoom(_thumbnails(source, rows), classes, _thumbnails(target, others))):
        frame.append(zoom)

    def framed(scale: float) -> list[Kernel]:
        size = [side * max(round(scale), 1) for side in target.size]
        method = "area" if size[0] <= source.size[0] else "bilinear"
        return frame + [kernels.Resize(size, method)] * (size != list(source.size))

    if not parts:
        return Camera(Chain(*framed(1)))
    has_finer = "resize" in parts and min(np.divide(source.size, target.size)) >= 2
    sources = {k: _patches(source, rows, Chain(*framed(k)), target.size, k, seed) for k in (1, 2)[: 1 + has_finer]}
    wanted = with_channels(_patches(target, others, Chain(), target.size, 1, seed + 1), sources[1].shape[1])
    if name := next(iter(parts & EXPRESSIVE.keys()), None):
        return Camera(Chain(*framed(1), EXPRESSIVE[name].fit(sources[1], wanted, seed=seed)))
    parts -= {"colour"} if is_grey else set()
    parts -= {"auto_exposure"} if max(target.size) > PATCH else set()  # a patch does not show its image's mean
    start = Recipe(float(sources[1].mean().clamp_min(1e-3)), _ending(wanted, target, parts))
    with threadpool_limits(1, "blas"):  # NumPy's idle threads would spin while torch's work
        moments = Moments(sources, None if classes is None else np.resize(classes, len(sources[1])), wanted, seed)
        recipes = search(moments, toned(moments, start, wanted) if "contrast" in parts else start, parts)
    best, *rivals = (Chain(*framed(r.scale), *([r.kernel(target.size)] if r.complexity else [])) for r in recipes)
    return Camera(best, rivals)


def _thumbnails(images: Images, rows: np.ndarray) -> Tensor:
    size = [min(side, framing.SIDE) for side in images.size]
    return torch.cat([resized(luma(x), size, "area") for x in images.batches(rows)])


def _patches(images: Images, rows: np.ndarray, frame: Chain, size: tuple[int, int], scale: int, seed: int) -> Tensor:
    """A patch of each framed image, or all of it if it is small, from a random place on the grid that JPEG uses."""
    height, width = (min(side, PATCH) for side in size)
    rng, patches = np.random.default_rng(seed), []
    for batch in images.batches(rows[: MOST_PIXELS // (height * width)]):
        for image in frame(batch, torch.Generator()):
            top, left = 16 * rng.integers([(size[0] - height) // 16 + 1, (size[1] - width) // 16 + 1])
            patches.append(
                image[:, scale * top : scale * (top + height), scale * left : scale * (left + width)].clone()
            )
    return torch.stack(patches)


def _ending(patches: Tensor, target: Images, parts: set[str]) -> dict[str, Kernel]:
    """The last steps, which the target's pixels show directly: limits, compression and rounding."""
    ending: dict[str, Kernel] = {}
    low, high = patches.min().item(), patches.max().item()
    piled = [(patches == end).float().mean() > 0.002 for end in (low, high)]
    limits = round(low, 6) if piled[0] else min(low, 0), round(high, 6) if piled[1] else max(high, 1)
    if "clip" in parts and limits != (0, 1) and any(piled):
        ending["clip"] = kernels.Clip(*limits)
    if "jpeg" in parts and (quality := last_quality(patches[:500])):
        ending["jpeg"] = kernels.Jpeg(quality)
    if low >= 0 and high <= 1:
        ending["range"] = kernels.Clip()
    levels = patches[:100].unique()
    if 1 < len(levels) <= 64 and low == 0 and levels.diff().std(correction=0) < 0.003:
        ending["quantise"] = kernels.Quantise(high / (len(levels) - 1))
    elif white(target.pixels.dtype) == 255 or (255 * levels - (255 * levels).round()).abs().max() < 0.01:
        ending["quantise"] = kernels.Quantise()
    return ending
