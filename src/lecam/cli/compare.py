"""`lecam compare`: all strategies side by side."""

from typing import Any

import click

from lecam.cli.common import emit
from lecam.cli.tables import image_options, job_options, progress_bar


@click.command("compare")
@job_options(label_required=False)
@image_options
def command(as_json: bool, **options: Any) -> None:
    """Compare all strategies, scored on the target's labels."""
    with progress_bar(7 if options["label"] else None) as progress:
        from lecam.api.compare import compare
        from lecam.report.terminal import comparison_summary

        table = compare(progress=progress, **options)
    rows = table.astype(object).where(table.notna(), None).to_dict("records")
    emit(as_json, table.attrs | {"rows": rows}, lambda: comparison_summary(table))
