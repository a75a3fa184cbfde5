"""`lecam predict`: apply a result to new rows."""

import json
from pathlib import Path

import click

from lecam.cli.common import emit
from lecam.cli.tables import finish, require_deploy_option, result_options


@click.command("predict")
@result_options
@click.argument("data", type=Path)
@click.option("-o", "--output", metavar="FILE", type=Path, help="Where to write. [default: CSV on standard output]")
@click.option(
    "--domain",
    type=click.Choice(["target", "source", "mixed"]),
    default="target",
    show_default=True,
    help="The instrument that the rows come from.",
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
    """Predict for new rows with a saved result."""
    from lecam.api.result import load
    from lecam.data.files import csv_text, write_table
    from lecam.data.problem import skipped_rows
    from lecam.report.terminal import reminder
    from lecam.results.folder import check_output_file, paths_among

    if output:
        check_output_file(output, paths_among([data]))
    loaded = load(result, trust)
    click.echo(reminder(loaded.record), err=True)
    finish(loaded.verdict, require_deploy)
    rows = loaded.read(data)
    for finding in skipped_rows(rows):
        click.echo(finding.message, err=True)
    table = loaded.predictions(rows, domain)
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
