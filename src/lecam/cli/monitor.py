"""`lecam monitor`: watch a shipped model's rows."""

import sys
from pathlib import Path
from typing import Any

import click

from lecam.cli.common import emit
from lecam.cli.plotting import plot_options
from lecam.cli.tables import result_options, scheduler_option


@click.command("monitor")
@result_options
@click.argument("data", type=Path, nargs=-1, required=True)
@click.option("--batch", metavar="COLUMN", help="Each value of this column is a batch.")
@click.option("--time", metavar="COLUMN", help="Each period of this column of dates, or numbers, is a batch.")
@click.option(
    "--every", metavar="PERIOD", help="With --time: hour, day, week, month..., or a number. [default: day, or 1]"
)
@click.option("--rows", type=int, help="Each run of so many rows is a batch. [default: 500, or each of several files]")
@click.option("--alpha", default=0.05, show_default=True, help="The chance of ever raising a false alarm.")
@click.option("--tolerance", default=0.03, show_default=True, help="The change in a rate that is let pass.")
@plot_options("lecam-monitor.png")
@scheduler_option
def command(trust: tuple[str, ...], as_json: bool, plot: Path, no_plot: bool, **options: Any) -> None:
    """Check that a result still holds for the rows since shipping.

    Give all the rows so far, each time. The exit status is 3 if any batch raises the alarm.
    """
    from lecam.api.monitor import monitor
    from lecam.report.terminal import monitoring_summary

    found = monitor(trusted=trust, plot=None if no_plot else plot, **options)
    emit(as_json, found.to_dict(), lambda: monitoring_summary(found))
    if not no_plot:
        click.echo(f"Plot: {plot}", err=True)
    if found.alarm:
        sys.exit(3)
