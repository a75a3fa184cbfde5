"""What all the arrays of a run share."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from lecam.data.findings import listing
from lecam.errors import InputError
from lecam.genomics.array.lists import GeneticMap, read_people
from lecam.genomics.array.vcf import Vcf
from lecam.genomics.array.windows import FEWEST_PEOPLE


@dataclass(frozen=True)
class Settings:
    """The reference people to hold out, the map and the rates. A rate of None is learned from real calls."""

    held_out: np.ndarray
    seed: int
    genetic_map: GeneticMap | None = None
    missing_rate: float | None = None
    error_rate: float | None = None

    @classmethod
    def of(
        cls,
        reference: Vcf,
        held_out: int,
        seed: int,
        genetic_map: str | os.PathLike[str] | None = None,
        like: str | os.PathLike[str] | Sequence[str] | None = None,
        rates: tuple[float | None, float | None] = (None, None),
    ) -> Self:
        """Check the options, and draw up to `held_out` people: of those that `like` names, if it is given."""
        if not all(rate is None or 0 <= rate <= 1 for rate in rates):
            raise InputError("The rates of missing and wrong calls must lie between 0 and 1.")
        like = read_people(Path(like)) if isinstance(like, str | os.PathLike) else like
        named, index = reference.people if like is None else like, {name: k for k, name in enumerate(reference.people)}
        if unknown := [name for name in named if name not in index]:
            raise InputError(f"{reference.name} has no people named {listing(unknown)}.")
        if like is not None and len(set(like)) < FEWEST_PEOPLE:
            raise InputError(f"Name at least {FEWEST_PEOPLE} people of the reference to hold out.")
        chosen = np.random.default_rng(seed).permutation(np.unique([index[name] for name in named]))[:held_out]
        return cls(chosen, seed, GeneticMap.read(Path(genetic_map)) if genetic_map else None, *rates)
