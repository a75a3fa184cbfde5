"""`lecam array`: from sequence to a genotyping array, and back."""

from pathlib import Path
from typing import Any

import click

from lecam.cli.common import emit, json_option, seed_option

reference_option = click.option(
    "--reference", required=True, metavar="VCF", type=Path, help="Phased sequence of other people."
)
map_option = click.option(
    "--map", "genetic_map", metavar="FILE", type=Path, help="A genetic map. [default: learned from the reference]"
)
report_option = click.option("--report", metavar="HTML", type=Path, help="Also write a page with plots.")
overwrite_option = click.option("--overwrite", is_flag=True, help="Replace outputs that exist.")
vcf_option = click.option("-o", "--output", required=True, metavar="VCF", type=Path, help="A .vcf.gz or .vcf to write.")


def rate_option(name: str, what: str) -> Any:
    """An option for one of the array's rates."""
    return click.option(
        name, type=click.FloatRange(0, 1), help=f"Share of calls {what}. [default: learned from real calls, or 0]"
    )


missing_option, error_option = rate_option("--missing-rate", "missing"), rate_option("--error-rate", "wrong")


@click.group("array")
def command() -> None:
    """Simulate, impute and compare genotyping arrays. For research; not validated for clinical use."""


@command.command()
@click.argument("sequence", type=Path)
@click.option(
    "--array", "--sites", "array", required=True, metavar="FILE", type=Path, help="A list of sites, or real calls."
)
@vcf_option
@missing_option
@error_option
@overwrite_option
@seed_option
@json_option
def simulate(as_json: bool, **options: Any) -> None:
    """Write the calls that an array would give for the people in SEQUENCE, a VCF."""
    from lecam.api.array import simulate_array

    result = simulate_array(**options)
    emit(as_json, result.to_dict(), result.summary)


@command.command()
@click.argument("calls", type=Path)
@reference_option
@vcf_option
@map_option
@report_option
@overwrite_option
@seed_option
@json_option
def impute(as_json: bool, **options: Any) -> None:
    """Impute every variant of the reference from CALLS, a VCF of array calls."""
    from lecam.api.array import impute_array

    result = impute_array(progress=_progress, **options)
    emit(as_json, result.to_dict(), result.summary)


@command.command()
@click.argument("arrays", nargs=-1, required=True, type=Path)
@reference_option
@click.option("-o", "--output", metavar="TABLE", type=Path, help="Write each variant's expected r² on each array.")
@map_option
@click.option("--like", metavar="FILE", type=Path, help="Reference people who resemble the study's, one to a line.")
@missing_option
@error_option
@report_option
@overwrite_option
@seed_option
@json_option
def compare(as_json: bool, **options: Any) -> None:
    """Say what each of the ARRAYS loses. An array is a list of sites, or a VCF of real calls."""
    from lecam.api.array import compare_arrays

    result = compare_arrays(progress=_progress, **options)
    emit(as_json, result.to_dict(), result.summary)


def _progress(region: str) -> None:
    click.echo(f"Working on {region}", err=True)
