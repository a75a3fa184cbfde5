"""The object that `transfer` and `load` return."""

import os
import shutil
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from lecam.adaptation.certification import certified
from lecam.api.storage import Contents, read_contents, write_contents
from lecam.data.files import Table, read_table, write_table
from lecam.data.findings import Finding
from lecam.data.names import require
from lecam.data.problem import group_codes
from lecam.data.sampling import Sample
from lecam.data.trust import Trusted
from lecam.errors import InputError
from lecam.report.terminal import summary
from lecam.results import folder
from lecam.results.record import Check, Record, Risk

if TYPE_CHECKING:
    from lecam.simulators.simulator import Simulator


class Result:
    """A model for the target, the source model beside it, and what is known of the risk."""

    def __init__(
        self,
        record: Record,
        contents: Contents,
        tables: dict[str, pd.DataFrame | Path],
        trusted: Trusted,
        inputs: Iterable[Path] = (),
    ) -> None:
        self.record = record
        self._contents, self._predictor = contents, contents.predictor
        self._tables, self._trusted, self._inputs = tables, trusted, list(inputs)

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
        return self._contents.tabulate(table, self._scores(table, domain), domain)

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

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
        """Write the result folder. It appears whole or not at all, and replaces only a result, if `overwrite`."""
        folder.check_destination(path := Path(path), overwrite, self._inputs)
        with folder.drafting(path) as draft:
            write_contents(draft, self._contents)
            for name, table in self._tables.items():
                if isinstance(table, Path):
                    shutil.copyfile(table, draft / name)
                else:
                    write_table(table, draft / name)
            folder.write_record(draft, self.record, self.report())
        return path

    def report(self) -> str:
        """The self-contained HTML report."""
        from lecam.report.html import render

        return render(self.record, self._contents.profiles)

    def to_dict(self) -> dict[str, Any]:
        """The contents of `result.json`."""
        return self.record.to_dict()

    def read(self, rows: Any) -> Table:
        """Read rows as this result's own tables were read."""
        return read_table(rows, as_text=self._contents.text_columns)

    def __str__(self) -> str:
        return summary(self.record)

    def __repr__(self) -> str:
        return f"<lecam.Result {self.verdict}, {self.strategy}, {self.risk}>"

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


def load(path: str | os.PathLike[str], trusted: Iterable[Any] = ()) -> Result:
    """Open a saved result. No code in it is run; a class of your own loads only if it is listed in `trusted`."""
    path, trust = Path(path), Trusted(trusted)
    record = folder.read_record(path)
    tables: dict[str, pd.DataFrame | Path] = {
        name: path.resolve() / name for name in (folder.PREDICTIONS, folder.TO_LABEL)
    }
    return Result(record, read_contents(path, trust), tables, trust)
