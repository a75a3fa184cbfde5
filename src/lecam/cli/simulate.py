"""`lecam simulate`: degrade rows as the target instrument would."""

from pathlib import Path

import click

from lecam.cli.common import emit, seed_option
from lecam.cli.tables import on_cluster, opened, result_options, scheduler_option


@click.command("simulate")
@result_options
@click.argument("data", type=Path)
@click.option("-o", "--output", metavar="FILE", type=Path, required=True, help="Where to write.")
@scheduler_option
@seed_option
def command(
    result: Path, data: Path, output: Path, scheduler: str | None, seed: int, trust: tuple[str, ...], as_json: bool
) -> None:
    """Show source rows, images or cells as the target instrument would read them."""
    from lecam.results.folder import check_output_file, paths_among

    check_output_file(output, paths_among([data]))
    loaded = opened(result, trust, "write_simulated")
    count, samples = loaded.write_simulated(data, output, seed, **on_cluster(loaded, scheduler)), loaded.record.samples
    if not (fits := loaded.record.simulator_fits):
        click.echo(f"This simulator does not explain the target, so these {samples} are unlike the target's.", err=True)
    answer = {"rows": count, "output": str(output), "fits_target": fits, "simulator": loaded.record.simulator}
    emit(as_json, answer, lambda: f"Wrote {count:,} simulated {samples} to {output}.")
