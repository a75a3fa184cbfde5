"""Carry the copying probabilities from the array's sites to every variant between them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from lecam.genomics.array.compiled import compiled
from lecam.genomics.array.copying import AGES, DEPTH, STATES, CopyingModel
from lecam.genomics.array.neighbours import BLOCK, Neighbours

LEAST_WEIGHT = np.float32(5e-4)
"""Haplotypes that are copied with less probability do not vote."""


@dataclass(frozen=True)
class Ballot:
    """Each reference haplotype's minor alleles, indexed by the model's steps.

    A haplotype votes for the minor alleles that it carries, with the probability that it is being copied there.
    The votes are kept apart by the copy's age.
    """

    model: CopyingModel
    variants: np.ndarray
    bounds: np.ndarray
    """(haplotypes, steps + 2): `variants[bounds[h, s] : bounds[h, s + 2]]` lie within one step of step s."""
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
        return cls(model, variants[np.argsort(haplotypes, kind="stable")], bounds, places)

    @cached_property
    def steps(self) -> np.ndarray:
        """The step nearest to each variant."""
        return np.rint(self.places).astype(np.intp)

    def minor_alleles(self, person: int) -> np.ndarray:
        """A reference person's copies of each variant's minor allele."""
        carried = self.variants[self.bounds[2 * person, 0] : self.bounds[2 * person + 1, -1]]
        return np.bincount(carried, minlength=len(self.places)).astype(np.int8)

    def carrying_people(self) -> np.ndarray:
        """How many people of the reference carry each variant's minor allele."""
        people = np.zeros(len(self.places), np.int64)
        for start, stop in zip(self.bounds[::2, 0], self.bounds[1::2, -1], strict=True):
            people[self.variants[start:stop]] += 1  # once, even for two copies
        return people

    def count(
        self, neighbours: Neighbours, draws: slice, known: np.ndarray, without: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Vote on one person, whose drawn haplotypes are some of the queries in `neighbours`.

        Give the votes, (variants, ages), and the shares of the ages, (steps, ages), both for two haplotypes.
        """
        mosaic = neighbours.mosaic(draws, states=STATES, depth=DEPTH, without=without)
        haplotypes = neighbours.queries[draws]
        weights, counts = self.model.posterior(haplotypes, known, mosaic)
        votes, totals = np.zeros((len(self.places), AGES), np.float32), np.empty(weights.shape[2], np.float32)
        blocks, least = self.model.starts[:-1] // BLOCK, LEAST_WEIGHT * len(haplotypes)
        _cast(weights, least, mosaic.haplotypes, blocks, self.bounds, self.variants, self.places, totals, votes)
        return votes, counts[0] * (2 / len(haplotypes))


@compiled
def _cast(
    weights: np.ndarray,
    least: float,
    haplotypes: np.ndarray,
    blocks: np.ndarray,
    bounds: np.ndarray,
    variants: np.ndarray,
    places: np.ndarray,
    totals: np.ndarray,
    votes: np.ndarray,
) -> None:
    for step in range(len(weights)):
        counted = np.float32(0)
        for k in range(len(totals)):
            totals[k] = weights[step, 0, k] + weights[step, 1, k] + weights[step, 2, k]
            counted += totals[k] if totals[k] > least else np.float32(0)
        scale = np.float32(2) / counted
        for k in range(len(totals)):
            if totals[k] > least:
                haplotype = haplotypes[blocks[step], k]
                young, middle, old = weights[step, 0, k], weights[step, 1, k], weights[step, 2, k]
                for entry in range(bounds[haplotype, step], bounds[haplotype, step + 2]):
                    variant = variants[entry]
                    share = (np.float32(1) - abs(places[variant] - np.float32(step))) * scale
                    votes[variant, 0] += share * young
                    votes[variant, 1] += share * middle
                    votes[variant, 2] += share * old
