"""Apply a model to every cell of a data set, and bring labels to bear on its answers."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from lecam.data.findings import Finding
from lecam.genomics.cells.counts import with_values
from lecam.genomics.cells.files import CellData
from lecam.genomics.cells.model import Model
from lecam.results.labels import Labelled, with_labels
from lecam.results.record import Record
from lecam.risk.losses import Loss

BLOCK_CELLS, BLOCK_CELLS_BY_COLUMN = 10_000, 50_000


@dataclass(frozen=True)
class Answers:
    """For each cell: the codes that the two models answer, and fingerprints of its name and of its counts."""

    target: np.ndarray
    source: np.ndarray
    names: np.ndarray
    prints: np.ndarray

    def __getitem__(self, cells: np.ndarray) -> "Answers":
        return Answers(self.target[cells], self.source[cells], self.names[cells], self.prints[cells])


def score(model: Model, data: CellData, position: np.ndarray, domain: str = "target") -> tuple[np.ndarray, Answers]:
    """Every cell's probabilities for this domain, and its answers. `position` places the data's genes in the model."""
    cells = np.arange(len(data.obs))
    step = BLOCK_CELLS_BY_COLUMN if getattr(data.matrix, "format", None) == "csc" else BLOCK_CELLS
    parts = []
    for start in range(0, len(cells), step):
        counts = data.take(cells[start : start + step], position, len(model.genes))
        parts.append((model.probabilities(counts, domain), model.source.probabilities(counts), fingerprints(counts)))
    probabilities, on_source, prints = map(np.concatenate, zip(*parts, strict=True))
    return probabilities, Answers(probabilities.argmax(1), on_source.argmax(1), name_prints(data.obs.index), prints)


def fingerprints(counts: csr_array) -> np.ndarray:
    """A number for each cell's counts; 0 if it has none."""
    keys = pd.util.hash_array(np.arange(1, counts.shape[1] + 1))
    return with_values(counts, counts.data.astype(np.uint64)) @ keys


def name_prints(names: pd.Index | pd.Series) -> np.ndarray:
    """A number for each name."""
    return pd.util.hash_array(np.array([str(name).strip() for name in names], dtype=object))


def error_rate(types: int) -> Loss:
    """The loss. "Unknown" is one more class: the right answer for a cell of any type that the source lacks."""
    return Loss("error_rate", 1 - np.eye(types + 1))


@dataclass(frozen=True)
class Queue:
    """The target's answers, its cells in the order of `to_label.csv`, and the fingerprints of those trained on."""

    answers: Answers
    order: np.ndarray
    taught: np.ndarray

    @classmethod
    def of(cls, answers: Answers, taught: np.ndarray, seed: int) -> "Queue":
        """Put the cells that were not trained on in random order."""
        taught = taught[taught != 0]
        fresh = np.flatnonzero(~np.isin(answers.prints, taught))
        return cls(answers, np.random.default_rng([seed, 4]).permutation(fresh), taught)

    def certified(self, record: Record, answers: Answers, y: np.ndarray, random_sample: bool) -> Record:
        """The record in the light of these cells' labels: codes, NaN where missing, and -1 for a new type."""
        answers, y, findings = answers[~np.isnan(y)], y[~np.isnan(y)], []
        if (taught := np.isin(answers.prints, self.taught)).any():
            message = f"Labelled cells that were trained on cannot certify: {taught.sum():,} are left out."
            findings.append(Finding("labels_trained_on", message))
        once = ~taught & ~pd.Index(answers.prints ^ answers.names).duplicated()
        if not once.any():
            return replace(record, label_findings=findings)
        answers, y, types = answers[once], y[once], len(record.by_class)
        if new := int((y < 0).sum()):
            message = f'Labelled cells of a type that the source lacks, where only "unknown" is right: {new:,}.'
            findings.append(Finding("new_class", message))
        is_top = np.array_equal(np.sort(answers.prints), np.sort(self.answers.prints[self.order[: len(y)]]))
        truth, units = np.where(y < 0, types, y), np.arange(len(y))
        labelled = Labelled(truth, answers.target, answers.source, answers.prints, units, random_sample or is_top)
        return with_labels(record, error_rate(types), labelled, findings)
