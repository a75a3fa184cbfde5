"""`lecam simulate`: degrade rows as the target instrument would."""

from pathlib import Path

import click

from lecam.cli.common import emit, seed_option
from lecam.cli.tables import result_options


@click.command("simulate")
@result_options
@click.argument("data", type=Path)
@click.option("-o", "--output", metavar="FILE", type=Path, required=True, help="Where to write.")
@seed_option
def command(result: Path, data: Path, output: Path, seed: int, trust: tuple[str, ...], as_json: bool) -> None:
    """Show source rows as the target instrument would read them."""
    from lecam.api.result import load
    from lecam.data.files import write_table
    from lecam.results.folder import check_output_file, paths_among

    check_output_file(output, paths_among([data]))
    loaded = load(result, trust)
    table = loaded.simulator.sample(data, seed)
    write_table(table, output)
    if not (fits := loaded.record.simulator_fits):
        click.echo("This simulator does not explain the target, so these rows are not like the target's.", err=True)
    answer = {"rows": len(table), "output": str(output), "fits_target": fits, "simulator": loaded.record.simulator}
    emit(as_json, answer, lambda: f"Wrote {len(table):,} simulated rows to {output}.")
