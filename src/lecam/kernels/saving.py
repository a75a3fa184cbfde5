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
    if isinstance(kind, type) and issubclass(kind, kernels.Kernel) and kind.kind != "custom" and not kind.expressive
}
Kinds = Mapping[str, type[kernels.Kernel]]
_MODULE_FIELDS = vars(nn.Module()).keys()


def from_description(description: Any, kinds: Kinds = KINDS) -> kernels.Chain:
    """Build the kernel that `describe()` gave, or that a user wrote in that form."""
    if not isinstance(description, Mapping) or not isinstance(description.get("steps"), list):
        raise InputError('A kernel is described as {"steps": [{"kind": "noise", "std": {"x1": 0.8}}, ...]}.')
    return kernels.Chain(*(_step(step, kinds) for step in description["steps"]))


def read_kernel(path: str | Path, kinds: Kinds = KINDS) -> kernels.Chain:
    """Read a kernel from a JSON file: its description, or a `result.json` that holds one."""
    try:
        description = json.loads(Path(path).read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"The kernel file {path} cannot be read: {error}") from error
    return from_description(description.get("simulator", description) if isinstance(description, dict) else None, kinds)


def _step(step: Any, kinds: Kinds) -> kernels.Kernel:
    if not isinstance(step, Mapping) or str(step.get("kind")) not in kinds:
        raise InputError(f"Each step of a kernel needs a kind, one of {', '.join(kinds)}; this is not one: {step!r}.")
    try:
        return kinds[step["kind"]](**{name: value for name, value in step.items() if name != "kind"})
    except InputError:
        raise
    except (TypeError, ValueError, AttributeError, RuntimeError) as error:
        raise InputError(f"The settings of a {step['kind']} kernel are wrong: {error}") from error


def freeze(kernel: kernels.Chain, kinds: Kinds = KINDS) -> list[Any]:
    """Each step as its description or, for a user's own, as its class name and attributes."""
    return [step.describe() if type(step) in kinds.values() else freeze_module(step) for step in kernel]  # type: ignore[operator]


def thaw(steps: list[Any], trusted: Trusted, kinds: Kinds = KINDS) -> kernels.Chain:
    """Undo `freeze`."""
    return kernels.Chain(*(_step(step, kinds) if "kind" in step else thaw_module(step, trusted) for step in steps))


def own_classes(kernel: nn.Module) -> set[str]:
    """The classes that someone loading this kernel or network has to trust."""
    return {name for part in kernel.modules() if not _is_known(name := qualified_name(type(part)))}


def _is_known(name: str) -> bool:
    return name.startswith(("lecam.kernels.", "lecam.vision.", "torch.nn.modules."))


def freeze_module(module: nn.Module) -> dict[str, Any]:
    """A torch module as its class names, plain attributes and arrays."""
    plain = {name: value for name, value in vars(module).items() if name not in _MODULE_FIELDS}
    tensors = {name: plain.pop(name) for name in list(plain) if isinstance(plain[name], torch.Tensor)}
    tensors |= dict(module.named_buffers(recurse=False))
    return {
        "class": qualified_name(type(module)),
        "attributes": plain | {name: None for name, value in module._parameters.items() if value is None},
        "parameters": {name: p.detach().cpu().numpy() for name, p in module.named_parameters(recurse=False)},
        "buffers": {name: tensor.detach().cpu().numpy() for name, tensor in tensors.items()},
        "children": {name: freeze_module(child) for name, child in module.named_children()},
    }


def thaw_module(frozen: dict[str, Any], trusted: Trusted) -> Any:
    """Undo `freeze_module`."""
    home, _, name = frozen["class"].rpartition(".")
    kind = getattr(sys.modules.get(home), name, None) if _is_known(frozen["class"]) else trusted.find(frozen["class"])
    if not (isinstance(kind, type) and issubclass(kind, nn.Module)):
        raise InputError(f"The result names {frozen['class']}, which is not a kernel or a network.")
    module = kind.__new__(kind)
    nn.Module.__init__(module)
    vars(module).update({key: value for key, value in frozen["attributes"].items() if key not in _MODULE_FIELDS})
    for key, array in frozen["parameters"].items():
        module.register_parameter(key, nn.Parameter(torch.tensor(array), requires_grad=False))
    for key, array in frozen["buffers"].items():
        module.register_buffer(key, torch.tensor(array))
    for key, child in frozen["children"].items():
        module.add_module(key, thaw_module(child, trusted))
    return module.eval()
