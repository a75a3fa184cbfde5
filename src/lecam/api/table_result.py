"""The result for tables."""

import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from lecam.adaptation.certification import certified
from lecam.api.result import Result
from lecam.api.storage import Contents, read_contents, write_contents
from lecam.data.files import Table, read_table, write_table
from lecam.data.names import require
from lecam.data.problem import group_codes, skipped_rows
from lecam.data.sampling import Sample
from lecam.data.trust import Trusted
from lecam.errors import InputError
from lecam.results import folder
from lecam.results.record import Record

if TYPE_CHECKING:
    from lecam.simulators.simulator import Simulator


class TableResult(Result):
    """A model for the target, the source model beside it, and what is known of the risk."""

    def __init__(
        self,
        record: Record,
        contents: Contents,
        tables: dict[str, pd.DataFrame | Path],
        trusted: Trusted,
        inputs: Iterable[Path] = (),
    ) -> None:
        super().__init__(record, tables, inputs)
        self._contents, self._predictor = contents, contents.predictor
        self._trusted = trusted

    @property
    def classes(self) -> list[Any] | None:
        """The classes, in the order of the probabilities; None for regression."""
        return self._predictor.outcome.classes

    @cached_property
    def simulator(self) -> "Simulator":
        """The fitted kernel, with `describe()` and `sample(rows)`."""
        from lecam.kernels.saving import thaw  # only the simulator needs torch
        from lecam.simulators.simulator import Simulator

        schema = self._predictor.schema
        kernel = thaw(self._contents.kernel, self._trusted).bind(schema)
        return Simulator(schema, kernel, self.record.simulator["shares"], [], self._contents.text_columns)

    def predict(self, rows: Any, domain: str = "target") -> np.ndarray:
        """Labels for a file, frame or array of rows from the "target", the "source", or either ("mixed")."""
        return self._predictor.outcome.decode(self._predictor.decide(self._scores(rows, domain), domain))

    def predict_proba(self, rows: Any, domain: str = "target") -> np.ndarray:
        """Class probabilities, in the order of `classes`."""
        if self.classes is None:
            raise InputError("This result predicts a number, so it has no class probabilities.")
        return self._scores(rows, domain)

    def predictions(self, rows: Any, domain: str = "target") -> pd.DataFrame:
        """The table that `lecam predict` writes: identifiers, `prediction`, and class probabilities."""
        table = self.read(rows)
        answers = self._contents.tabulate(table, self._scores(table, domain), domain)
        answers.attrs["notes"] = [finding.message for finding in skipped_rows(table)]
        return answers

    def write_simulated(self, rows: Any, output: str | os.PathLike[str], seed: int = 0) -> int:
        """Write source rows as the target instrument would read them, and give their number."""
        write_table(table := self.simulator.sample(rows, seed), output)
        return len(table)

    def certify(self, labelled: Any, *, random_sample: bool = False) -> Self:
        """Update the verdict with labelled target rows, and return this result.

        They must be the top of `to_label.csv`, or declared a `random_sample`. Give all the labels so far, each
        time: every new set gets a smaller share of alpha, so that looking again keeps the stated confidence.
        """
        table, predictor = self.read(labelled), self._predictor
        y = predictor.outcome.encode(
            table.frame[require(predictor.outcome.name, list(table.frame), table.name)], table.name
        )
        if np.isnan(y).all():
            raise InputError(f"Column {predictor.outcome.name!r} of {table.name} holds no labels.")
        groups = group_codes(table.frame, self._contents.group)
        if self._contents.group and groups is None:
            raise InputError(f"The rows are grouped by {self._contents.group!r}, which {table.name} lacks.")
        rows, known = Sample.of(predictor.encode(table.frame, table.name), groups), ~np.isnan(y)
        self.record = certified(self.record, predictor, self._contents.queue, rows[known], y[known], random_sample)
        return self

    def report(self) -> str:
        """The self-contained HTML report."""
        from lecam.report.tables import table_report

        return table_report(self.record, self._contents.profiles)

    def read(self, rows: Any) -> Table:
        """Read rows as this result's own tables were read."""
        return read_table(rows, as_text=self._contents.text_columns)

    @classmethod
    def open(cls, path: Path, record: Record, trusted: Trusted) -> Self:
        return cls(record, read_contents(path, trusted), folder.saved_tables(path), trusted)

    def _write_models(self, draft: Path) -> None:
        write_contents(draft, self._contents)

    def _scores(self, rows: Any, domain: str) -> np.ndarray:
        schema = self._predictor.schema
        if isinstance(rows, np.ndarray) and rows.ndim == 2:
            if rows.shape[1] != len(schema.names):
                raise InputError(
                    f"An array needs the model's {len(schema.names)} features in order, not {rows.shape[1]}."
                )
            rows = pd.DataFrame(rows, columns=schema.names).infer_objects()
        table = self.read(rows)
        x = self._predictor.encode(table.frame, table.name, domain)
        self._predictor.check_rows(x, domain)
        return self._predictor.scores(x, domain)
