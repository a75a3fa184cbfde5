"""Bring labelled target rows to bear on a record. They never change a model."""

from dataclasses import replace

import numpy as np

from lecam.adaptation.predictor import Predictor
from lecam.adaptation.queue import Queue, fingerprints
from lecam.data.findings import Finding
from lecam.data.sampling import Sample
from lecam.results.labels import Labelled, with_labels
from lecam.results.record import Record


def certified(
    record: Record, predictor: Predictor, queue: Queue, rows: Sample, y: np.ndarray, random_sample: bool
) -> Record:
    """The record in the light of these labels, which replace those given before, unless only those were random."""
    prints, findings = fingerprints(predictor, rows.x), []
    if not (fresh := queue.is_fresh(rows, prints)).all():
        findings.append(
            Finding(
                "labels_trained_on",
                f"Labelled rows that were trained on, or whose group was, cannot certify: {(~fresh).sum():,} "
                "are left out.",
            )
        )
    rows, y, prints = rows[fresh], y[fresh], prints[fresh]
    if not len(y):
        return replace(record, label_findings=findings)
    answers, source_answers = (predictor.decide(predictor.scores(rows.x, d), d) for d in ("target", "source"))
    labelled = Labelled(y, answers, source_answers, prints, rows.units, random_sample or queue.is_top(prints))
    return with_labels(record, predictor.loss, labelled, findings)
