"""`lecam predict`: apply a result to new rows, images or cells."""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import click

from lecam.cli.common import emit
from lecam.cli.tables import finish, on_cluster, opened, require_deploy_option, result_options, scheduler_option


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
@scheduler_option
@require_deploy_option
def command(
    result: Path,
    data: Path,
    output: Path | None,
    domain: str,
    scheduler: str | None,
    trust: tuple[str, ...],
    as_json: bool,
    require_deploy: bool,
) -> None:
    """Predict for new rows, images or cells with a saved result."""
    from lecam.report.terminal import reminder
    from lecam.results.folder import check_output_file, paths_among

    if output:
        check_output_file(output, paths_among([data]))
    loaded = opened(result, trust, "predictions")
    click.echo(reminder(loaded.record), err=True)
    finish(loaded.verdict, require_deploy)
    cluster = on_cluster(loaded, scheduler)
    record = loaded.to_dict()
    answer = {key: record[key] for key in ("verdict", "reason", "risk", "assumptions")} | {"domain": domain}
    if output:
        rows, notes = loaded.write_predictions(data, output, domain, **cluster)
        answer |= {"rows": rows, "output": str(output)}
        emit(as_json, answer, lambda: f"Wrote {rows:,} predictions to {output}.")
    elif as_json:
        table = loaded.predictions(data, domain, **cluster)
        records, notes = (
            table.to_json(orient="records", date_format="iso", double_precision=15),
            table.attrs.get("notes", []),
        )
        emit(True, answer | {"rows": len(table), "predictions": json.loads(records)}, str)
    else:
        with tempfile.TemporaryDirectory() as scratch:  # so that nothing is printed if a later row is refused
            _, notes = loaded.write_predictions(data, draft := Path(scratch, "predictions.csv"), domain, **cluster)
            with draft.open("rb") as file:
                shutil.copyfileobj(file, sys.stdout.buffer)
    for note in notes:
        click.echo(note, err=True)
