"""`lecam predict`: apply a result to new rows, images or cells."""

import json
from pathlib import Path

import click

from lecam.cli.common import emit
from lecam.cli.tables import finish, opened, require_deploy_option, result_options


@click.command("predict")
@result_options
@click.argument("data", type=Path)
@click.option("-o", "--output", metavar="FILE", type=Path, help="Where to write. [default: CSV on standard output]")
@click.option(
    "--domain",
    type=click.Choice(["target", "source", "mixed"]),
    default="target",
    show_default=True,
    help="The instrument that the data come from.",
)
@require_deploy_option
def command(
    result: Path,
    data: Path,
    output: Path | None,
    domain: str,
    trust: tuple[str, ...],
    as_json: bool,
    require_deploy: bool,
) -> None:
    """Predict for new rows, images or cells with a saved result."""
    from lecam.data.files import csv_text, write_table
    from lecam.report.terminal import reminder
    from lecam.results.folder import check_output_file, paths_among

    if output:
        check_output_file(output, paths_among([data]))
    loaded = opened(result, trust, "predictions")
    click.echo(reminder(loaded.record), err=True)
    finish(loaded.verdict, require_deploy)
    table = loaded.predictions(data, domain)
    for note in table.attrs.pop("notes", []):
        click.echo(note, err=True)
    answer = {key: loaded.to_dict()[key] for key in ("verdict", "reason", "risk", "assumptions")}
    answer |= {"domain": domain, "rows": len(table)}
    if output:
        write_table(table, output)
        emit(as_json, answer | {"output": str(output)}, lambda: f"Wrote {len(table):,} predictions to {output}.")
    elif as_json:
        emit(
            True,
            answer
            | {"predictions": json.loads(table.to_json(orient="records", date_format="iso", double_precision=15))},
            str,
        )
    else:
        click.echo(csv_text(table), nl=False)
