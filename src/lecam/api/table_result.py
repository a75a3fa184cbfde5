"""The result for tables."""

import os
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from lecam.adaptation.certification import certified
from lecam.adaptation.queue import fingerprints
from lecam.adaptation.watch import FEWEST_ROWS, Watch
from lecam.api.answers import Answers
from lecam.api.result import Result, Tables
from lecam.api.storage import Contents, read_contents, read_watch, write_contents, write_watch
from lecam.data.files import read_table
from lecam.data.interpreting import Reading
from lecam.data.limits import fitted_rows
from lecam.data.names import require
from lecam.data.sampling import Sample
from lecam.data.stream import Stream
from lecam.data.table import Table
from lecam.data.trust import Trusted
from lecam.data.writing import format_of, write_pieces
from lecam.errors import InputError
from lecam.results import folder
from lecam.results.record import Record

if TYPE_CHECKING:
    from lecam.simulators.simulator import Simulator


class TableResult(Result):
    """A model for the target, the source model beside it, and what is known of the risk.

    Rows are a file, a folder of Parquet files, a frame or an array, of any length; a dict or a Series is one row.
    A `scheduler`, a Dask address or client, has them worked on there.
    """

    def __init__(
        self,
        record: Record,
        contents: Contents,
        watch: Watch | None,
        tables: Tables,
        trusted: Trusted,
        inputs: Iterable[Path] = (),
        scratch: TemporaryDirectory | None = None,
    ) -> None:
        super().__init__(record, tables, inputs)
        self.contents, self._predictor = contents, contents.predictor
        self._watch, self._trusted = watch, trusted
        self._scratch = scratch  # holds a long target's predictions for as long as the result lives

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
        kernel = thaw(self.contents.kernel, self._trusted).bind(schema)
        return Simulator(schema, kernel, self.record.simulator["shares"], [], self.contents.text_columns)

    @property
    def watch(self) -> Watch:
        """What `monitor` compares later rows with. A result saved without it has the rows in `to_label.csv`."""
        if self._watch is None and isinstance(path := self._tables[folder.TO_LABEL], Path):
            rows = self._rows(Table.of(read_table(path, as_text=True).cells, self.contents.reading()))
            if not self.contents.queue.is_top(fingerprints(self._predictor, rows.x)):
                raise InputError(f"This result is monitored from {path}, whose rows have been changed.")
            self._watch = Watch.of(self._predictor, rows, "source") if rows.unit_count >= FEWEST_ROWS else None
        if self._watch is None:
            raise InputError(f"Monitoring needs a result fitted to at least {FEWEST_ROWS} independent target rows.")
        return self._watch

    def predict(self, rows: Any, domain: str = "target", *, scheduler: Any = None) -> np.ndarray:
        """Labels for rows from the "target", the "source", or either ("mixed")."""
        decide = partial(self._predictor.decide, domain=domain)
        return self._predictor.outcome.decode(self._scored(rows, domain, scheduler, decide))

    def predict_proba(self, rows: Any, domain: str = "target", *, scheduler: Any = None) -> np.ndarray:
        """Class probabilities, in the order of `classes`."""
        if self.classes is None:
            raise InputError("This result predicts a number, so it has no class probabilities.")
        return self._scored(rows, domain, scheduler, np.asarray)

    def predictions(self, rows: Any, domain: str = "target", *, scheduler: Any = None) -> pd.DataFrame:
        """The table that `lecam predict` writes: identifiers, `prediction`, and class probabilities."""
        tabulate = partial(self.contents.tabulate, domain=domain)
        answers = Answers(self.contents, self._stream(rows, scheduler), domain, tabulate)
        table = pd.concat(answers, ignore_index=True)
        table.attrs["notes"] = answers.notes
        return table

    def write_predictions(
        self, rows: Any, output: str | os.PathLike[str], domain: str = "target", *, scheduler: Any = None
    ) -> tuple[int, list[str]]:
        """Write that table without holding it, and give its number of rows and any notes on them."""
        return write_predictions(self.contents, self._stream(rows, scheduler), output, domain)

    def write_simulated(
        self, rows: Any, output: str | os.PathLike[str], seed: int = 0, *, scheduler: Any = None
    ) -> int:
        """Write source rows as the target instrument would read them, and give their number."""
        return self.simulator.write(rows, output, seed, scheduler)

    def certify(self, labelled: Any, *, random_sample: bool = False) -> Self:
        """Update the verdict with labelled target rows, and return this result.

        They must be the top of `to_label.csv`, or declared a `random_sample`. Give all the labels so far, each
        time: every new set gets a smaller share of alpha, so that looking again keeps the stated confidence.
        """
        if not self.take_labels(stream := self._stream(labelled), random_sample):
            raise InputError(f"Column {self._predictor.outcome.name!r} of {stream.head.name} holds no labels.")
        return self

    def take_labels(self, stream: Stream, random_sample: bool) -> bool:
        """Certify with a table's labelled rows, if it has any; of very many, with as many as the fit took."""
        predictor = self._predictor
        label = require(predictor.outcome.name, stream.header, stream.head.name)
        most = self.record.rows.get("target_fitted", max(self.record.rows["target"], fitted_rows(len(stream.header))))
        reading = self.contents.reading(with_labels=True)
        table = Table.of(stream.sample(most, self.record.settings.seed, label, reading).cells, reading)
        y = predictor.outcome.encode(table.frame[label], table.name)
        if (known := ~np.isnan(y)).any():
            rows = self._rows(table)[known]
            self.record = certified(self.record, predictor, self.contents.queue, rows, y[known], random_sample)
        return bool(known.any())

    def report(self) -> str:
        """The self-contained HTML report."""
        from lecam.report.tables import table_report

        return table_report(self.record, self.contents.profiles)

    @classmethod
    def open(cls, path: Path, record: Record, trusted: Trusted) -> Self:
        return cls(record, read_contents(path, trusted), read_watch(path), folder.saved_tables(path), trusted)

    def _write_models(self, draft: Path) -> None:
        write_contents(draft, self.contents)
        if self._watch is not None:
            write_watch(draft, self._watch)

    def _rows(self, table: Table) -> Sample:
        return Sample.of(self._predictor.encode(table.frame, table.name), self.contents.groups(table))

    def _stream(self, rows: Any, scheduler: Any = None) -> Stream:
        return Stream(self._named(rows), scheduler)

    def _named(self, rows: Any) -> Any:
        """An array, a dict or a Series as a frame."""
        if isinstance(rows, Mapping | pd.Series):
            return pd.DataFrame([dict(rows)] if all(np.ndim(cell) == 0 for _, cell in rows.items()) else rows)
        if not isinstance(rows, np.ndarray) or rows.ndim != 2:
            return rows
        if rows.shape[1] != len(names := self._predictor.schema.names):
            raise InputError(f"An array needs the model's {len(names)} features in order, not {rows.shape[1]}.")
        return pd.DataFrame(rows, columns=names).infer_objects()

    def _scored(self, rows: Any, domain: str, scheduler: Any, finish: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        if scheduler is None and (x := self._predictor.schema.encode_plain(rows)) is not None:
            self._predictor.check_rows(x, domain)
            return finish(self._predictor.scores(x, domain))
        stream = self._stream(rows, scheduler)
        return np.concatenate(list(Answers(self.contents, stream, domain, lambda _, scores: finish(scores))))


def write_predictions(
    contents: Contents,
    stream: Stream,
    output: str | os.PathLike[str],
    domain: str = "target",
    fitted: Reading | None = None,
) -> tuple[int, list[str]]:
    """See `TableResult.write_predictions`."""
    form = format_of(output)
    tabulate = partial(contents.tabulate, domain=domain)
    answers = Answers(contents, stream, domain, lambda table, scores: form.piece(tabulate(table, scores)), fitted)
    write_pieces(form, answers, output)
    return answers.rows, answers.notes
