"""Options of the commands that take a source and a target, or a result."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from lecam.cli.common import json_option, seed_option
from lecam.errors import InputError


def _all(*decorators: Callable[..., Any]) -> Callable[..., Any]:
    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def job_options(label_required: bool = True) -> Callable[..., Any]:
    """The two tables, their columns' roles, and how to model and judge them."""
    column: dict[str, Any] = {"metavar": "COLUMN", "multiple": True}
    return _all(
        click.argument("source", type=Path),
        click.argument("target", type=Path),
        click.option("--label", metavar="COLUMN", required=label_required, help="The source's column to predict."),
        click.option("--task", type=click.Choice(["classification", "regression"]), help="[default: from the labels]"),
        click.option("--id", **column, help="An identifier, carried into the predictions. May be repeated."),
        click.option("--ignore", **column, help="A column to leave out. May be repeated."),
        click.option("--feature", **column, help="A column to use although it looks like an identifier."),
        click.option("--group", metavar="COLUMN", help="Rows that share this, such as a patient, stay together."),
        click.option(
            "--kernel", default="auto", show_default=True, help="auto, parts such as gain+noise, or a .json file."
        ),
        click.option(
            "--learner",
            default="auto",
            show_default=True,
            help="auto, network, boosting or linear; for images, small, resnet18 or a pretrained ResNet.",
        ),
        click.option(
            "--assume",
            type=click.Choice(["sensor", "population", "class-shares"]),
            help="The kind of shift, if you know it.",
        ),
        click.option("--loss", help="error_rate, balanced_error or a table of costs; absolute_error or squared_error."),
        click.option(
            "--max-risk", type=float, help="The budget for the loss. [default: halfway to a constant answer's]"
        ),
        click.option("--alpha", default=0.05, show_default=True, help="The chance that an interval may miss."),
        click.option("--tolerance", default=0.15, show_default=True, help="The mismatch that refutes a simulator."),
        click.option("--gamma", default=0.0, show_default=True, help="Extra loss to allow for on target rows."),
        seed_option,
        json_option,
    )


image_options = _all(
    click.option("--epochs", type=float, help="Images: passes over the source. [default: from its size]"),
    click.option("--device", help="Images: where to train, such as cpu or cuda. [default: a GPU if there is one]"),
    click.option("--size", type=int, help="Images: the longer side of the network's input."),
    click.option("--max-side", type=int, help="Images: shrink larger ones to this as they are read. [default: 256]"),
    click.option(
        "--mirror/--no-mirror",
        default=None,
        help="Images: whether a mirror image has the same label. [default: tested]",
    ),
    click.option(
        "--joint", is_flag=True, default=None, help="Images: go on fitting the camera while the network trains."
    ),
)
result_options = _all(
    click.argument("result", metavar="DIR", type=Path),
    click.option("--trust", metavar="CLASS", multiple=True, help="A class of your own that the result may load."),
    json_option,
)
scheduler_option = click.option("--scheduler", metavar="ADDRESS", help="Tables: a Dask scheduler to work through.")
overwrite_option = click.option("--overwrite", is_flag=True, help="Replace an earlier result in that folder.")
random_sample_option = click.option(
    "--random-sample", is_flag=True, help="The labelled target rows were drawn at random."
)
require_deploy_option = click.option(
    "--require-deploy", is_flag=True, help="Exit with status 3 unless the verdict is deploy."
)


def opened(folder: Path, trust: tuple[str, ...], method: str) -> Any:
    """The result in a folder, if its field has this method."""
    from lecam.api.result import load

    if not hasattr(result := load(folder, trust), method):
        raise InputError(f"This command does not apply to a result for {result.record.field}; use that from Python.")
    return result


def on_cluster(result: Any, scheduler: str | None) -> dict[str, str]:
    """The keyword that sends a result's work to a scheduler, if there is one."""
    if scheduler and result.record.field != "tables":
        raise InputError(f"--scheduler is for tables, but this is a result for {result.record.field}.")
    return {"scheduler": scheduler} if scheduler else {}


def finish(verdict: str, require_deploy: bool) -> None:
    """Exit with status 3 if a deploy was required and not given."""
    if require_deploy and verdict != "deploy":
        sys.exit(3)


@contextmanager
def progress_bar(stages: int | None) -> Iterator[Callable[[str], None]]:
    """Give a function that announces each stage on standard error: as a bar on a terminal, and else as lines."""
    if not sys.stderr.isatty():
        yield lambda stage: click.echo(f"{stage}...", err=True)
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TimeElapsedColumn

    console = Console(stderr=True)
    with Progress(
        SpinnerColumn(), "{task.description:<30}", BarColumn(), TimeElapsedColumn(), console=console, transient=True
    ) as bar:
        task = bar.add_task("Starting", total=stages and stages + 1)
        yield lambda stage: bar.update(task, description=stage, advance=1)
