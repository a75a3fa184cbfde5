"""`lecam demo`: the main job on data with a known answer."""

from pathlib import Path

import click

from lecam.cli.common import emit, json_option, seed_option
from lecam.cli.tables import overwrite_option, progress_bar


@click.command("demo")
@click.option("-o", "--output", metavar="DIR", type=Path, help="Save the result and its report here.")
@overwrite_option
@seed_option
@json_option
def command(output: Path | None, overwrite: bool, seed: int, as_json: bool) -> None:
    """Run the main job on handwritten digits with a planted fault."""
    with progress_bar(7) as progress:
        from lecam.api.demo import demo_tables
        from lecam.api.transfer import transfer
        from lecam.report.terminal import planted_beside_found

        source, target, kernel = demo_tables(seed)
        digits = target.pop("digit")
        result = transfer(source, target, "digit", output=output, overwrite=overwrite, seed=seed, progress=progress)
    before, after = (float((result.predict(target, domain) == digits).mean()) for domain in ("source", "target"))
    parts = [
        "Handwritten digits, read by 16 light sensors. The target's sensors were degraded and its labels hidden.",
        planted_beside_found(kernel.describe(), result.record.simulator),
        str(result),
        f"By the hidden labels, the true accuracy on the target is {before:.1%} before and {after:.1%} after.",
        f"The report is {output / 'report.html'}." if output else "Add -o DIR to save the model and the report.",
    ]
    truth = {"planted": kernel.describe(), "true_accuracy": {"before": before, "after": after}}
    emit(as_json, result.to_dict() | truth, lambda: "\n\n".join(parts))
