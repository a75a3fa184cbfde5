"""A haplotype as a mosaic of copies from the reference: the model of Li and Stephens.

The model moves in *steps*: runs of the array's sites that are too close for recombination to matter.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from lecam.genomics.array.compiled import compiled
from lecam.genomics.array.neighbours import BLOCK, Mosaic, Neighbours

STATES, DEPTH = 640, 32
STEP_CM = 0.001
LEAST_GAP = 1e-5
LEAST_MISMATCH = 2e-4
LEARNING_ROUNDS, LEARNING_HAPLOTYPES = 3, 150
HASTE = 2.0
"""Copies end this much sooner than is likeliest. The best copy is not the only relative, so hedging pays."""
_ZERO, _ONE = np.float32(0), np.float32(1)


@dataclass(frozen=True)
class CopyingModel:
    """The steps along a window, and how often copies end and mismatch."""

    starts: np.ndarray
    """Each step's first site, and then the number of sites. No step crosses a block."""
    gaps: np.ndarray
    """How many times a copy is expected to end since the step before."""
    panel_size: int
    mismatch: float = LEAST_MISMATCH

    @classmethod
    def initial(cls, centimorgans: np.ndarray, panel_size: int) -> Self:
        """A starting point for `learn`. Larger panels hold closer relatives, whose copies are longer."""
        starts = [0]
        for site, position in enumerate(centimorgans):
            if site and (site % BLOCK == 0 or position - centimorgans[starts[-1]] > STEP_CM):
                starts.append(site)
        edges = np.array([*starts, len(centimorgans)])
        middles = np.add.reduceat(centimorgans, starts) / np.diff(edges)
        gaps = np.diff(middles, prepend=middles[0]) * 75 / np.sqrt(panel_size)
        return cls(edges, np.maximum(gaps, LEAST_GAP), panel_size)

    def learn(self, panel: np.ndarray, rng: np.random.Generator, *, trust: float) -> Self:
        """Fit the gaps by EM, copying reference haplotypes from the other people.

        The present gaps, up to a common scale, count for as much as `trust` observed ends each.
        """
        chosen = rng.permutation(panel.shape[1])[:LEARNING_HAPLOTYPES]
        neighbours, known = Neighbours(panel, panel[:, chosen]), np.full(len(panel), 255, np.uint8)
        model = self
        for _ in range(LEARNING_ROUNDS):
            ended = np.zeros(len(self.gaps))
            for k, haplotype in enumerate(chosen):
                mosaic = neighbours.mosaic(slice(k, k + 1), states=STATES, depth=DEPTH, without=haplotype // 2)
                ended += model.posterior(neighbours.queries[k : k + 1], known, mosaic)[1]
            ends = ended * model.gaps / -np.expm1(-model.gaps)  # a gap can hide several
            prior = self.gaps * (ends.sum() + 1) / (len(chosen) * self.gaps.sum() + 1)
            model = replace(model, gaps=np.maximum((ends + trust) / (len(chosen) + trust / prior), LEAST_GAP))
        return replace(model, gaps=HASTE * model.gaps)

    def with_errors(self, rate: float) -> Self:
        """The model for calls of which this share are wrong."""
        return replace(self, mismatch=min(LEAST_MISMATCH + rate / 2 * self.starts[-1] / len(self.gaps), 0.5))

    def places(self, variants: np.ndarray, sites: np.ndarray) -> np.ndarray:
        """Where variants lie, in steps, given their positions and the sites'."""
        return np.interp(variants, sites, np.repeat(np.arange(len(self.gaps)), np.diff(self.starts)))

    def posterior(self, haplotypes: np.ndarray, known: np.ndarray, mosaic: Mosaic) -> tuple[np.ndarray, np.ndarray]:
        """The chance of each state, (steps, states), and that a copy ended before each step, summed over haplotypes.

        These are packed, (haplotypes, blocks), and only the bits in `known` were observed. The next call writes over
        the first result, since fresh memory costs as much as the sums do.
        """
        shape = 2, len(self.gaps), mosaic.alleles.shape[1]
        weights, partial = self._memory[: np.prod(shape)].reshape(shape)
        weights.fill(0)
        ended, totals = np.zeros((2, len(weights)), np.float32)
        scratch = partial, *np.ones((2, weights.shape[1]), np.float32), totals
        # A new copy starts in any of the states: they stand in for the whole panel.
        rows, numbers = self.kept_rows, (np.float32(1 / weights.shape[1]), np.float32(self.mismatch))
        for query in haplotypes:
            observed = query, known, self.blocks, self._masks, mosaic.alleles, mosaic.kept, rows
            _forward_backward(*observed, self._leave, *numbers, *scratch, weights, ended)
        return weights, ended

    @cached_property
    def blocks(self) -> np.ndarray:
        """Each step's block."""
        return self.starts[:-1] // BLOCK

    @cached_property
    def kept_rows(self) -> np.ndarray:
        """The row of a mosaic's `kept` that applies on entering each step, and one more."""
        return np.append(np.where(self.starts[:-1] % BLOCK, -1, self.blocks), -1)

    @cached_property
    def _memory(self) -> np.ndarray:
        return np.empty(2 * len(self.gaps) * STATES, np.float32)

    @cached_property
    def _masks(self) -> np.ndarray:
        return ((1 << np.diff(self.starts)) - 1 << self.starts[:-1] % BLOCK).astype(np.uint8)

    @cached_property
    def _leave(self) -> np.ndarray:
        return np.r_[1, -np.expm1(-self.gaps[1:]), 1].astype(np.float32)


@compiled
def _forward_backward(
    query: np.ndarray,
    known: np.ndarray,
    blocks: np.ndarray,
    masks: np.ndarray,
    alleles: np.ndarray,
    kept: np.ndarray,
    rows: np.ndarray,
    leave: np.ndarray,
    entry: float,
    mismatch: float,
    partial: np.ndarray,
    running: np.ndarray,
    fits: np.ndarray,
    totals: np.ndarray,
    weights: np.ndarray,
    ended: np.ndarray,
) -> None:
    """Add one haplotype's posterior to `weights` and `ended`. Each step is scaled by the total at the one before."""
    steps, states = partial.shape
    total = _ONE
    for step in range(steps - 1, -1, -1):
        _fit(alleles[blocks[step]], query[blocks[step]], masks[step] & known[blocks[step]], mismatch, fits)
        keeps, now = kept[rows[step + 1]], partial[step]
        stay, enter, total = (_ONE - leave[step + 1]) / total, leave[step + 1] * entry, _ZERO
        for k in range(states):
            value = (running[k] * keeps[k] * stay + enter) * fits[k]
            now[k] = running[k] = value
            total += value
        totals[step] = total
    total = _ONE / entry
    for step in range(steps):
        _fit(alleles[blocks[step]], query[blocks[step]], masks[step] & known[blocks[step]], mismatch, fits)
        keeps, now, summed = kept[rows[step]], partial[step], weights[step]
        jumped = leave[step] * entry * total
        stay, jump, total = (_ONE - leave[step]) / totals[step], jumped / totals[step], _ZERO
        ended[step] += jumped if step else _ZERO
        for k in range(states):
            value = running[k] * keeps[k] * stay + jump
            summed[k] += now[k] * value
            value *= fits[k]
            running[k] = value
            total += value


@compiled
def _fit(alleles: np.ndarray, query: int, mask: int, mismatch: float, fits: np.ndarray) -> None:
    """Each state's chance of giving the observed alleles."""
    for k in range(len(fits)):
        fits[k] = mismatch if np.uint8((alleles[k] ^ query) & mask) else _ONE
