"""`lecam deficiency`: can one instrument stand in for another?"""

from pathlib import Path
from typing import Any

import click

from lecam.cli.common import emit, json_option, seed_option
from lecam.cli.plotting import draw, plot_options


@click.command("deficiency")
@click.argument("first", metavar="A", type=Path)
@click.argument("second", metavar="B", type=Path)
@click.option("--label", metavar="COLUMN", help="Read A and B as data sets, with the true state in this column.")
@click.option("--ignore", metavar="COLUMN", multiple=True, help="Leave this column out. May be repeated.")
@click.option("--cells", type=int, help="Cells to group each data set into.  [default: 8, or 2 per class]")
@click.option("--transpose", is_flag=True, help="The tables have the true states in their columns.")
@click.option("--tolerance", default=0.01, show_default=True, help="The cost that counts as none.")
@click.option("--alpha", default=0.05, show_default=True, help="The chance that an interval may miss.")
@plot_options("deficiency.png")
@seed_option
@json_option
def command(first: Path, second: Path, plot: Path, no_plot: bool, as_json: bool, **options: Any) -> None:
    """Say which of two instruments can stand in for the other.

    A and B are tables of probabilities or counts, such as confusion matrices, with a row for each true state
    and a column for each outcome:

    \b
        state,positive,negative
        ill,90,10
        well,5,95

    With --label they are data sets, with a row for each case. Their other columns need not match.
    """
    from lecam.api.deficiency import compare_instruments
    from lecam.report import deficiency as report

    comparison = compare_instruments(first, second, **options)
    emit(as_json, comparison.to_dict() if as_json else {}, lambda: report.summary(comparison))
    if not no_plot:
        draw(lambda path: report.plot(comparison, path), plot)
