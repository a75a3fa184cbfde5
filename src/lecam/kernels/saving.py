"""Kernels as plain data, and back. No code is stored: a user's own class is named, and must be trusted."""

import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import nn

from lecam import kernels
from lecam.data.trust import Trusted, qualified_name
from lecam.errors import InputError

KINDS: dict[str, type[kernels.Kernel]] = {
    kind.kind: kind
    for kind in (getattr(kernels, name) for name in kernels.__all__)
    if isinstance(kind, type) and issubclass(kind, kernels.Kernel) and kind.kind != "custom"
}
_MODULE_FIELDS = vars(nn.Module()).keys()


def from_description(description: Any) -> kernels.Chain:
    """Build the kernel that `describe()` gave, or that a user wrote in that form."""
    if not isinstance(description, Mapping) or not isinstance(description.get("steps"), list):
        raise InputError('A kernel is described as {"steps": [{"kind": "noise", "std": {"x1": 0.8}}, ...]}.')
    return kernels.Chain(*map(_step, description["steps"]))


def read_kernel(path: str | Path) -> kernels.Chain:
    """Read a kernel from a JSON file: its description, or a `result.json` that holds one."""
    try:
        description = json.loads(Path(path).read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"The kernel file {path} cannot be read: {error}") from error
    return from_description(description.get("simulator", description) if isinstance(description, dict) else None)


def _step(step: Any) -> kernels.Kernel:
    if not isinstance(step, Mapping) or str(step.get("kind")) not in KINDS:
        raise InputError(f"Each step of a kernel needs a kind, one of {', '.join(KINDS)}; this is not one: {step!r}.")
    try:
        return KINDS[step["kind"]](**{name: value for name, value in step.items() if name != "kind"})
    except (TypeError, AttributeError, RuntimeError) as error:
        raise InputError(f"The settings of a {step['kind']} kernel are wrong: {error}") from error


def freeze(kernel: kernels.Chain) -> list[Any]:
    """Each step as its description or, for a user's own, as its class name and attributes."""
    return [step.describe() if type(step) in KINDS.values() else _freeze(step) for step in kernel]  # type: ignore[operator]


def thaw(steps: list[Any], trusted: Trusted) -> kernels.Chain:
    """Undo `freeze`."""
    return kernels.Chain(*(_step(step) if "kind" in step else _thaw(step, trusted) for step in steps))


def own_classes(kernel: kernels.Chain) -> set[str]:
    """The classes that someone loading this kernel has to trust."""
    return {name for part in kernel.modules() if not _is_known(name := qualified_name(type(part)))}


def _is_known(name: str) -> bool:
    return name.startswith(("lecam.kernels.", "torch.nn.modules."))


def _freeze(module: nn.Module) -> dict[str, Any]:
    plain = {name: value for name, value in vars(module).items() if name not in _MODULE_FIELDS}
    tensors = {name: plain.pop(name) for name in list(plain) if isinstance(plain[name], torch.Tensor)}
    tensors |= dict(module.named_buffers(recurse=False))
    return {
        "class": qualified_name(type(module)),
        "attributes": plain | {name: None for name, value in module._parameters.items() if value is None},
        "parameters": {name: p.detach().cpu().numpy() for name, p in module.named_parameters(recurse=False)},
        "buffers": {name: tensor.detach().cpu().numpy() for name, tensor in tensors.items()},
        "children": {name: _freeze(child) for name, child in module.named_children()},
    }


def _thaw(frozen: dict[str, Any], trusted: Trusted) -> nn.Module:
    home, _, name = frozen["class"].rpartition(".")
    kind = getattr(sys.modules.get(home), name, None) if _is_known(frozen["class"]) else trusted.find(frozen["class"])
    if not (isinstance(kind, type) and issubclass(kind, nn.Module)):
        raise InputError(f"The saved kernel names {frozen['class']}, which is not a kernel.")
    module = kind.__new__(kind)
    nn.Module.__init__(module)
    vars(module).update({key: value for key, value in frozen["attributes"].items() if key not in _MODULE_FIELDS})
    for key, array in frozen["parameters"].items():
        module.register_parameter(key, nn.Parameter(torch.tensor(array), requires_grad=False))
    for key, array in frozen["buffers"].items():
        module.register_buffer(key, torch.tensor(array))
    for key, child in frozen["children"].items():
        module.add_module(key, _thaw(child, trusted))
    return module.eval()
