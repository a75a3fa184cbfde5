"""`lecam hla`: from coarse HLA typings to phased two-field haplotypes."""

from pathlib import Path
from typing import Any

import click

from lecam.cli.common import emit, json_option, seed_option
from lecam.cli.tables import finish, random_sample_option, require_deploy_option

FILE: dict[str, Any] = {"type": Path, "metavar": "FILE"}


@click.command("hla")
@click.argument("typings", type=Path)
@click.option("--reference", **FILE, help="Haplotype frequencies, or two-field typings. [default: phase TYPINGS alone]")
@click.option("-o", "--output", **FILE, help="Write each person's haplotype pairs, best first.")
@click.option("--genotypes", **FILE, help="Write each person's likeliest genotype and pairs, as GL strings.")
@click.option("--frequencies", **FILE, help="Write these people's haplotype frequencies, with intervals.")
@click.option("--report", **FILE, help="Write an HTML report.")
@click.option(
    "--method",
    type=click.Choice(["simulation", "em", "append"]),
    default="simulation",
    show_default=True,
    help="Trained on simulated typings; exact EM; or appending :01.",
)
@click.option("--top", default=10, show_default=True, help="The most pairs to list for a person.")
@click.option("--loci", metavar="A,B,...", help="The loci to infer. [default: all of the reference's]")
@click.option("--id", metavar="COLUMN", help="The column that names people. [default: found by its name]")
@click.option("--population", metavar="COLUMN", help="The column of populations. [default: found by its name]")
@click.option("--pooled", is_flag=True, help="Ignore populations.")
@click.option(
    "--blank",
    type=click.Choice(["untyped", "homozygous"]),
    default="untyped",
    show_default=True,
    help="What one allele beside a blank means.",
)
@click.option("--reference-size", type=int, metavar="N", help="People behind a frequency table. [default: estimated]")
@click.option("--truth", **FILE, help="Two-field typings of some of these people, to test the answers on.")
@random_sample_option
@click.option("--max-risk", type=float, help="The budget for the share of wrong alleles. [default: half a guess's]")
@click.option("--alpha", default=0.05, show_default=True, help="The chance that an interval may miss.")
@require_deploy_option
@seed_option
@json_option
def command(as_json: bool, require_deploy: bool, **options: Any) -> None:
    """Infer phased two-field HLA haplotypes from coarser typings.

    TYPINGS has a row for each person, with two columns for each locus or one of GL strings:

    \b
        sample,A_1,A_2,B_1,B_2
        P1,A*01,A*02:01,B*08,B*44

    This is a research tool, not validated for clinical use.
    """
    from lecam.api.hla import infer_hla

    result = infer_hla(**options)
    emit(as_json, result.to_dict(), result.__str__)
    written = [str(options[name]) for name in ("output", "genotypes", "frequencies", "report") if options[name]]
    click.echo(
        f"\nSaved {', '.join(written)}." if written else "\nNothing was saved; -o FILE saves the pairs.", err=True
    )
    finish(result.verdict, require_deploy)
