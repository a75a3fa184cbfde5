"""What a kernel is, and how kernels chain."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from lecam.data.names import require
from lecam.data.schema import Schema
from lecam.errors import InputError

PerColumn = Mapping[str, Any] | ArrayLike | Tensor
"""A setting by column name, one for each numeric column in order, or one for all of them."""


class Kernel(nn.Module):
    """A random map from source rows to target rows that never sees the label.

    Define `forward` to write your own. Rows are float64 in the data's own units; a category is its
    position among the column's sorted categories, and a missing cell is NaN.
    """

    kind: ClassVar[str] = "custom"
    expressive: ClassVar[bool] = False
    """True where the kernel could match any target, so that a match is no evidence."""

    def forward(self, x: Tensor, generator: torch.Generator) -> Tensor:
        """Draw one sample per row, (n, d) -> (n, d), with randomness from `generator` alone."""
        raise NotImplementedError

    def describe(self) -> dict[str, Any]:
        """Give the kernel's kind and settings as plain values in the data's own units."""
        return {"kind": self.kind}

    def bind(self, schema: Schema) -> Self:
        """Learn which column is where. lecam calls this before it uses a kernel on a table."""
        return self


class Chain(Kernel):
    """Apply kernels one after another. With none, leave the rows as they are."""

    def __init__(self, *steps: nn.Module) -> None:
        super().__init__()
        self.steps = nn.ModuleList(part for step in steps for part in (step if isinstance(step, Chain) else [step]))

    def __iter__(self) -> Iterator[nn.Module]:
        return iter(self.steps)

    def __len__(self) -> int:
        return len(self.steps)

    def forward(self, x: Tensor, generator: torch.Generator) -> Tensor:
        for step in self.steps:
            x = step(x, generator)
        return x

    def describe(self) -> dict[str, Any]:
        return {"steps": [{"kind": "custom", **getattr(step, "describe", dict)()} for step in self]}

    def bind(self, schema: Schema) -> Self:
        for step in self:
            if isinstance(step, Kernel):
                step.bind(schema)
        return self


class ColumnKernel(Kernel):
    """A kernel whose settings each have one entry (or one row) per column that it acts on.

    A subclass passes its settings to `__init__`, which makes each an attribute, and defines `degrade`.
    """

    neutral: ClassVar[dict[str, float]] = {}
    """Each setting's value for a column that it does not name."""
    fixed: ClassVar[bool] = False
    """True where the settings have no gradient and so cannot be fitted by matching."""
    takes_categories: ClassVar[bool] = False

    def __init__(self, **settings: PerColumn | None) -> None:
        super().__init__()
        named = [name for value in settings.values() if isinstance(value, Mapping) for name in value]
        by_name = any(isinstance(value, Mapping) for value in settings.values())
        self.columns: list[str] | None = list(dict.fromkeys(named)) if by_name else None
        self.index: list[int] | None = None
        self.settings = list(settings)
        for name, value in settings.items():
            self._set(name, self._tensor(name, value))

    def degrade(self, x: Tensor, generator: torch.Generator) -> Tensor:
        """Draw one sample per row of the kernel's own columns."""
        raise NotImplementedError

    def forward(self, x: Tensor, generator: torch.Generator) -> Tensor:
        if self.index is None:
            if self.columns is not None and len(self.columns) != x.shape[1]:
                raise InputError(f"The {self.kind} kernel names its columns, so it needs bind(schema) first.")
            return self.degrade(x, generator)
        index = torch.tensor(self.index, dtype=torch.long, device=x.device)
        return x.index_copy(1, index, self.degrade(x[:, index], generator).to(x.dtype))

    def bind(self, schema: Schema) -> Self:
        usable = [
            name for name, numeric in zip(schema.names, schema.numeric, strict=True) if numeric or self.takes_categories
        ]
        position = {name: j for j, name in enumerate(schema.names)}
        allowed, where = set(usable), f"the features that a {self.kind} kernel can act on"
        names = usable if self.columns is None else self.columns
        self.columns = [name if name in allowed else require(name, usable, where) for name in names]
        self.index = [position[name] for name in self.columns]
        if self.index == list(range(len(position))):
            self.index = None
        for name in self.settings:
            value = getattr(self, name).detach()
            if value.ndim == 0:
                self._set(name, value.expand(len(self.columns)).clone())
            elif len(value) != len(self.columns):
                raise InputError(
                    f"The {self.kind} kernel has {len(value)} values of {name} for {len(self.columns)} columns."
                )
        return self

    def describe(self) -> dict[str, Any]:
        return {"kind": self.kind, **{name: self.by_column(getattr(self, name)) for name in self.settings}}

    def by_column(self, values: Tensor) -> Any:
        """Plain values, keyed by column where the columns are known; None stands for NaN and infinity."""
        array = values.detach().cpu().numpy()
        if self.columns is not None and array.ndim == 0:
            array = np.full(len(self.columns), array)
        plain = np.where(np.isfinite(array), array, None).tolist()  # type: ignore[call-overload]
        return plain if self.columns is None else dict(zip(self.columns, plain, strict=True))

    def check(self, holds: Tensor, rule: str) -> None:
        """Refuse settings that break a rule."""
        if not bool(holds.all()):
            raise InputError(f"In a {self.kind} kernel, {rule}.")

    def _tensor(self, name: str, value: PerColumn | None) -> Tensor:
        neutral = self.neutral.get(name, 0.0)
        if isinstance(value, Mapping):
            value = [neutral if value.get(column) is None else value[column] for column in self.columns or ()]
        if isinstance(value, Tensor):
            return value.detach().double().clone()
        try:
            return torch.tensor(np.array(neutral if value is None else value, dtype=float))
        except (TypeError, ValueError) as error:
            raise InputError(f"In a {self.kind} kernel, {name} must hold numbers: {error}") from error

    def _set(self, name: str, value: Tensor) -> None:
        setattr(self, name, nn.Parameter(value, requires_grad=not self.fixed))


def normal(shape: tuple[int, ...], like: Tensor, generator: torch.Generator) -> Tensor:
    """Standard normal draws. They are made in single precision, which is several times faster."""
    return torch.randn(shape, generator=generator, device=like.device, dtype=torch.float32).to(like.dtype)


def is_expressive(kernel: nn.Module) -> bool:
    """Whether any step could match any target."""
    return any(getattr(step, "expressive", False) for step in kernel.modules())


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch's global randomness, which layers draw on, and put it back afterwards."""
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        yield


def draw(kernel: nn.Module, x: np.ndarray, seed: int | np.random.Generator = 0) -> np.ndarray:
    """Push an array of rows through a kernel once."""
    generator = torch.Generator().manual_seed(int(np.random.default_rng(seed).integers(2**62)))
    with torch.no_grad():
        rows = kernel(torch.tensor(x, dtype=torch.float64), generator)
    if not isinstance(rows, Tensor):
        raise InputError(f"A kernel must return a tensor, not a {type(rows).__name__}.")
    if rows.shape != x.shape:
        raise InputError(f"A kernel must keep the rows' shape, but {x.shape} became {tuple(rows.shape)}.")
    return rows.double().numpy()
