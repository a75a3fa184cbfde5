"""The `lecam` command. Each command imports its work when it runs, which keeps `--help` instant."""

import atexit
import gc
from importlib import import_module
from typing import Any

import click

from lecam import __version__
from lecam.errors import InputError, MissingExtra

COMMANDS = (
    "demo",
    "transfer",
    "predict",
    "simulate",
    "certify",
    "monitor",
    "diagnose",
    "compare",
    "hla",
    "cells",
    "array",
    "deficiency",
    "reproduce",
)


class BadInput(click.ClickException):
    exit_code = 2


class Commands(click.Group):
    """Finds each command in the module of its name, and reports bad input without a traceback."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        return import_module(f"lecam.cli.{name}").command if name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (InputError, MissingExtra, OSError) as error:
            raise BadInput(str(error)) from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """Move a model from a good instrument to a worse one, and learn whether to ship it."""


def run() -> None:
    """The command as a process of its own."""
    gc.set_threshold(200_000)  # else a quarter of the time to start goes on searching the libraries for garbage
    atexit.register(gc.freeze)  # and as much again on leaving
    main(prog_name="lecam")
