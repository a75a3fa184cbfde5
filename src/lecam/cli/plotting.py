"""Options of the commands that draw a plot."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click


def plot_options(default: str) -> Callable[[Any], Any]:
    """Add `--plot FILE`, checked before the work starts, and `--no-plot`."""

    def checked(ctx: click.Context, parameter: click.Parameter, path: Path) -> Path:
        if not ctx.params["no_plot"]:
            from lecam.report.plot_files import check_plot_path

            check_plot_path(path)
        return path

    where = click.option(
        "--plot",
        type=Path,
        metavar="FILE",
        default=default,
        show_default=True,
        callback=checked,
        help="Where to draw the plot.",
    )
    nowhere = click.option("--no-plot", is_flag=True, is_eager=True, help="Write no file.")
    return lambda command: where(nowhere(command))


def draw(plot: Callable[[Path], None], path: Path) -> None:
    """Draw the plot, and say where on standard error."""
    plot(path)
    click.echo(f"Plot: {path}", err=True)
