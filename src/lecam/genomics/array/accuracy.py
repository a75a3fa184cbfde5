"""How well an array is imputed: by frequency, variant by variant, and what cannot be recovered at all.

r² is the squared correlation of imputed and true copies of the minor allele. A bin's is pooled over its people and its
variants that are off the array. A held-out person's own alleles do not count towards a variant's frequency.
"""

from dataclasses import dataclass

import numpy as np

BINS = ("under 0.5%", "0.5 to 1%", "1 to 5%", "5% and over")
BIN_EDGES = (0.005, 0.01, 0.05)
WELL, POORLY = 0.8, 0.3
HALF_TRUSTED_CARRIERS = 5
ENOUGH_PEOPLE = 30
FEWEST_ALLELES = 20
"""A bin with fewer copies of minor alleles among the held-out people gets no figure."""


@dataclass(frozen=True)
class FrequencyBin:
    """The variants in a range of minor allele frequency. A figure is None where too few alleles support it."""

    frequency: str
    variants: int
    typed: int
    r2: float | None
    """Expected for the people in the calls or, where there are none, `r2_held_out`."""
    r2_held_out: float | None
    r2_distant: float | None
    """Among the third of the held-out people who are least related to the rest."""
    well_imputed: float | None
    """The share of the variants that are typed, or have an expected r² of at least `WELL`."""
    poorly_imputed: float | None


class Accuracy:
    """Sums by bin of frequency, over all windows."""

    def __init__(self, held_out: int, haplotypes: int) -> None:
        self.bin_of_count = np.searchsorted(BIN_EDGES, np.arange(haplotypes + 1) / haplotypes, side="right")
        self.bin_of_count[0] = len(BINS)
        self.held_out, self.kinship = np.zeros((held_out, 6, len(BINS))), np.zeros(held_out)
        self.study, self.variants = np.zeros((4, len(BINS))), np.zeros((4, len(BINS)))
        self.private_alleles = self.alleles = 0

    def add_held_out(
        self,
        person: int,
        dosage: np.ndarray,
        truth: np.ndarray,
        counts: np.ndarray,
        imputed: np.ndarray,
        kinship: float,
    ) -> None:
        """Score a held-out person. `kinship` is how long their copies last."""
        self.held_out[person] += self._sums(counts, imputed, dosage, dosage**2, truth, truth**2, dosage * truth)
        self.kinship[person] += kinship
        self.private_alleles += int(truth[imputed & (counts == 0)].sum())
        self.alleles += int(truth.sum())

    def add_study(self, dosage: np.ndarray, variance: np.ndarray, counts: np.ndarray, imputed: np.ndarray) -> None:
        """Note the dosages of a person whose truth is unknown."""
        self.study += self._sums(counts, imputed, dosage, dosage**2, variance)

    def add_variants(self, r2: np.ndarray, counts: np.ndarray, imputed: np.ndarray) -> None:
        """Count a window's variants."""
        self.variants += self._sums(counts, counts > 0, ~imputed, r2 >= WELL, r2 < POORLY)

    def bins(self) -> list[FrequencyBin]:
        """The figures."""
        everyone = self.held_out.sum(axis=0)
        distant = self.held_out[np.argsort(self.kinship)[: max(1, len(self.kinship) // 3)]].sum(axis=0)
        held_out = _correlation(everyone)
        expected = np.where(self.study[0] > 0, _explained(self.study), held_out)
        total, typed, well, poorly = self.variants
        figures = [
            (expected, everyone[3] >= FEWEST_ALLELES),
            (held_out, everyone[3] >= FEWEST_ALLELES),
            (_correlation(distant), distant[3] >= FEWEST_ALLELES),
            (_ratio(well, total), total > 0),
            (_ratio(poorly, total), total > 0),
        ]
        return [
            FrequencyBin(name, int(total[k]), int(typed[k]), *(float(v[k]) if ok[k] else None for v, ok in figures))
            for k, name in enumerate(BINS)
        ]

    def _sums(self, counts: np.ndarray, counted: np.ndarray, *values: np.ndarray) -> np.ndarray:
        bins = np.where(counted, self.bin_of_count[counts], len(BINS))
        members = (bins == np.arange(len(BINS))[:, None]).astype(np.float32)
        return np.array([np.ones(len(bins), np.float32), *values], np.float32) @ members.T


class VariantAccuracy:
    """Each variant's expected r² in one window.

    Few held-out people carry a rare allele, and none a singleton, so the measured figure is blended with the one that
    the calibrated dosages and variances imply, by the number of carriers.
    """

    def __init__(self, variants: int) -> None:
        self.held_out, self.study = np.zeros((7, variants)), np.zeros((4, variants))

    def add_held_out(self, dosage: np.ndarray, truth: np.ndarray, present: np.ndarray, variance: np.ndarray) -> None:
        """Score a held-out person at the variants that are present in the rest of the reference."""
        truth = truth * present
        terms = present, dosage, dosage**2, truth, truth**2, dosage * truth, variance
        for row, term in zip(self.held_out, terms, strict=True):
            row += term

    def add_study(self, dosage: np.ndarray, variance: np.ndarray) -> None:
        """Note the dosages of a person whose truth is unknown."""
        terms: tuple[np.ndarray | int, ...] = 1, dosage, dosage**2, variance
        for row, term in zip(self.study, terms, strict=True):
            row += term

    def r2(self, *, for_study: bool) -> np.ndarray:
        """The blend. Arrays are comparable only if it is not adapted to the study's people."""
        adapted = for_study and self.study[0, 0] >= ENOUGH_PEOPLE
        implied = _explained(self.study if adapted else self.held_out[[0, 1, 2, 6]])
        weight = self.held_out[3] / (self.held_out[3] + HALF_TRUSTED_CARRIERS)
        return weight * _correlation(self.held_out[:6]) + (1 - weight) * implied


def unseen_share(carriers: np.ndarray, off_array: np.ndarray, fraction: float) -> float:
    """The share of a new cohort's variants that are neither in the reference nor on the array (Good and Toulmin).

    Both arrays count the variants, all and off the array, that 0, 1, 2, ... people of the reference carry. The cohort
    is `fraction` of the reference's size, at most 1.
    """
    people = np.arange(1, len(carriers))
    unseen = -off_array[1:] @ (-fraction) ** people
    return float(np.clip(unseen / max(carriers[1:] @ (1 - (1 - fraction) ** people), 1), 0, 1))


def _correlation(sums: np.ndarray) -> np.ndarray:
    n, x, xx, y, yy, xy = sums
    return _ratio(np.maximum(n * xy - x * y, 0) ** 2, (n * xx - x * x) * (n * yy - y * y))


def _explained(sums: np.ndarray) -> np.ndarray:
    """The r² of calibrated dosages: their variance over the truth's, which also holds the variance around them."""
    n, x, xx, variance = sums
    return _ratio(n * xx - x * x, n * xx - x * x + n * variance)


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.divide(part, whole, out=np.zeros(len(part)), where=whole > 1e-9).clip(0, 1)
