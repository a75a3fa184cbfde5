"""What the results of all fields share, and `load`."""

import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any, Self

import pandas as pd

from lecam.data.files import write_table
from lecam.data.findings import Finding
from lecam.data.trust import Trusted
from lecam.report.terminal import summary
from lecam.results import folder
from lecam.results.record import Check, Record, Risk

_FIELDS = {
    "tables": ("table_result", "TableResult"),
    "images": ("image_result", "ImageResult"),
    "control": ("control_result", "ControlResult"),
    "cells": ("cell_result", "CellResult"),
}
Tables = Mapping[str, pd.DataFrame | Path]
"""A result's CSV files by name: each a frame, or a file to copy."""


class Result(ABC):
    """A model for the target, the source model beside it, and what is known of the risk. Each field adds its own."""

    def __init__(self, record: Record, tables: Tables, inputs: Iterable[Path] = ()) -> None:
        self.record, self._tables, self._inputs = record, tables, list(inputs)

    @property
    def verdict(self) -> str:
        """deploy, refuse or inconclusive."""
        return self.record.verdict

    @property
    def reason(self) -> str:
        """Why, in plain words."""
        return self.record.reason

    @property
    def task(self) -> str:
        """classification or regression."""
        return self.record.task

    @property
    def strategy(self) -> str:
        """source-only, class-shares, weighting, simulate or blend."""
        return self.record.strategy

    @property
    def risk(self) -> Risk:
        """The target model's risk on the target: estimate, lower, upper and budget."""
        return self.record.risk

    @property
    def unadapted_risk(self) -> Risk:
        """The source model's risk on the target."""
        return self.record.unadapted_risk

    @property
    def assumptions(self) -> list[str]:
        """What has to be true for the verdict to hold."""
        return self.record.assumptions

    @property
    def findings(self) -> list[Finding]:
        """What the run noticed."""
        return self.record.findings

    @property
    def checks(self) -> list[Check]:
        """Every safeguard, including those that were not run."""
        return self.record.checks

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
        """Write the result folder. It appears whole or not at all, and replaces only a result, if `overwrite`."""
        folder.check_destination(path := Path(path), overwrite, self._inputs)
        with folder.drafting(path) as draft:
            self._write_models(draft)
            for name, table in self._tables.items():
                if isinstance(table, pd.DataFrame):
                    write_table(table, draft / name)
                else:
                    with folder.reading(table.parent, name):
                        shutil.copyfile(table, draft / name)
            folder.write_record(draft, self.record, self.report())
            folder.write_checksums(draft, self.record)
        return path

    def write_predictions(
        self: Any, data: Any, output: str | os.PathLike[str], domain: str = "target"
    ) -> tuple[int, list[str]]:
        """Write what `predictions` gives, in a field that has it, and give its number of rows and any notes on them."""
        write_table(table := self.predictions(data, domain), output)
        return len(table), table.attrs.get("notes", [])

    def to_dict(self) -> dict[str, Any]:
        """The contents of `result.json`."""
        return self.record.to_dict()

    def __str__(self) -> str:
        return summary(self.record)

    def __repr__(self) -> str:
        return f"<lecam.Result {self.verdict}, {self.strategy}, {self.risk}>"

    @abstractmethod
    def report(self) -> str:
        """The self-contained HTML report."""

    @classmethod
    @abstractmethod
    def open(cls, path: Path, record: Record, trusted: Trusted) -> Self:
        """The result in a folder whose record has been read."""

    @abstractmethod
    def _write_models(self, draft: Path) -> None:
        """Write the model file, and any other that is the field's own."""


def load(path: str | os.PathLike[str], trusted: Iterable[Any] = ()) -> Any:
    """Open a saved result. No code in it is run; a class of your own loads only if it is listed in `trusted`."""
    record = folder.read_record(path := Path(path))
    with folder.reading(path, folder.RECORD):
        module, name = _FIELDS[record.field]
    return getattr(import_module(f"lecam.api.{module}"), name).open(path, record, Trusted(trusted))
