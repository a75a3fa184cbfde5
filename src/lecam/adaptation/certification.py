"""Bring labelled target rows to bear on a record. They never change a model."""

import hashlib
from dataclasses import replace

import numpy as np

from lecam.adaptation.predictor import Predictor
from lecam.adaptation.queue import Queue, fingerprints
from lecam.data.findings import Finding
from lecam.data.sampling import Sample
from lecam.results.record import Record
from lecam.risk.labelled import labelled_risk, labels_needed, look_level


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
    if predictor.outcome.count and (y < 0).any():
        findings.append(
            Finding("new_class", f"Labelled rows of a class that the source lacks count as errors: {(y < 0).sum():,}.")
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
        earlier = record.evidence.labelled  # a random sample is not outweighed by chosen rows that look better
        evidence = replace(record.evidence, observed=max(observed, earlier.estimate if earlier else 0))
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
