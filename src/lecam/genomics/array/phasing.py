"""Draw a person's two haplotypes, given unphased calls, from a model in which both copy the panel."""

from dataclasses import dataclass

import numpy as np

from lecam.genomics.array.compiled import compiled
from lecam.genomics.array.copying import CopyingModel
from lecam.genomics.array.neighbours import BLOCK, Neighbours, pack
from lecam.genomics.array.sites import MISSING

STATES, DEPTH = 64, 2
MISMATCH = 1e-3
STEP = 0.1
"""Pairs of states are costly, so steps are joined until this many ends of a copy are expected."""
_ONE, _LEAST_LEAVE = np.float32(1), np.float32(1e-4)


@dataclass
class Phaser:
    """A Markov chain over the phase of some people's calls, which are (people, sites) of 0, 1, 2 or `MISSING`.

    `identities` gives each person's place in the reference, from which they are then left out, or `NOBODY`.
    """

    reference: np.ndarray
    model: CopyingModel
    calls: np.ndarray
    identities: np.ndarray
    rng: np.random.Generator

    def __post_init__(self) -> None:
        first = np.where(self.calls == 1, self.rng.integers(2, size=self.calls.shape, dtype=np.uint8), self.calls == 2)
        second = np.where(self.calls == 1, 1 - first, first)
        self.haplotypes = pack(np.stack([first, second], axis=1).reshape(-1, self.calls.shape[1]).T)
        self.mismatches = np.zeros(self.calls.shape[1], np.int64)
        """At each site, the people whose call differed from what they copied in the last round."""

    def advance(self, *, together: bool = False, rough: bool = False) -> np.ndarray:
        """Draw everyone's phase again, and give the packed haplotypes.

        People `together` also copy each other. A `rough` round uses half the states.
        """
        people, sites = self.calls.shape
        panel = np.hstack([self.reference, self.haplotypes]) if together else self.reference
        selves = self.reference.shape[1] // 2 + np.arange(people) if together else self.identities
        neighbours = Neighbours(panel, self.haplotypes)
        leave, mismatch = _joined(self.model), np.float32(max(MISMATCH, self.model.mismatch))
        drawn = np.zeros((people, 2, len(panel)), np.uint8)
        longest = min(sites, np.count_nonzero(leave) + (self.calls == 1).sum(axis=1).max())
        forward = np.empty(longest * (STATES + 1) * STATES, np.float32)
        starts, self.mismatches = np.empty(sites + 1, np.int64), np.zeros(sites, np.int64)
        for person, calls in enumerate(self.calls):
            pair = slice(2 * person, 2 * person + 2)
            mosaic = neighbours.mosaic(pair, states=STATES >> rough, depth=DEPTH >> rough, without=selves[person])
            states = mosaic.alleles.shape[1]
            alpha = forward[: longest * (states + 1) * states].reshape(longest, states + 1, states)
            model = calls, mosaic.kept, leave, np.float32(1 / panel.shape[1]), mosaic.alleles, alpha
            steps = _forward(*model, starts, mismatch)
            chance = self.rng.random((steps, 4), np.float32)
            _draw(*model, starts, chance, drawn[person], self.mismatches)
        self.haplotypes = np.ascontiguousarray(drawn.reshape(2 * people, -1).T)
        return self.haplotypes


def _joined(model: CopyingModel) -> np.ndarray:
    """The chance that a copy ends before each site, which is zero within a joined step."""
    first, distance = model.starts[:-1], np.cumsum(model.gaps)
    cuts = np.flatnonzero((first % BLOCK == 0) | (np.diff(distance // STEP, prepend=0) > 0))
    middles = np.add.reduceat(distance, cuts) / np.diff(cuts, append=len(first))
    leave = np.zeros(model.starts[-1], np.float32)
    leave[first[cuts]] = -np.expm1(-np.diff(middles, prepend=0))
    return leave


@compiled
def _forward(
    calls: np.ndarray,
    kept: np.ndarray,
    leave: np.ndarray,
    entry: float,
    alleles: np.ndarray,
    alpha: np.ndarray,
    starts: np.ndarray,
    mismatch: float,
) -> int:
    """Forward probabilities over pairs of states, with their margin as a last row. Give the number of steps.

    The model's steps are cut so that none holds two heterozygous sites.
    """
    states, zero = alleles.shape[1], np.float32(0)
    # Rows: a state's fit with each allele at the heterozygous site, staying, entering, and the margin.
    work = np.empty((5, states), np.float32)
    site, step, total = 0, 0, _ONE
    while site < len(calls):
        starts[step], block = site, site // BLOCK
        row, jump = len(alleles) if site % BLOCK else block, max(leave[site], _LEAST_LEAVE)
        homozygous = carried = heterozygous = 0
        while site < len(calls):
            if site > starts[step] and (leave[site] or (heterozygous and calls[site] == 1)):
                break
            bit = 1 << site % BLOCK
            homozygous |= bit * (calls[site] % 2 == 0)
            carried |= bit * (calls[site] == 2)
            heterozygous |= bit * (calls[site] == 1)
            site += 1
        stay, enter = _ONE - jump, jump * entry
        for k in range(states):
            wrong = (alleles[block, k] ^ carried) & homozygous
            fit = (mismatch if wrong else _ONE) * (mismatch if wrong & (wrong - 1) else _ONE)
            work[0, k] = fit * (mismatch if alleles[block, k] & heterozygous else _ONE)
            work[1, k] = fit * (mismatch if ~alleles[block, k] & heterozygous else _ONE)
            work[2, k] = stay * kept[row, k] if step else zero
            one_stays = work[2, k] * alpha[step - 1, states, k] / total if step else zero
            work[3, k] = (one_stays + enter / np.float32(2)) * enter
            work[4, k] = zero
        if not step:
            for i in range(states):
                for k in range(states):
                    alpha[0, i, k] = zero
        before = max(step - 1, 0)
        for i in range(states):
            as_first, as_second, stays, enters = work[0, i], work[1, i], work[2, i] / total, work[3, i]
            for k in range(states):
                value = stays * work[2, k] * alpha[before, i, k] + enters + work[3, k]
                value *= as_first * work[1, k] + as_second * work[0, k]
                alpha[step, i, k] = value
                work[4, k] += value
        total = zero
        for k in range(states):
            alpha[step, states, k] = work[4, k]
            total += work[4, k]
        step += 1
    starts[step] = site
    return step


@compiled
def _pick(weights: np.ndarray, chance: float) -> int:
    """The index at which the cumulative share of the weights passes `chance`."""
    total = 0.0
    for k in range(len(weights)):
        total += weights[k]
    total *= chance
    for k in range(len(weights)):
        total -= weights[k]
        if total < 0:
            return k
    return len(weights) - 1


@compiled
def _draw(
    calls: np.ndarray,
    kept: np.ndarray,
    leave: np.ndarray,
    entry: float,
    alleles: np.ndarray,
    alpha: np.ndarray,
    starts: np.ndarray,
    chance: np.ndarray,
    drawn: np.ndarray,
    mismatches: np.ndarray,
) -> None:
    """Draw a pair of paths backwards, and the alleles along them."""
    states = alleles.shape[1]
    moves = np.empty(4, np.float32)
    i = j = 0
    for step in range(len(chance) - 1, -1, -1):
        margin, move = alpha[step, states], 3
        if step < len(chance) - 1:
            site = starts[step + 1]
            row, jump = len(alleles) if site % BLOCK else site // BLOCK, max(leave[site], _LEAST_LEAVE)
            stay_i, stay_j, enter = (1 - jump) * kept[row, i], (1 - jump) * kept[row, j], jump * entry
            total = np.float32(0)
            for k in range(states):
                total += margin[k]
            moves[0], moves[1] = stay_i * stay_j * alpha[step, i, j], stay_j * margin[j] * enter
            moves[2], moves[3] = stay_i * margin[i] * enter, total * enter * enter
            move = _pick(moves, chance[step, 0])
        if move & 1:
            i = _pick(margin if move & 2 else alpha[step, j], chance[step, 1])
        if move & 2:
            j = _pick(alpha[step, i], chance[step, 2])
        for site in range(starts[step], starts[step + 1]):
            block, shift, call = site // BLOCK, site % BLOCK, np.int64(calls[site])
            first, second = np.int64(alleles[block, i]) >> shift & 1, np.int64(alleles[block, j]) >> shift & 1
            if call != MISSING and first + second != call:
                mismatches[site] += 1
                first = np.int64(chance[step, 3] < 0.5) if call == 1 else call >> 1
                second = call - first
            drawn[0, block] |= first << shift
            drawn[1, block] |= second << shift
