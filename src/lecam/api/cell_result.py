"""The result for single cells."""

import os
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from shutil import copyfile
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from lecam.api.outputs import check_outputs
from lecam.api.result import Result
from lecam.data.drafts import draft_of
from lecam.data.files import read_table
from lecam.data.names import find, require
from lecam.data.trust import Trusted
from lecam.errors import InputError
from lecam.genomics.cells.answers import Answers, name_prints, score
from lecam.genomics.cells.contents import KINDS, Contents
from lecam.genomics.cells.files import CellData, anndata, h5py, open_cells, write_annotated, write_cells
from lecam.genomics.cells.model import UNKNOWN
from lecam.genomics.cells.problem import labels_in
from lecam.genomics.cells.simulator import CellSimulator
from lecam.report.cells import cell_report, cell_summary
from lecam.results import archive, folder
from lecam.results.record import Record

if TYPE_CHECKING:
    from lecam.genomics.cells.run import Run

MOST_TO_LABEL = 20_000
CELL, ROW = "cell", "target_row"


class CellResult(Result):
    """Models of the cell types for both platforms, the count kernel between them, and what is known of the risk."""

    def __init__(
        self,
        record: Record,
        contents: Contents,
        tables: dict[str, pd.DataFrame | Path],
        write_copy: Callable[[Path], object],
        inputs: Iterable[Path] = (),
    ) -> None:
        super().__init__(record, tables, inputs)
        self._contents, self._write_copy = contents, write_copy

    @classmethod
    def of(cls, run: "Run", target: Any, cells: CellData, inputs: Iterable[Path]) -> Self:
        """The result of a run on `target`, which was opened as `cells`."""
        names, order = cells.obs.index, run.contents.queue.order[:MOST_TO_LABEL]
        classes = [*run.contents.model.types, UNKNOWN]
        spelt = pd.Index([str(name) for name in classes], dtype=object)
        additions = {
            "obs/lecam_prediction": pd.Categorical.from_codes(run.probabilities.argmax(1), spelt),
            "obs/lecam_probability": run.probabilities.max(1).astype(np.float32),
            "obsm/lecam_probabilities": run.probabilities.astype(np.float32),
            "uns/lecam_classes": spelt.to_numpy(),
        }
        to_label = {ROW: order + 1, CELL + "_id" * (run.record.label == CELL): names[order], run.record.label: None}
        tables: dict[str, pd.DataFrame | Path] = {
            folder.PREDICTIONS: _table(names, run.probabilities, classes),
            folder.TO_LABEL: pd.DataFrame(to_label),
        }
        target = target if isinstance(target, anndata.AnnData) else Path(target).resolve()
        write_copy = partial(write_annotated, target, names=names, additions=additions)
        return cls(run.record, run.contents, tables, write_copy, inputs)

    @property
    def classes(self) -> list[Any]:
        """The source's types and then "unknown", in the order of the probabilities."""
        return [*self._contents.model.types, UNKNOWN]

    @property
    def simulator(self) -> CellSimulator:
        """The fitted kernel, with `describe()` and `sample(cells)`."""
        return self._contents.simulator

    def predict(self, data: Any, domain: str = "target") -> np.ndarray:
        """Types for an AnnData or an .h5ad file of cells from the "target", the "source", or either ("mixed")."""
        return np.array(self.classes, dtype=object)[self.predict_proba(data, domain).argmax(1)]

    def predict_proba(self, data: Any, domain: str = "target") -> np.ndarray:
        """Probabilities, in the order of `classes`."""
        return self._score(data, domain)[1]

    def predictions(self, data: Any, domain: str = "target") -> pd.DataFrame:
        """The table that `lecam predict` writes: `cell`, `prediction`, and the probabilities."""
        cells, probabilities, _ = self._score(data, domain)
        return _table(cells.obs.index, probabilities, self.classes)

    def write_simulated(self, data: Any, output: Path, seed: int = 0) -> int:
        """Write source cells as the target's platform would read them, whole or not at all, and count them."""
        if Path(output).suffix.lower() != ".h5ad":
            raise InputError(f"Cannot write {output}: it must be an .h5ad file.")
        check_outputs([output], [data], overwrite=True)
        simulated = self.simulator.sample(data, seed)
        with draft_of(output) as draft:
            write_cells(simulated, draft)
        return len(simulated)

    def certify(self, labelled: Any, *, random_sample: bool = False) -> Self:
        """Update the verdict with labelled target cells, and return this result.

        `labelled` is a table that names the cells, as `to_label.csv` does, or an AnnData or .h5ad file of them. They
        must be the top of `to_label.csv`, or declared a `random_sample`. Give all the labels so far, each time.
        """
        label, queue = self.record.label, self._contents.queue
        is_file = isinstance(labelled, str | os.PathLike) and Path(labelled).suffix.lower() == ".h5ad"
        if is_file or isinstance(labelled, anndata.AnnData):
            cells, _, answers = self._score(labelled, "target")
            name, labels = cells.name, labels_in(cells, label)
        else:
            name, labels, answers = self._listed(labelled)
        y = self._contents.model.outcome(label).encode(labels, name)
        if np.isnan(y).all():
            raise InputError(f"Column {label!r} of {name} holds no labels.")
        self.record = queue.certified(self.record, answers, y, random_sample)
        return self

    def report(self) -> str:
        """The self-contained HTML report."""
        return cell_report(self.record, self._contents)

    def __str__(self) -> str:
        return cell_summary(self.record)

    @classmethod
    def open(cls, path: Path, record: Record, trusted: Trusted) -> Self:
        with folder.reading(path, folder.MODEL):
            contents = archive.unpack((path / folder.MODEL).read_bytes(), KINDS, [].__getitem__)
        return cls(record, contents, folder.saved_tables(path), partial(_copy_cells, path.resolve()))

    def _write_models(self, draft: Path) -> None:
        (draft / folder.MODEL).write_bytes(archive.pack(self._contents, KINDS))
        self._write_copy(draft / folder.CELLS)

    def _score(self, data: Any, domain: str) -> tuple[CellData, np.ndarray, Answers]:
        if domain not in ("target", "source", "mixed"):
            raise InputError(f"domain must be target, source or mixed, not {domain!r}.")
        model, reading = self._contents.model, self.simulator.reading
        with open_cells(data, "data", reading.layer) as cells:
            return cells, *score(model, cells, reading.place(cells, model.genes, "the model"), domain)

    def _listed(self, labelled: Any) -> tuple[str, pd.Series, Answers]:
        """A table's name, its labels, and the answers for the target cells that it lists by row or by name."""
        label, known = self.record.label, self._contents.queue.answers
        cell = CELL + "_id" * (label == CELL)
        has_words = any(isinstance(name, str) for name in self._contents.model.types)
        table = read_table(labelled, as_text=[cell, label] if has_words else [cell])
        columns = list(table.frame)
        labels = table.frame[require(label, columns, table.name)]
        names = table.frame[require(cell, columns, table.name)][labels.notna()]
        if numbers := find(ROW, columns):  # which tell apart cells that share a name
            rows = pd.Index(np.arange(1, len(known.names) + 1)).get_indexer(table.frame[numbers][labels.notna()])
        else:
            lookup = pd.Series(np.arange(len(known.names)), known.names)
            rows = lookup[~lookup.index.duplicated(keep=False)].reindex(name_prints(names), fill_value=-1).to_numpy()
        if (strangers := (rows < 0) | (known.names[rows] != name_prints(names))).any():
            fault = f"is not the target's at that {ROW}" if numbers else "is not in the target exactly once"
            raise InputError(f"The cell {names[strangers].iloc[0]!r} of {table.name} {fault}.")
        return table.name, labels.dropna(), known[rows]


def _copy_cells(result: Path, destination: Path) -> None:
    with folder.reading(result, folder.CELLS):
        h5py.File(result / folder.CELLS).close()  # which finds a file that is cut short
    copyfile(result / folder.CELLS, destination)


def _table(names: pd.Index, probabilities: np.ndarray, classes: list[Any]) -> pd.DataFrame:
    answers = np.array(classes, dtype=object)[probabilities.argmax(1)]
    columns = {f"probability_{name}": p.round(8) for name, p in zip(classes, probabilities.T, strict=True)}
    return pd.DataFrame({CELL: names, "prediction": answers} | columns)
