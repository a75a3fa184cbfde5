"""Options and output that every command shares."""

import json
from collections.abc import Callable
from typing import Any

import click

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object, not a summary.")
seed_option = click.option(
    "--seed", type=click.IntRange(0, 2**31 - 1), default=0, show_default=True, help="Seed of all randomness."
)


def emit(as_json: bool, data: dict[str, Any], summary: Callable[[], str]) -> None:
    """Print `data` as JSON, or else the summary, on standard output."""
    click.echo(json.dumps(data, indent=2, allow_nan=False) if as_json else summary())
