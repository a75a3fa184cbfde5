"""An HLA assay as a Markov kernel. Only this module needs torch."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lecam.errors import InputError
from lecam.genomics.hla.assay import Assay
from lecam.kernels import Kernel, draw


class TypingKernel(Kernel):
    """Lose resolution, phase and loci. Each person is typed in one of the assay's ways, drawn at random.

    A row is a person's first haplotype and then the second, as positions among each locus's alleles. It becomes
    positions among the assay's outcomes, with NaN for an untyped copy.
    """

    kind = "hla_typing"

    def __init__(self, assay: Assay) -> None:
        super().__init__()
        self.assay = assay

    @classmethod
    def keeping(cls, fields: Mapping[str, int], alleles: Mapping[str, Sequence[str]]) -> "TypingKernel":
        """The kernel that loses the phase and keeps 0, 1 or 2 fields at each locus."""
        if not set(fields.values()) <= {0, 1, 2}:
            raise InputError("A typing kernel keeps 0, 1 or 2 fields of each locus.")
        details, names = np.tile(list(fields.values()), (1, 2, 1)), [list(alleles[locus]) for locus in fields]
        return cls(Assay(list(fields), names, [[] for _ in fields], details, np.zeros((1, len(fields)), dtype=bool)))

    def forward(self, x: Tensor, generator: torch.Generator) -> Tensor:
        rng = np.random.default_rng(int(torch.randint(2**62, (), generator=generator)))
        haplotypes = x.long().cpu().numpy().reshape(len(x), 2, -1)
        reports = self.assay.degrade(haplotypes, rng.integers(len(self.assay.details), size=len(x)), rng)
        return torch.from_numpy(np.where(reports == 0, np.nan, reports).reshape(x.shape)).to(x)

    def describe(self) -> dict[str, Any]:
        return self.assay.describe()

    def sample(self, pairs: pd.DataFrame, *, seed: int = 0) -> pd.DataFrame:
        """Type the columns haplotype_1 and haplotype_2, which become two columns for each locus."""
        loci, positions = self.assay.loci, []
        for column in ("haplotype_1", "haplotype_2"):
            names = pairs[column].str.split("~", expand=True).reindex(columns=range(len(loci)))
            positions += [pd.Index(alleles).get_indexer(names[j]) for j, alleles in enumerate(self.assay.alleles)]
        if (unknown := (np.array(positions) < 0).any(0)).any():
            raise InputError(f"Row {unknown.argmax() + 1} does not hold the kernel's alleles of {'~'.join(loci)}.")
        reports = np.nan_to_num(draw(self, np.column_stack(positions), seed)).astype(int).reshape(len(pairs), 2, -1)
        typed = {
            f"{locus}_{side + 1}": np.array(["/".join(sorted(copy)) for copy in copies])[reports[:, side, j]]
            for j, (locus, (copies, _)) in enumerate(zip(loci, self.assay.outcomes, strict=True))
            for side in (0, 1)
        }
        return pairs.drop(columns=["haplotype_1", "haplotype_2"]).assign(**typed)
