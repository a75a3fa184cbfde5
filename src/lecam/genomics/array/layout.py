"""Lay an array's sites along a window."""

import numpy as np

from lecam.genomics.array.copying import CopyingModel
from lecam.genomics.array.lists import GeneticMap
from lecam.genomics.array.neighbours import pack
from lecam.genomics.array.windows import Window

WIDEST_GAP = 100_000
TRUST_IN_MAP, TRUST_IN_BASES = 3.0, 0.5
"""For how many observed recombinations a gap counts: from a map, or from one centimorgan to the megabase."""


class Layout:
    """The variants that are typed, with blank sites added in wide gaps so that copying fades with distance."""

    def __init__(self, window: Window, typed: np.ndarray, genetic_map: GeneticMap | None) -> None:
        self.window, self.typed, self.genetic_map = window, typed, genetic_map
        positions, core = window.positions[typed], window.positions[window.core]
        grid = np.unique(np.r_[core[0], core // WIDEST_GAP * WIDEST_GAP, core[-1]])
        nearby = np.searchsorted(positions, grid + WIDEST_GAP // 2) - np.searchsorted(positions, grid - WIDEST_GAP // 2)
        everywhere = np.r_[positions, grid[nearby == 0]]
        order = np.argsort(everywhere, kind="stable")
        self.slots = np.argsort(order)[: len(typed)]
        """Each typed variant's place among all the sites."""
        self.centimorgans = self._centimorgans(everywhere[order])
        self.panel = pack(self.spread(window.alleles(typed)))
        self.in_core = (typed >= window.core.start) & (typed < window.core.stop)

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Put rows for the typed variants in their places, with zeros at the blank sites."""
        rows = np.zeros((len(self.centimorgans), values.shape[1]), np.uint8)
        rows[self.slots] = values
        return rows

    def genotypes(self, people: np.ndarray) -> np.ndarray:
        """Reference people's copies of ALT, (typed variants, people)."""
        first, second = (np.unpackbits(self.panel[:, 2 * people + k], axis=0, bitorder="little") for k in (0, 1))
        return (first + second)[self.slots]

    def on_array(self, chosen: np.ndarray) -> np.ndarray:
        """Mark, among the variants of the core, the typed ones that are chosen."""
        marks = np.zeros(len(self.window.counts), bool)
        marks[self.typed[chosen & self.in_core] - self.window.core.start] = True
        return marks

    def learn_model(self, rng: np.random.Generator) -> CopyingModel:
        """Fit the copying model to the reference at these sites."""
        initial = CopyingModel.initial(self.centimorgans, self.window.haplotypes)
        return initial.learn(self.panel, rng, trust=TRUST_IN_MAP if self.genetic_map else TRUST_IN_BASES)

    def places(self, model: CopyingModel) -> np.ndarray:
        """Where the variants of the core lie, in the model's steps."""
        return model.places(self._centimorgans(self.window.positions[self.window.core]), self.centimorgans)

    def _centimorgans(self, positions: np.ndarray) -> np.ndarray:
        if self.genetic_map is None:
            return positions / 1e6
        return self.genetic_map.centimorgans(self.window.chromosome, positions) + positions / 1e9  # never flat
