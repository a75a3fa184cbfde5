"""What every reproduction takes and gives."""

import os
import textwrap
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, get_type_hints

from lecam.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Option:
    """The help for one keyword of a reproduction and, for a number, its range."""

    help: str
    low: float | None = None
    high: float | None = None

    def check(self, name: str, value: Any) -> None:
        if self.low is not None and self.high is not None and not self.low <= value <= self.high:
            raise InputError(f"{name} must be from {self.low:g} to {self.high:g}, not {value!r}.")


def options_of(run: Callable[..., Any]) -> dict[str, Option]:
    """The keywords annotated as `Annotated[type, Option(...)]`."""
    hints = get_type_hints(run, include_extras=True)
    return {name: hint.__metadata__[0] for name, hint in hints.items() if hasattr(hint, "__metadata__")}


@dataclass(frozen=True)
class Row:
    """One measured figure, beside the published one if the paper gives one for this set-up."""

    method: str
    metric: str
    value: float
    published: float | None = None


@dataclass(frozen=True)
class Reproduction:
    """The measured rows, notes on the set-up, and a function that draws them on a figure."""

    rows: list[Row]
    notes: str
    draw: Callable[["Figure"], None] = field(repr=False)

    def value(self, method: str, metric: str) -> float:
        """Look up one measured figure."""
        return {(row.method, row.metric): row.value for row in self.rows}[method, metric]

    def to_dict(self) -> dict[str, Any]:
        return {"rows": [asdict(row) | {"value": float(row.value)} for row in self.rows], "notes": self.notes}

    def summary(self) -> str:
        """A table of ours beside the published figures, and the notes."""
        lines = [("method", "metric", "ours", "published")]
        for before, row in zip([None, *self.rows], self.rows, strict=False):
            method = "" if before and before.method == row.method else row.method
            lines.append(
                (
                    method,
                    row.metric,
                    f"{row.value:.4g}",
                    "-" if row.published is None else f"{row.published:g}",
                )
            )
        a, b, c, d = (max(map(len, column)) for column in zip(*lines, strict=True))
        table = "\n".join(f"{w:<{a}}  {x:<{b}}  {y:>{c}}  {z:>{d}}" for w, x, y, z in lines)
        return f"{table}\n\n{textwrap.fill(self.notes, 100)}"

    def plot(self, path: str | os.PathLike[str]) -> None:
        """Draw the plot into a .png, .svg or .pdf file."""
        from lecam.report.plot_files import plot_file

        with plot_file(path, (10, 4)) as figure:
            self.draw(figure)
