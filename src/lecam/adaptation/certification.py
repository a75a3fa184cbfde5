"""Bring labelled target rows to bear on a record. They never change a model."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from lecam.adaptation.predictor import Predictor
from lecam.data.findings import Finding
from lecam.data.sampling import Sample
from lecam.results.record import Record
from lecam.risk.labelled import labelled_risk, labels_needed, look_level


@dataclass(frozen=True)
class Queue:
    """Fingerprints of the target's rows in the order of `to_label.csv`, and of the rows that were trained on."""

    waiting: np.ndarray
    taught: np.ndarray

    def is_top(self, prints: np.ndarray) -> bool:
        """Whether these rows are exactly the first so many in the queue."""
        return np.array_equal(np.sort(prints), np.sort(self.waiting[: len(prints)]))


def fingerprints(predictor: Predictor, x: np.ndarray) -> np.ndarray:
    """A number for each row's features, in single precision so that it survives a spreadsheet."""
    cells = np.nan_to_num(x[:, ~np.isin(predictor.schema.names, predictor.dead)], nan=-7.7e37).clip(-1e38, 1e38)
    prints = np.zeros(len(x), dtype=np.uint64)
    for column in (cells.astype(np.float32) + np.float32(0)).view(np.uint32).T:  # adding 0 turns -0 into 0
        prints = (prints ^ (prints >> np.uint64(29)) ^ column) * np.uint64(0x9E3779B97F4A7C15)
    return prints


def unused(prints: np.ndarray, taught: np.ndarray) -> np.ndarray:
    """Which rows were not trained on. Of rows that look alike, as many are dropped as were trained on."""
    if not len(taught):
        return np.ones(len(prints), dtype=bool)
    used = pd.Series(taught).value_counts().reindex(prints, fill_value=0).to_numpy()
    return pd.Series(prints).groupby(prints).cumcount().to_numpy() >= used


def certified(
    record: Record, predictor: Predictor, queue: Queue, rows: Sample, y: np.ndarray, random_sample: bool
) -> Record:
    """The record in the light of these labels, which replace any given before."""
    prints, findings = fingerprints(predictor, rows.x), []
    if not (fresh := unused(prints, queue.taught)).all():
        findings.append(
            Finding(
                "labels_trained_on",
                f"Labelled rows that the model was trained on cannot certify it: {(~fresh).sum():,} are left out.",
            )
        )
    rows, y, prints = rows[fresh], y[fresh], prints[fresh]
    if not len(y):
        return replace(record, label_findings=findings)
    if predictor.outcome.count and (y < 0).any():
        findings.append(
            Finding(
                "new_class",
                f"Labelled rows of a class that the source lacks count as errors: {(y < 0).sum():,}.",
            )
        )
    loss = predictor.loss
    target, source = (
        loss.values(predictor.decide(predictor.scores(rows.x, domain), domain), y) for domain in ("target", "source")
    )
    observed = float(np.average(target, weights=loss.weights(y.astype(int) + 1, np.ones(len(y)))))
    if not (random_sample or queue.is_top(prints)):
        message = (
            f"The {len(y):,} labelled rows (mean loss {observed:.3g}) certify nothing: they are not the top of "
            "to_label.csv, without gaps. If they were drawn at random from the target, say so with --random-sample."
        )
        evidence = replace(record.evidence, observed=max(observed, record.evidence.observed or 0))
        return replace(record, evidence=evidence, label_findings=[Finding("labels_not_random", message), *findings])

    digest = hashlib.sha256(np.sort(prints ^ (y + 0.0).view(np.uint64)).tobytes()).hexdigest()[:16]
    looks = list(dict.fromkeys([*record.looks, digest]))
    alpha = look_level(record.settings.alpha, looks.index(digest) + 1)
    interval, unadapted = (labelled_risk(loss, losses, y, rows.units, alpha) for losses in (target, source))
    evidence = replace(record.evidence, labelled=interval, observed=observed)
    if interval is None:
        findings.append(Finding("too_few_labels", f"{len(y)} labels are too few for an interval on an unbounded loss."))
    if evidence.contradicted:
        findings.append(
            Finding("assumption_refuted", "The labels show a higher risk than the label-free interval allowed.")
        )
    record = replace(record, evidence=evidence, labelled_unadapted=unadapted, looks=looks, label_findings=findings)
    return with_labels_needed(replace(record, rows=record.rows | {"labelled": len(y)}), predictor)


def with_labels_needed(record: Record, predictor: Predictor) -> Record:
    """Add how many labels the next look needs: at the very least, and if the risk is as estimated."""
    budget, alpha = record.settings.budget, look_level(record.settings.alpha, len(record.looks) + 1)
    risks = {"at_least": 0.0, "at_half_the_budget": budget / 2, "at_the_estimate": record.risk.estimate}
    needed = {
        name: None if risk is None else labels_needed(predictor.loss, risk, record.loss_variation, budget, alpha)
        for name, risk in risks.items()
    }
    return replace(record, labels_needed=needed)
