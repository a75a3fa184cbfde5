"""Names that load on first use, since torch takes a second to import."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from importlib import import_module
from typing import Any

from lecam.errors import needs


def lazily(package: str, homes: Mapping[str, str], extra: str | None = None) -> Callable[[str], Any]:
    """A package's `__getattr__`, given each name's module within it. A name that is its own home is that module."""

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        with needs(extra) if extra else nullcontext():
            module = import_module(f"{package}.{homes[name]}")
        return module if homes[name] == name else getattr(module, name)

    return find
