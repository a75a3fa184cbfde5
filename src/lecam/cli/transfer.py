"""`lecam transfer`: the main job."""

from itertools import count
from pathlib import Path
from typing import Any

import click

from lecam.cli.common import emit
from lecam.cli.tables import (
    finish,
    image_options,
    job_options,
    overwrite_option,
    progress_bar,
    random_sample_option,
    require_deploy_option,
    scheduler_option,
)


@click.command("transfer")
@job_options(label_required=False)
@click.option("-o", "--output", metavar="DIR", type=Path, help="The result folder. [default: a new lecam-result]")
@overwrite_option
@click.option(
    "--pairs", nargs=2, type=Path, metavar="A B", help="The same specimens on the source and target instruments."
)
@click.option("--train-labels", type=Path, metavar="FILE", help="Labelled target rows to train on.")
@image_options
@click.option(
    "--checkpoints",
    metavar="DIR",
    type=Path,
    help="Images: where training is saved as it goes. [default: beside the result]",
)
@scheduler_option
@random_sample_option
@require_deploy_option
def command(output: Path | None, as_json: bool, require_deploy: bool, **options: Any) -> None:
    """Train for an unlabelled target, and say whether to deploy.

    SOURCE comes from the good instrument and has labels; TARGET comes from the worse one. Both are tables (CSV,
    TSV, Excel, Parquet or a folder of it, with --label), or both are images (a folder, with a subfolder for each of
    the source's classes, or an npz file). If training on images is interrupted, the same command resumes it.
    """
    names = (Path("lecam-result" + f"-{k}" * (k > 1)) for k in count(1))
    output = output or next(name for name in names if options["overwrite"] or not name.exists())
    with progress_bar(7 if options["label"] else None) as progress:
        from lecam.api.transfer import transfer

        result = transfer(output=output, progress=progress, **options)
    emit(as_json, result.to_dict(), result.__str__)
    click.echo(f"\nSaved in {output}; the report is {output / 'report.html'}.", err=True)
    finish(result.verdict, require_deploy)
