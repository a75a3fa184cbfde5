"""Predict each reference haplotype without its owner, and learn the weights that do it best."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import minimize

from lecam.genomics.hla.groups import fingerprints, mixed, number, starts_of
from lecam.genomics.hla.pairs import Panel
from lecam.genomics.hla.prior import Contexts, Weights, features

PULL = 3.0
"""The precision of the Gaussian prior that holds weights near their initial values where the data say little."""
STEPS = 30


@dataclass(frozen=True, eq=False)
class Others:
    """What the other owners hold: copies of each owner's cells, and copies and features of its contexts."""

    cells: np.ndarray
    contexts: np.ndarray
    features: np.ndarray


class LeaveOut:
    """An index of a panel's rows, which stays valid while their counts change.

    A step is an owner's haplotype up to one locus, and a cell is a context with the allele that follows it. Cells and
    contexts are numbered for each owner apart; `_shared_cell` and `_shared_context` join them across owners.
    """

    def __init__(self, panel: Panel, contexts: Contexts) -> None:
        self.contexts = contexts
        steps, sizes, loci, parts = [], [], [], []
        prefix, count, cells = fingerprints(panel.owners), 0, 0
        cell_of = []
        for locus, alleles in enumerate(panel.haplotypes.T):
            step, row = number(prefix := mixed(prefix, alleles))
            kinds, keys = contexts.keys(panel.haplotypes[row, :locus], panel.populations[row])
            owners, allele = panel.owners[row, None], alleles[row, None]
            cell, place = number(mixed(mixed(keys, allele), owners).ravel())
            at, kind = np.divmod(place, len(kinds))
            parts.append((keys.ravel()[place], allele[at, 0], owners[at, 0], kinds[kind]))
            steps.append(step + count)
            cell_of.append(cell + cells)
            sizes.append(np.full(len(row), len(kinds)))
            loci.append(np.full(len(row), locus))
            count, cells = count + len(row), cells + len(place)
        key, allele, owner, kind = (np.concatenate(part) for part in zip(*parts, strict=True))
        self._steps, self._locus = np.array(steps), np.concatenate(loci)
        columns = np.concatenate(cell_of)
        self._cells = sparse.csr_array((np.ones(len(columns)), columns, starts_of(np.concatenate(sizes))))
        self._context, example = number(mixed(key, owner))
        self._shared_cell, self._shared_context = number(mixed(key, allele))[0], number(key[example])[0]
        self._kind = kind[example]
        self._context_of_shared = np.empty(self._shared_cell.max() + 1, dtype=int)
        self._context_of_shared[self._shared_cell] = self._shared_context[self._context]
        self._even = 1 / np.array([alphabet.known for alphabet in contexts.alphabets])[self._locus]

    def _by_step(self, counts: np.ndarray) -> np.ndarray:
        return np.bincount(self._steps.ravel(), np.tile(counts, len(self._steps)))

    def others(self, counts: np.ndarray, own: np.ndarray) -> Others:
        """Take each owner's `own` copies from the `counts` of all."""
        mine = self._by_step(own) @ self._cells
        shared = np.bincount(self._shared_cell, mine if own is counts else self._by_step(counts) @ self._cells)
        whole = shared[self._shared_cell]
        rest = (whole - mine).clip(0)

        def left(total: np.ndarray, removed: np.ndarray) -> np.ndarray:
            everyone = np.bincount(self._context_of_shared, total)[self._shared_context]
            return (everyone - np.bincount(self._context, removed)).clip(0)

        copies, variety = left(shared, mine), left(shared.clip(max=1), whole.clip(max=1) - rest.clip(max=1))
        return Others(rest, copies, features(copies, variety))

    def _fractions(self, others: Others, weights: Weights) -> tuple[np.ndarray, ...]:
        """Each cell's weighted copies and its context's, and each step's sums of those."""
        weight = weights.of(self._kind, others.features)
        parts, totals = weight[self._context] * others.cells, (weight * others.contexts)[self._context]
        unseen = weights.unseen[self._locus]
        return parts, totals, self._cells @ parts + unseen * self._even, self._cells @ totals + unseen

    def log_frequency(self, others: Others, weights: Weights) -> np.ndarray:
        """Each row's log probability under the prior that is made without its owner."""
        *_, part, total = self._fractions(others, weights)
        return np.log(part / total)[self._steps].sum(0)

    def learn(self, panel: Panel, start: Weights) -> Weights:
        """The weights under which left-out haplotypes are likeliest."""
        others, copies, size = self.others(panel.counts, panel.own), self._by_step(panel.counts), start.kinds.size
        centres = np.array([np.bincount(self._kind, x, len(start.kinds)) for x in others.features])
        centres = centres / np.bincount(self._kind, minlength=len(start.kinds)).clip(1)
        centred = others.features - centres[:, self._kind]

        def flat(weights: Weights) -> np.ndarray:  # centred features make the search several times shorter
            kinds = weights.kinds.copy()
            kinds[:, 0] += (kinds[:, 1:] * centres.T).sum(1)
            return np.concatenate([kinds.ravel(), np.log(weights.unseen)])

        def unflat(x: np.ndarray) -> Weights:
            kinds = x[:size].reshape(-1, 3).copy()
            kinds[:, 0] -= (kinds[:, 1:] * centres.T).sum(1)
            return Weights(kinds, np.exp(x[size:]))

        def objective(x: np.ndarray) -> tuple[float, np.ndarray]:
            parts, totals, part, total = self._fractions(others, weights := unflat(x))
            up, down = copies / part, copies / total
            pull = np.bincount(self._context, parts * (up @ self._cells) - totals * (down @ self._cells))
            kinds = [np.bincount(self._kind, y, len(start.kinds)) for y in (pull, *(pull * centred))]
            unseen = weights.unseen * np.bincount(self._locus, up * self._even - down)
            gradient = np.concatenate([np.column_stack(kinds).ravel(), unseen])
            away = x - initial
            return PULL * away @ away / 2 - copies @ np.log(part / total), PULL * away - gradient

        initial = flat(Weights.initial(self.contexts))
        bounds = np.column_stack([initial - 15, initial + 15])
        options = {"maxfun": STEPS, "ftol": 1e-5}
        return unflat(minimize(objective, flat(start), jac=True, method="L-BFGS-B", bounds=bounds, options=options).x)
