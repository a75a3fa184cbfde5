"""A haplotype as a mosaic of copies from the reference: Li and Stephens's model, with copies of several ages.

A copy from a close relative is long and exact, and shares rare alleles. One from a distant relative is short, and
shares only common ones. The model moves in *steps*: runs of the array's sites too close for recombination to matter.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from lecam.genomics.array.compiled import compiled
from lecam.genomics.array.neighbours import BLOCK, Mosaic, Neighbours

AGES = 3
STATES, DEPTH = 640, 16
STEP_CM = 0.005
LEAST_GAP_CM = 1e-5
LEARNING_ROUNDS, LEARNING_HAPLOTYPES = 3, 120
_ZERO, _ONE = np.float32(0), np.float32(1)


class Posterior(NamedTuple):
    """What some haplotypes copy."""

    weights: np.ndarray
    """(steps, ages, states), summing at each step to the number of haplotypes."""
    counts: np.ndarray
    """(4, steps, ages): the probability of that age, of a mismatch in it, of having left it, and of entering it."""


@dataclass(frozen=True)
class CopyingModel:
    """The steps along a window, and the rates at which copies end and mismatch."""

    starts: np.ndarray
    """Each step's first site, and then the number of sites. No step crosses a block."""
    gaps: np.ndarray
    """Centimorgans from the step before."""
    panel_size: int
    rates: np.ndarray
    """For each age, the copies that end per centimorgan."""
    shares: np.ndarray
    mismatch: np.ndarray

    @classmethod
    def initial(cls, centimorgans: np.ndarray, panel_size: int) -> Self:
        """A starting point for `learn`. Larger panels hold closer relatives."""
        starts = [0]
        for site, position in enumerate(centimorgans):
            if site and (site % BLOCK == 0 or position - centimorgans[starts[-1]] > STEP_CM):
                starts.append(site)
        edges = np.array([*starts, len(centimorgans)])
        middles = np.add.reduceat(centimorgans, starts) / np.diff(edges)
        gaps = np.maximum(np.diff(middles, prepend=middles[0]), LEAST_GAP_CM)
        rates = np.array([10.0, 60.0, 350.0]) / np.sqrt(panel_size)
        return cls(edges, gaps, panel_size, rates, np.array([0.08, 0.45, 0.47]), np.array([3e-4, 2e-3, 1e-2]))

    @property
    def mean_rate(self) -> float:
        """Copies that end per centimorgan, over all ages."""
        return float(1 / (self.shares / self.rates).sum())

    def with_errors(self, rate: float) -> Self:
        """The model for calls of which this share are wrong."""
        sites_per_step = self.starts[-1] / len(self.gaps)
        return replace(self, mismatch=np.minimum(self.mismatch + rate / 2 * sites_per_step, 0.5))

    def places(self, variants: np.ndarray, sites: np.ndarray) -> np.ndarray:
        """Where variants lie, in steps, given their positions and the sites'."""
        return np.interp(variants, sites, np.repeat(np.arange(len(self.gaps)), np.diff(self.starts)))

    def posterior(self, haplotypes: np.ndarray, known: np.ndarray, mosaic: Mosaic) -> Posterior:
        """Sum the posteriors of packed (haplotypes, blocks), of which only the bits in `known` were observed."""
        steps, states = len(self.gaps), mosaic.alleles.shape[1]
        found = Posterior(np.zeros((steps, AGES, states), np.float32), np.zeros((4, steps, AGES), np.float32))
        alpha, beta = np.empty_like(found.weights), np.ones((AGES, states), np.float32)
        for query in haplotypes:
            _forward_backward(query, known, mosaic.alleles, mosaic.kept, *self._tables, alpha, beta, *found)
        return found

    def learn(self, panel: np.ndarray, rng: np.random.Generator, *, trust: float) -> Self:
        """Fit the rates and the gaps by EM, copying reference haplotypes from the other people.

        The gaps that the model starts with count for as much as `trust` recombinations each.
        """
        chosen = rng.permutation(panel.shape[1])[:LEARNING_HAPLOTYPES]
        neighbours, known = Neighbours(panel, panel[:, chosen]), np.full(len(panel), 255, np.uint8)

        def counts(model: CopyingModel, k: int) -> np.ndarray:
            mosaic = neighbours.mosaic(slice(k, k + 1), states=STATES, depth=DEPTH, without=chosen[k] // 2)
            return model.posterior(neighbours.queries[k : k + 1], known, mosaic).counts.astype(float)

        model = self
        for _ in range(LEARNING_ROUNDS):
            time, wrong, left, entered = np.sum([counts(model, k) for k in range(len(chosen))], axis=0)
            expected = np.outer(model.gaps, model.rates)
            ends = left * expected / -np.expm1(-expected)  # a gap can hide several ends
            rates = (ends.sum(axis=0) + 1) / (model.gaps @ time + 1 / self.rates)
            gaps = (ends.sum(axis=1) + trust) / (time @ rates + trust / self.gaps)
            model = replace(
                model,
                rates=rates,
                gaps=np.maximum(gaps, LEAST_GAP_CM),
                shares=(entered.sum(axis=0) + 1) / (entered.sum() + AGES),
                mismatch=(wrong.sum(axis=0) + 1) / (time.sum(axis=0) + 1 / self.mismatch),
            )
        return model

    @cached_property
    def _tables(self) -> tuple[np.ndarray, ...]:
        first = self.starts[:-1]
        masks = ((1 << np.diff(self.starts)) - 1 << first % BLOCK).astype(np.uint8)
        leave = -np.expm1(-np.outer(self.gaps, self.rates))
        numbers = leave, self.shares / self.panel_size, self.mismatch
        return first, masks, *(values.astype(np.float32) for values in numbers)


@compiled
def _forward_backward(
    query: np.ndarray,
    known: np.ndarray,
    alleles: np.ndarray,
    kept: np.ndarray,
    first: np.ndarray,
    masks: np.ndarray,
    leave: np.ndarray,
    entry: np.ndarray,
    mismatch: np.ndarray,
    alpha: np.ndarray,
    beta: np.ndarray,
    weights: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Add one haplotype's posterior to `weights` and `counts`. Each step is scaled by the sum at the one before."""
    steps, _, states = alpha.shape
    mass, wrong = np.empty((steps, AGES), np.float32), np.empty((1, states), np.float32)[0]
    moves = np.empty((3, AGES), np.float32)
    stays, jumps, entries = moves[0], moves[1], moves[2]
    for step in range(steps):
        block = first[step] // BLOCK
        keeps = kept[len(alleles) if first[step] % BLOCK else block]
        _compare(alleles[block], query[block], masks[step] & known[block], wrong)
        total, leaving = _ZERO, _ZERO
        for age in range(AGES):
            total += mass[step - 1, age] if step else _ONE
            leaving += mass[step - 1, age] * leave[step, age] if step else _ONE
        for age in range(AGES):
            stay, enter = (_ONE - leave[step, age]) / total if step else _ZERO, leaving / total * entry[age]
            before, loss, summed = alpha[step - 1, age] if step else keeps, _ONE - mismatch[age], _ZERO
            for k in range(states):
                value = (before[k] * keeps[k] * stay + enter) * (_ONE - loss * wrong[k])
                alpha[step, age, k] = value
                summed += value
            mass[step, age] = summed
    for age in range(AGES):
        stays[age], jumps[age] = _ZERO, _ONE / (mass[-1, 0] + mass[-1, 1] + mass[-1, 2])
    keeps = kept[-1]
    for step in range(steps - 1, -1, -1):
        block = first[step] // BLOCK
        _compare(alleles[block], query[block], masks[step] & known[block], wrong)
        entering, total, leaving = _ZERO, _ZERO, _ZERO
        for age in range(AGES):
            stay, jump, loss = stays[age], jumps[age], _ONE - mismatch[age]
            time, errors, summed = _ZERO, _ZERO, _ZERO
            for k in range(states):
                value = beta[age, k] * keeps[k] * stay + jump
                weight = alpha[step, age, k] * value
                weights[step, age, k] += weight
                time += weight
                errors += weight * wrong[k]
                value *= _ONE - loss * wrong[k]
                beta[age, k] = value
                summed += value
            counts[0, step, age] += time
            counts[1, step, age] += errors
            entries[age] = summed * entry[age]
            entering += entries[age]
            total += mass[step - 1, age]
        if step:
            keeps = kept[len(alleles) if first[step] % BLOCK else block]
            for age in range(AGES):
                stays[age], jumps[age] = (_ONE - leave[step, age]) / total, leave[step, age] * entering / total
                counts[2, step, age] += mass[step - 1, age] * jumps[age]
                leaving += mass[step - 1, age] * jumps[age]
            for age in range(AGES):
                counts[3, step, age] += entries[age] * leaving / entering


@compiled
def _compare(alleles: np.ndarray, query: int, mask: int, wrong: np.ndarray) -> None:
    for k in range(len(wrong)):
        wrong[k] = _ONE if np.uint8((alleles[k] ^ query) & mask) else _ZERO
