"""The label-free certificate: test the simulation against the target, and estimate the error rate from it."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from lecam.adaptation.options import Options
from lecam.data.findings import Finding
from lecam.data.sampling import Sample, effective_rows, mean_and_variance
from lecam.data.schema import Schema
from lecam.diagnosis.critics import Mismatch, Side, mismatch
from lecam.genomics.cells.changes import changed_groups, moved_shares
from lecam.genomics.cells.counts import components, normalised
from lecam.genomics.cells.fitting import FEWEST_KNOWN, Fit
from lecam.genomics.cells.training import FOLDS, Labelled, Trained
from lecam.risk.gate import Evidence
from lecam.risk.intervals import Interval
from lecam.risk.outlook import Outlook, no_signal, too_few
from lecam.risk.partition import Cells, cut, partition_distance, reweighted_risk

COMPONENTS = 20


@dataclass(frozen=True)
class Assessment:
    """The evidence for the gate, and what it rests on. `status` is fits, doubtful or refuted.

    `changed` and `moved` are the cells that the kernel does not explain, and `by_type` is each type's error rate.
    """

    evidence: Evidence
    status: str
    mismatch: Mismatch
    changed: np.ndarray
    unadapted: Interval | None = None
    by_type: np.ndarray | None = None
    moved: np.ndarray | None = None


def assess(fit: Fit, unknown: float, options: Options) -> Assessment:
    """Gather what can be said of the target's error rate, of whose cells the share `unknown` got that answer."""
    drawn, flags, changed = fit.drawn, _flags(fit, options), changed_groups(fit)
    gap = _mismatch(fit, drawn[np.unique(drawn.origin, return_index=True)[1]], options)
    outlook = _outlook(fit, fit.for_target, gap, options)
    risk, partition = outlook.risk, outlook.partition
    if (least := max(gap.lower, partition.lower)) > options.tolerance and not _has(flags, "too_few_cells"):
        reason = (
            f"No count kernel explains the target: simulated cells differ from the target's by at least {least:.2f} "
            f"(tolerance {options.tolerance:g}), as they can when donors differ. The cells are labelled all the "
            "same, but the accuracy is unknown."
        )
        return Assessment(Evidence(refutation=reason, flags=flags), "refuted", gap, changed)
    if max(gap.estimate, least) > options.tolerance or _has(flags, "one_type"):
        message = "The cells do not support the kernel well enough to estimate the accuracy without labels."
        return Assessment(Evidence(flags=[*flags, Finding("unsupported", message)]), "doubtful", gap, changed)

    flags += no_signal(outlook, options.alpha, 0.0, "cells")
    groups = fit.explanation.groups.cells
    new = min(float(normalised(groups) @ fit.explanation.comparison.is_new), unknown)
    before = _outlook(fit, fit.for_source, gap, options).risk
    moved = moved_shares(fit, options.alpha)
    in_doubt = min(float(fit.shares @ moved + normalised(groups) @ changed), 1)
    risk = replace(risk, upper=risk.upper + in_doubt * (1 - risk.upper))
    # "Unknown" is taken to be right for the new groups and wrong for strays, but the upper end allows for neither.
    risk = Interval(
        (1 - unknown) * risk.estimate + unknown - new, (1 - unknown) * risk.lower, (1 - unknown) * risk.upper + unknown
    )
    before = Interval(*((1 - unknown) * value + unknown for value in (before.estimate, before.lower, before.upper)))
    return Assessment(Evidence(risk, None, partition, flags), "fits", gap, changed, before, outlook.by_class, moved)


def source_errors(fit: Fit) -> np.ndarray:
    """The source model's held-out error rate on each type of the source."""
    cells = fit.explanation.source
    wrong = fit.for_source.held_out(cells.counts, cells.fold).argmax(1) != cells.y
    return np.bincount(cells.y, wrong) / np.bincount(cells.y)


def _mismatch(fit: Fit, drawn: Labelled, options: Options) -> Mismatch:
    """How well a critic tells simulated cells, one for each source cell, from the target's."""
    points = components(sparse.vstack([drawn.counts, fit.explanation.known], format="csr"), COMPONENTS, options.seed)
    simulated = Side.of(Sample(points[: len(drawn.y)]), drawn.weights(fit.shares), options.seed)
    target = Side.of(Sample(points[len(drawn.y) :]), None, options.seed)
    return mismatch(Schema.numbers(points.shape[1]), simulated, target, options.alpha, options.seed)


def _outlook(fit: Fit, model: Trained, gap: Mismatch, options: Options) -> Outlook:
    """A model's outlook if the kernel is true. Cells are grouped by their lead in logits, as probabilities saturate."""
    drawn, known = fit.drawn, fit.explanation.known
    cells = np.arange(known.shape[0])
    # The same mix of fold models scores both sides, or their outputs would differ for that reason alone.
    ours, theirs = model.held_out(drawn.counts, drawn.fold), model.held_out(known, cells % FOLDS)
    losses, weights = 1.0 * (ours.argmax(1) != drawn.y), drawn.weights(fit.shares + 1e-12)
    leads = [np.ptp(np.sort(logits, axis=1)[:, -2:], axis=1) for logits in (ours, theirs)]
    edges = cut(leads[0], weights)
    simulated = Cells(np.searchsorted(edges, leads[0]), weights, drawn.origin)
    target = Cells(np.searchsorted(edges, leads[1]), np.ones(len(cells)), cells)
    partition = partition_distance(simulated.shares * simulated.rows, target.shares * target.rows, options.alpha)
    risk = reweighted_risk(losses, simulated, target, 1.0, options.alpha)

    # The saved model averages the folds', so it gains on them: by its own probabilities, this much.
    kept = model.blend.probabilities(model.voices.scores(known), np.diff(known.indptr))
    polish = min(float(np.mean(kept.max(1) - kept[cells, theirs.argmax(1)])), risk.estimate / 3)
    worst = max(1 - float(fit.shares.max()), 1.5 * risk.upper)
    upper = min(risk.upper + gap.unexplained * (worst - risk.upper) + options.gamma, 1.0)
    fewest = np.floor(len(cells) * max(risk.lower * (1 - gap.unexplained) - 2 * polish, 0))  # errors come whole
    risk = Interval(risk.estimate - polish, float(fewest) / len(cells), upper)
    advantage, variance = mean_and_variance((drawn.y != fit.shares.argmax()) - losses, weights, drawn.origin)
    by_type = np.bincount(drawn.y, losses) / np.bincount(drawn.y)
    return Outlook(risk, partition, advantage, float(np.sqrt(variance)), by_type, variation=1.0)


def _flags(fit: Fit, options: Options) -> list[Finding]:
    """Reasons to withhold a deploy, however well the simulation matches."""
    found = fit.explanation
    n, m = effective_rows(found.source.y * 0.0, found.source.weights(fit.shares + 1e-12)), found.known.shape[0]
    shortage = too_few(int(n), m, options.alpha, options.tolerance, "cells")
    flags = [
        Finding("too_few_cells", f"{flag.message} Source cells are counted in the target's mix.") for flag in shortage
    ]
    if found.comparison.is_new.any():
        message = (
            "The target seems to hold a type that the source lacks; only labels can show that all of it was found."
        )
        flags.append(Finding("new_type", message))
    if np.sort(fit.shares)[-2] * m < max(FEWEST_KNOWN, 0.01 * m):
        message = "The target has few cells beyond one type, so capture cannot be told from a difference in type."
        flags.append(Finding("one_type", message))
    best, rival = found.mixtures
    lead, variance = mean_and_variance(best.likelihood - rival.likelihood)
    differ = np.mean(best.membership.argmax(1) != rival.membership.argmax(1))
    if differ > options.tolerance and lead <= ndtri(1 - options.alpha) * np.sqrt(variance):
        message = f"Another kernel fits the cells as well, and under it {differ:.0%} of them would be of other types."
        flags.append(Finding("ambiguous_kernel", message))
    return flags


def _has(flags: list[Finding], code: str) -> bool:
    return any(flag.code == code for flag in flags)
