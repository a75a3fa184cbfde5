"""Keep the state of a training run on disk, so that running it again carries on."""

import hashlib
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import nn
from torch.optim import Optimizer

from lecam.errors import InputError

SECONDS = 30
"""The time between saves."""


class Checkpoint:
    """One file in `folder`, named after everything that decides the run, so that no other run can take it up."""

    def __init__(self, folder: Path, identity: Iterable[Any]) -> None:
        digest = hashlib.sha256()
        for part in identity:
            digest.update(part.tobytes() if isinstance(part, np.ndarray) else repr(part).encode())
        self.path = folder / f"lecam-checkpoint-{digest.hexdigest()[:16]}.safetensors"
        self.saved = time.monotonic()

    def restore(self, model: nn.Module, optimisers: list[Optimizer]) -> int:
        """Load the last save, if there is one, and give the number of steps that it had taken."""
        if not self.path.exists():
            return 0
        try:
            tensors = load_file(self.path)
            model.load_state_dict({name: tensors[f"model/{name}"] for name in model.state_dict()})
            for k, optimiser in enumerate(optimisers):
                state: dict[int, dict[str, Any]] = {}
                for key in (key for key in tensors if key.startswith(f"{k}/")):
                    _, number, name = key.split("/")
                    state.setdefault(int(number), {})[name] = tensors[key]
                optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
            return int(tensors["steps"])
        except (SafetensorError, KeyError, RuntimeError) as error:
            raise InputError(f"The checkpoint {self.path} is damaged; delete it to start afresh.") from error

    def save(self, model: nn.Module, optimisers: list[Optimizer], steps: int, now: bool) -> None:
        """Write the state whole, `now` or if it is time to."""
        if not now and time.monotonic() - self.saved < SECONDS:
            return
        tensors = {"steps": torch.tensor(steps)} | model.state_dict(prefix="model/")
        for k, optimiser in enumerate(optimisers):
            for number, state in optimiser.state_dict()["state"].items():
                tensors |= {f"{k}/{number}/{name}": value for name, value in state.items()}
        self.path.parent.mkdir(parents=True, exist_ok=True)
        draft = self.path.with_suffix(".draft")
        save_file({name: value.cpu().contiguous().clone() for name, value in tensors.items()}, draft)
        draft.replace(self.path)
        self.saved = time.monotonic()
