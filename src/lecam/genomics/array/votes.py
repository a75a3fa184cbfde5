"""Carry the copying probabilities from the array's sites to every variant between them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from lecam.genomics.array.compiled import compiled
from lecam.genomics.array.copying import DEPTH, STATES, CopyingModel
from lecam.genomics.array.neighbours import Neighbours

REACHES = (2.0, 10.0)
"""Two distances, in expected ends of a copy, over which to ask whether the same haplotype is still copied."""
KINDS = 1 + len(REACHES)
LEAST_WEIGHT = np.float32(5e-4)
"""Haplotypes that are copied with less probability do not vote."""


@dataclass(frozen=True)
class Ballot:
    """Each reference haplotype's minor alleles, indexed by the model's steps.

    A haplotype votes for the minor alleles that it carries, with the probability that it is being copied there.
    Two more kinds of vote are weighted by how long the copy lasts, since only a close relative shares rare alleles.
    """

    model: CopyingModel
    variants: np.ndarray
    bounds: np.ndarray
    """(steps + 2, haplotypes): `variants[bounds[s, h] : bounds[s + 2, h]]` lie within one step of step s."""
    places: np.ndarray
    """Each variant's place, in steps."""

    @classmethod
    def of(cls, carriers: list[np.ndarray], places: np.ndarray, model: CopyingModel) -> Self:
        """Index the variants, given the haplotypes that carry each one's minor allele."""
        haplotypes, places = np.concatenate(carriers), places.astype(np.float32)
        variants = np.repeat(np.arange(len(carriers), dtype=np.uint32), [len(row) for row in carriers])
        bounds = np.zeros((model.panel_size, len(model.gaps) + 2), np.int32)
        np.add.at(bounds, (haplotypes, (places.astype(np.int32) + 2)[variants]), np.int32(1))
        np.cumsum(bounds, out=bounds.reshape(-1))
        return cls(
            model, variants[np.argsort(haplotypes, kind="stable")], np.ascontiguousarray(bounds.T, np.uint32), places
        )

    @cached_property
    def steps(self) -> np.ndarray:
        """The step nearest to each variant."""
        return np.rint(self.places).astype(np.intp)

    def minor_alleles(self, person: int) -> np.ndarray:
        """A reference person's copies of each variant's minor allele."""
        carried = self.variants[self.bounds[0, 2 * person] : self.bounds[-1, 2 * person + 1]]
        return np.bincount(carried, minlength=len(self.places)).astype(np.int8)

    def carrying_people(self) -> np.ndarray:
        """How many people of the reference carry each variant's minor allele."""
        people = np.zeros(len(self.places), np.int64)
        for start, stop in zip(self.bounds[0, ::2], self.bounds[-1, 1::2], strict=True):
            people[self.variants[start:stop]] += 1  # once, even for two copies
        return people

    def count(
        self, neighbours: Neighbours, draws: slice, known: np.ndarray, without: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Vote on one person, whose drawn haplotypes are some of the queries in `neighbours`.

        Give the votes, (variants, kinds), and their totals at each step, (steps, kinds).
        """
        model, haplotypes = self.model, neighbours.queries[draws]
        mosaic = neighbours.mosaic(draws, states=STATES, depth=DEPTH, without=without)
        weights, _ = model.posterior(haplotypes, known, mosaic)
        by_block = weights[model.kept_rows[:-1] >= 0] * np.float32(1 / len(haplotypes))
        lasting = np.zeros((len(by_block), len(REACHES), weights.shape[1]), np.float32)
        _smooth(by_block, self._fades, mosaic.kept, np.zeros_like(lasting[0]), lasting)
        votes, totals = np.zeros((len(self.places), KINDS), np.float32), np.zeros((len(weights), KINDS), np.float32)
        index = model.blocks, self.bounds, self.variants, self.places
        _cast(weights, LEAST_WEIGHT * len(haplotypes), lasting, mosaic.haplotypes, *index, votes, totals)
        return votes, totals

    @cached_property
    def _fades(self) -> np.ndarray:
        """How much of a moving average survives on entering each block from the left, and one more."""
        distance = np.cumsum(self.model.gaps)[self.model.kept_rows[:-1] >= 0]
        gaps = np.diff(distance, prepend=-np.inf, append=np.inf)
        return np.exp(-gaps[:, None] / REACHES).astype(np.float32)


@compiled
def _smooth(weights: np.ndarray, fades: np.ndarray, kept: np.ndarray, running: np.ndarray, out: np.ndarray) -> None:
    """Add to `out` each state's moving averages from the left and from the right."""
    blocks, states = weights.shape
    for turn in range(2 * blocks):
        block = min(turn, 2 * blocks - 1 - turn)
        crossed = block + (turn >= blocks)
        for reach in range(len(running)):
            past, present = fades[crossed, reach], np.float32(1) - fades[crossed, reach]
            for k in range(states):
                running[reach, k] = running[reach, k] * kept[crossed, k] * past + weights[block, k] * present
                out[block, reach, k] += running[reach, k]


@compiled
def _cast(
    weights: np.ndarray,
    least: float,
    lasting: np.ndarray,
    haplotypes: np.ndarray,
    blocks: np.ndarray,
    bounds: np.ndarray,
    variants: np.ndarray,
    places: np.ndarray,
    votes: np.ndarray,
    totals: np.ndarray,
) -> None:
    zero, one = np.float32(0), np.float32(1)
    for step in range(len(weights)):
        block, here, counted, all_near, all_far = blocks[step], np.float32(step), zero, zero, zero
        for k in range(weights.shape[1]):
            weight = weights[step, k] if weights[step, k] > least else zero
            counted += weight
            all_near += weight * lasting[block, 0, k]
            all_far += weight * lasting[block, 1, k]
        scale = (one + one) / counted
        totals[step, 0], totals[step, 1], totals[step, 2] = 2, all_near * scale, all_far * scale
        for k in range(weights.shape[1]):
            if weights[step, k] > least:
                haplotype, plain = np.uint32(haplotypes[block, k]), weights[step, k] * scale
                near, far = plain * lasting[block, 0, k], plain * lasting[block, 1, k]
                for entry in range(bounds[step, haplotype], bounds[step + 2, haplotype]):
                    variant = variants[entry]
                    share = one - abs(places[variant] - here)
                    votes[variant, 0] += share * plain
                    votes[variant, 1] += share * near
                    votes[variant, 2] += share * far
