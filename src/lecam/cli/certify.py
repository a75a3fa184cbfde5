"""`lecam certify`: settle a verdict with labelled target rows."""

from pathlib import Path

import click

from lecam.cli.common import emit
from lecam.cli.tables import finish, opened, random_sample_option, require_deploy_option, result_options


@click.command("certify")
@result_options
@click.argument("labelled", type=Path)
@random_sample_option
@require_deploy_option
def command(
    result: Path, labelled: Path, random_sample: bool, trust: tuple[str, ...], as_json: bool, require_deploy: bool
) -> None:
    """Update a result's verdict with labelled target rows.

    Fill in the labels of DIR/to_label.csv from the top, and give that file as LABELLED. The model stays as it is.
    """
    from lecam.results.folder import write_record

    loaded = opened(result, trust, "certify").certify(labelled, random_sample=random_sample)
    write_record(result, loaded.record, loaded.report())
    emit(as_json, loaded.to_dict(), loaded.__str__)
    finish(loaded.verdict, require_deploy)
