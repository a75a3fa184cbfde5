"""A record in the light of labelled target samples, whatever the field."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np

from lecam.data.findings import Finding
from lecam.results.record import Record
from lecam.risk.labelled import labelled_risk, labels_needed, look_level
from lecam.risk.losses import Loss


@dataclass(frozen=True)
class Labelled:
    """Samples that no model was trained on: labels, both models' answers, fingerprints and independent units.

    A class that the source lacks is -1. `is_random` says whether they were drawn at random from the target.
    """

    y: np.ndarray
    answers: np.ndarray
    source_answers: np.ndarray
    prints: np.ndarray
    units: np.ndarray
    is_random: bool


def with_labels(record: Record, loss: Loss, labelled: Labelled, findings: list[Finding]) -> Record:
    """These labels replace those given before, unless only those were random."""
    y, prints, findings = labelled.y, labelled.prints, list(findings)
    if not len(y):
        return replace(record, label_findings=findings)
    if loss.costs is not None and (new := (y < 0).sum()):
        message = f"Labelled {record.samples} of a class that the source lacks count as errors: {new:,}."
        findings.append(Finding("new_class", message))
    target, source = loss.values(labelled.answers, y), loss.values(labelled.source_answers, y)
    observed = loss.observed(target, y)
    if not labelled.is_random:
        message = (
            f"The {len(y):,} labelled {record.samples} (mean loss {observed:.3g}) certify nothing: they are not "
            "the top of "
            "to_label.csv, without gaps. If they were drawn at random from the target, say so with --random-sample."
        )
        earlier = record.evidence.labelled  # a random sample is not outweighed by chosen rows that look better
        evidence = replace(record.evidence, observed=max(observed, earlier.estimate if earlier else 0))
        return replace(record, evidence=evidence, label_findings=[Finding("labels_not_random", message), *findings])

    digest = hashlib.sha256(np.sort(prints ^ (y + 0.0).view(np.uint64)).tobytes()).hexdigest()[:16]
    looks = list(dict.fromkeys([*record.looks, digest]))
    alpha = look_level(record.settings.alpha, looks.index(digest) + 1)
    interval, unadapted = (labelled_risk(loss, losses, y, labelled.units, alpha) for losses in (target, source))
    evidence = replace(record.evidence, labelled=interval, observed=observed)
    if interval is None:
        findings.append(Finding("too_few_labels", f"{len(y)} labels are too few for an interval on an unbounded loss."))
    if evidence.contradicted:
        findings.append(
            Finding("assumption_refuted", "The labels show a higher risk than the label-free interval allowed.")
        )
    record = replace(record, evidence=evidence, labelled_unadapted=unadapted, looks=looks, label_findings=findings)
    return with_labels_needed(replace(record, rows=record.rows | {"labelled": len(y)}), loss)


def with_labels_needed(record: Record, loss: Loss) -> Record:
    """Add how many labels the next look needs: at the very least, and if the risk is as estimated."""
    budget, alpha = record.settings.budget, look_level(record.settings.alpha, len(record.looks) + 1)
    risks = {"at_least": 0.0, "at_half_the_budget": budget / 2, "at_the_estimate": record.risk.estimate}
    needed = {
        name: None if risk is None else labels_needed(loss, risk, record.loss_variation, budget, alpha)
        for name, risk in risks.items()
    }
    return replace(record, labels_needed=needed)
