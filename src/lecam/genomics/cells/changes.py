"""Cells that were given a type, but that the kernel does not explain. A general critic is nearly blind to a few."""

import numpy as np

from lecam.data.sampling import effective_rows
from lecam.genomics.cells.counts import log_likelihoods, normalised
from lecam.genomics.cells.fitting import Fit
from lecam.genomics.cells.training import FOLDS
from lecam.risk.intervals import margin

LEVELS = np.array([0.5, 0.75, 0.9])


def changed_groups(fit: Fit) -> np.ndarray:
    """Which of the target's groups have genes that no source type has, and are under half filled by simulated cells."""
    groups, drawn = fit.explanation.groups, fit.drawn
    nearest = (log_likelihoods(drawn.counts, groups.profiles, 1.0) + np.log(groups.cells)).argmax(1)
    filled = np.bincount(nearest, drawn.weights(fit.shares), len(groups.cells)) / normalised(groups.cells)
    return fit.explanation.comparison.has_strange_genes & (filled < 0.5)


def moved_shares(fit: Fit, alpha: float) -> np.ndarray:
    """For each type, the share of the target cells given it that lean to another type more than simulated cells do.

    As with the critic, only part of such an excess shows, so a significant one is tripled.
    """
    model, drawn, known, types = fit.for_target, fit.drawn, fit.explanation.known, len(fit.shares)
    scores = model.held_out(drawn.counts, drawn.fold), model.held_out(known, np.arange(known.shape[0]) % FOLDS)
    ours, theirs = (logits - logits.mean(1, keepdims=True) for logits in scores)
    weights, answers, moved = drawn.weights(model.blend.shares), (ours.argmax(1), theirs.argmax(1)), np.zeros(types)
    for k in np.intersect1d(*answers):
        own, seen, others = answers[0] == k, answers[1] == k, np.arange(types) != k
        edges = np.quantile(ours[own][:, others], LEVELS, axis=0, weights=weights[own], method="inverted_cdf")
        excess = ((theirs[seen][:, others] > edges[:, None]).mean(1) - (1 - LEVELS[:, None])).max()
        cells = effective_rows(np.zeros(own.sum()), weights[own], drawn.origin[own])
        if excess > margin(cells, seen.sum(), alpha / types**2):
            moved[k] = min(3 * excess, 1)
    return moved
