"""`lecam cells`: carry cell types from one single-cell data set to another."""

from itertools import count
from pathlib import Path
from typing import Any

import click

from lecam.cli.common import emit, json_option, seed_option
from lecam.cli.tables import finish, overwrite_option, progress_bar, random_sample_option, require_deploy_option


@click.command("cells")
@click.argument("source", type=Path)
@click.argument("target", type=Path)
@click.option("--label", metavar="COLUMN", required=True, help="The column of the source's obs with the cell types.")
@click.option("-o", "--output", metavar="DIR", type=Path, help="The result folder. [default: a new lecam-result]")
@overwrite_option
@click.option("--layer", metavar="NAME", help="Where the raw counts are: a layer, X or raw. [default: found]")
@click.option("--gene-column", metavar="COLUMN", help="The column of var that names the genes. [default: its index]")
@click.option("--max-risk", type=float, help="The budget for the error rate. [default: halfway to a constant answer's]")
@click.option("--alpha", default=0.05, show_default=True, help="The chance that an interval may miss.")
@click.option("--tolerance", default=0.15, show_default=True, help="The mismatch that refutes a simulator.")
@click.option("--gamma", default=0.0, show_default=True, help="Extra error to allow for on target cells.")
@random_sample_option
@require_deploy_option
@seed_option
@json_option
def command(output: Path | None, as_json: bool, require_deploy: bool, **options: Any) -> None:
    """Label single cells from a reference on another platform.

    SOURCE and TARGET are .h5ad files with raw counts. The result folder holds target.h5ad, a copy of the target with
    each cell's type, or "unknown", and probabilities. A research tool, not validated for clinical use.
    """
    names = (Path("lecam-result" + f"-{k}" * (k > 1)) for k in count(1))
    output = output or next(name for name in names if options["overwrite"] or not name.exists())
    with progress_bar(5) as progress:
        from lecam.api.cells import transfer_cells

        result = transfer_cells(output=output, progress=progress, **options)
    emit(as_json, result.to_dict(), result.__str__)
    click.echo(
        f"\nThe labelled cells are in {output / 'target.h5ad'}; the report is {output / 'report.html'}.", err=True
    )
    finish(result.verdict, require_deploy)
