"""Choose the few haplotypes of a panel that a person may be copying at each place.

Alleles at the array's sites are packed eight to a byte, a *block*. At each block the panel is sorted by the alleles
up to it, and by those from it onwards (a positional Burrows-Wheeler transform), so that long matches lie side by side.
"""

from typing import NamedTuple

import numpy as np

from lecam.genomics.array.compiled import compiled

BLOCK = 8
NOBODY = -1
_MIRRORED = np.packbits(np.unpackbits(np.arange(256, dtype=np.uint8)), bitorder="little")


def pack(bits: np.ndarray) -> np.ndarray:
    """(sites, haplotypes) of 0 and 1 -> (blocks, haplotypes) of bytes, the first site in the lowest bit."""
    return np.ascontiguousarray(np.packbits(bits, axis=0, bitorder="little"))


class Mosaic(NamedTuple):
    """The states of a copying model, each (blocks, states). A state passes from one haplotype to another."""

    haplotypes: np.ndarray
    alleles: np.ndarray
    kept: np.ndarray
    """1 where a state holds the same haplotype as in the block before. One more row, of ones, serves within blocks."""


class Neighbours:
    """Where each query would lie in the sorted panel. Both are packed, and person i has haplotypes 2i and 2i + 1."""

    def __init__(self, panel: np.ndarray, queries: np.ndarray) -> None:
        self.panel, self.queries = panel, np.ascontiguousarray(queries.T)
        self.order = np.empty((2, *panel.shape), np.int32)
        self.rank = np.empty((2, *queries.shape), np.int32)
        both = np.hstack([panel, queries])
        for side, (alleles, backwards) in enumerate([(both, False), (_MIRRORED[both], True)]):
            scratch = np.tile(np.arange(both.shape[1], dtype=np.int32), (2, 1))
            _sort(alleles, backwards, self.order[side], self.rank[side], scratch, np.empty(257, np.int32))
        self.rank = np.ascontiguousarray(self.rank.transpose(2, 0, 1))

    def mosaic(self, queries: slice, *, states: int, depth: int, without: int = NOBODY) -> Mosaic:
        """States that hold the queries' `depth` nearest haplotypes on each side, leaving one person out."""
        blocks, size = self.panel.shape
        if states >= (everyone := size - 2 * (without != NOBODY)):
            states, depth = everyone, 0
        mosaic = Mosaic(
            np.empty((blocks, states), np.int32),
            np.empty((blocks, states), np.uint8),
            np.ones((blocks + 1, states), np.float32),
        )
        state_of, tenure = np.full(size, NOBODY, np.int32), np.zeros((3, states), np.int32)
        _assign(self.panel, self.order, self.rank[queries], depth, without, state_of, tenure, *mosaic)
        return mosaic


@compiled
def _sort(
    alleles: np.ndarray, backwards: bool, order: np.ndarray, rank: np.ndarray, scratch: np.ndarray, starts: np.ndarray
) -> None:
    """A stable counting sort by each block in turn."""
    blocks, size = order.shape
    for turn in range(blocks):
        block = blocks - 1 - turn if backwards else turn
        before, after, row = scratch[turn % 2], scratch[1 - turn % 2], alleles[block]
        for value in range(257):
            starts[value] = 0
        for haplotype in range(len(row)):
            starts[row[haplotype] + 1] += 1
        for value in range(256):
            starts[value + 1] += starts[value]
        for place in range(len(row)):
            value = row[before[place]]
            after[starts[value]] = before[place]
            starts[value] += 1
        passed = 0
        for place in range(len(row)):
            if after[place] < size:
                order[block, passed] = after[place]
                passed += 1
            else:
                rank[block, after[place] - size] = passed


@compiled
def _assign(
    panel: np.ndarray,
    order: np.ndarray,
    rank: np.ndarray,
    depth: int,
    without: int,
    state_of: np.ndarray,
    tenure: np.ndarray,
    haplotypes: np.ndarray,
    alleles: np.ndarray,
    kept: np.ndarray,
) -> None:
    """A new neighbour takes the state that has gone longest without being one, from halfway between the two."""
    blocks, states = haplotypes.shape
    size = panel.shape[1]
    holder, since, seen = tenure[0], tenure[1], tenure[2]  # `seen` is 1024 * block + state, so its least names both
    for state in range(states):
        haplotype = state * (size - 2 * (without >= 0)) // states
        haplotype += 2 * (0 <= 2 * without <= haplotype)
        holder[state], state_of[haplotype], seen[state] = haplotype, state, state - 1024 * blocks
    for block in range(blocks):
        for search in range(2 * len(rank)):
            centre = rank[search >> 1, search & 1, block]
            for place in range(max(0, centre - depth), min(size, centre + depth)):
                haplotype = order[search & 1, block, place]
                if haplotype >> 1 == without:
                    continue
                state = state_of[haplotype]
                if state < 0:
                    oldest = seen[0]
                    for other in range(states):
                        oldest = min(oldest, seen[other])
                    state, handover = oldest & 1023, max(0, ((oldest >> 10) + block + 1) >> 1)
                    for held in range(since[state], handover):
                        haplotypes[held, state] = holder[state]
                    state_of[holder[state]] = NOBODY
                    holder[state], since[state], state_of[haplotype] = haplotype, handover, state
                    kept[handover, state] = 0
                seen[state] = 1024 * block + state
    for state in range(states):
        for held in range(since[state], blocks):
            haplotypes[held, state] = holder[state]
    for block in range(blocks):
        for state in range(states):
            alleles[block, state] = panel[block, np.uint32(haplotypes[block, state])]
