"""`lecam reproduce`: rerun a published experiment."""

import inspect
from pathlib import Path
from typing import Any, get_args, get_type_hints

import click

from lecam.cli.common import emit, json_option, seed_option
from lecam.cli.plotting import draw, plot_options
from lecam.reproductions import REPRODUCTIONS, reproduce, runner
from lecam.reproductions.base import options_of


class Reproductions(click.Group):
    """Builds a subcommand from the keywords of the reproduction named, and imports no other."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(REPRODUCTIONS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Names"):
            formatter.write_dl(list(REPRODUCTIONS.items()))

    def get_command(self, ctx: click.Context, name: str) -> click.Command:
        @click.command(name, help=REPRODUCTIONS.get(name), params=_parameters(name))
        @plot_options(f"{name}.png")
        @seed_option
        @json_option
        def run(plot: Path, no_plot: bool, as_json: bool, **options: Any) -> None:
            result = reproduce(name, **options)
            emit(as_json or ctx.params["as_json"], result.to_dict(), result.summary)
            if not no_plot:
                draw(result.plot, plot)

        return run


def _parameters(name: str) -> list[click.Parameter]:
    run = runner(name)
    hints, signature = get_type_hints(run), inspect.signature(run)
    return [
        click.Option(
            [f"--{key.replace('_', '-')}"],
            type=(get_args(hints[key]) or [hints[key]])[0],  # `Path | None` is a Path
            is_flag=hints[key] is bool or None,
            default=signature.parameters[key].default,
            show_default=True,
            help=option.help,
        )
        for key, option in options_of(run).items()
    ]


@click.group("reproduce", cls=Reproductions, invoke_without_command=True, subcommand_metavar="[NAME] [OPTIONS]")
@json_option
@click.pass_context
def command(ctx: click.Context, as_json: bool) -> None:
    """Rerun a published experiment, or list them.

    It prints our figures beside those of Akdemir (2025) and draws a plot. `lecam reproduce NAME --help` shows
    the planted values that can be varied.
    """
    if ctx.invoked_subcommand is None:
        width = max(map(len, REPRODUCTIONS))
        listing = "\n".join(f"{name:<{width}}  {summary}" for name, summary in REPRODUCTIONS.items())
        emit(as_json, {"reproductions": REPRODUCTIONS}, lambda: listing)
