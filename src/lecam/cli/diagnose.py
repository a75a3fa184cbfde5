"""`lecam diagnose`: what kind of shift is this?"""

from typing import Any

import click

from lecam.cli.common import emit
from lecam.cli.tables import job_options, progress_bar, random_sample_option


@click.command("diagnose")
@job_options(label_required=False)
@random_sample_option
def command(as_json: bool, **options: Any) -> None:
    """Say what kind of shift there is, and what to do about it."""
    with progress_bar(7 if options["label"] else 4) as progress:
        from lecam.api.diagnose import diagnose
        from lecam.report.terminal import diagnosis_summary

        diagnosis = diagnose(progress=progress, **options)
    emit(as_json, diagnosis.to_dict(), lambda: diagnosis_summary(diagnosis))
