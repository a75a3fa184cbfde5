"""Trees of dataclasses and arrays as one safetensors file. Reading one builds only the listed classes."""

import json
from collections.abc import Callable, Mapping
from dataclasses import fields
from importlib import import_module
from typing import Any

import numpy as np
from safetensors.numpy import load, save

from lecam.errors import InputError


def pack(root: Any, kinds: Mapping[str, str], set_aside: Callable[[Any], int] | None = None) -> bytes:
    """Serialise plain values, arrays and the dataclasses that `kinds` gives a module for.

    Any other object goes to `set_aside`, which numbers it.
    """
    arrays: dict[str, np.ndarray] = {}
    objects: list[Any] = []
    seen: dict[int, Any] = {}

    def plain(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, list):
            return [plain(item) for item in value]
        if isinstance(value, tuple):
            return {"tuple": plain(list(value))}
        if isinstance(value, dict):
            return {"dict": [[plain(key), plain(item)] for key, item in value.items()]}
        if id(value) not in seen:
            seen[id(value)] = shared(value)
        return seen[id(value)]

    def shared(value: Any) -> Any:
        if isinstance(value, np.ndarray) and value.dtype.kind in "fiub":
            arrays[name := str(len(arrays))] = np.array(value, order="C")
            return {"array": name}
        if kinds.get(type(value).__name__) == type(value).__module__:
            objects.append([type(value).__name__, {f.name: plain(getattr(value, f.name)) for f in fields(value)}])
            return {"object": len(objects) - 1}
        if set_aside is None:
            raise InputError(f"it holds a {type(value).__name__}, and only numbers, text and tensors can be stored")
        return {"aside": set_aside(value)}

    tree = json.dumps({"root": plain(root), "objects": objects}).encode()
    return save(arrays | {"tree": np.frombuffer(tree, dtype=np.uint8)})


def unpack(data: bytes, kinds: Mapping[str, str], fetch: Callable[[int], Any]) -> Any:
    """Undo `pack`; `fetch` gives back an object that was set aside."""
    arrays = load(data)
    tree = json.loads(arrays["tree"].tobytes())
    objects: list[Any] = []

    def built(value: Any) -> Any:
        match value:
            case list():
                return [built(item) for item in value]
            case {"tuple": items}:
                return tuple(built(items))
            case {"dict": pairs}:
                return dict(built(pairs))
            case {"array": name}:
                return arrays[name]
            case {"object": number}:
                return objects[number]
            case {"aside": number}:
                return fetch(number)
        return value

    for kind, values in tree["objects"]:
        objects.append(
            getattr(import_module(kinds[kind]), kind)(**{name: built(value) for name, value in values.items()})
        )
    return built(tree["root"])
