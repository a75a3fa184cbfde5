"""An array as a lecam kernel. It is apart from `rates` because imputing does not need torch."""

from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from lecam.errors import InputError
from lecam.genomics.array.rates import Rates
from lecam.genomics.array.sites import MISSING
from lecam.kernels import Kernel


class ArrayKernel(Kernel):
    """Keep the variants numbered in `sites`, forget their phase, and make calls wrong or missing.

    `missing` and `error` are rates: one for every site, or one for each.
    """

    kind = "array"

    def __init__(self, sites: ArrayLike, *, missing: ArrayLike = 0.0, error: ArrayLike = 0.0) -> None:
        super().__init__()
        self.sites = np.asarray(sites, np.int64)
        rates = [np.asarray(rate, float) for rate in (missing, error)]
        if not all(rate.shape in ((), self.sites.shape) and ((rate >= 0) & (rate <= 1)).all() for rate in rates):
            raise InputError("In an array kernel, rates lie between 0 and 1: one for every site, or one for each.")
        self.rates = Rates(*(np.broadcast_to(rate, self.sites.shape) for rate in rates))

    def forward(self, x: Tensor, generator: torch.Generator) -> Tensor:
        """Alleles, (people, variants, 2), to copies of ALT, (people, variants), with NaN where there is no call."""
        if x.ndim != 3 or x.shape[2] != 2:
            raise InputError(f"An array kernel takes alleles of shape (people, variants, 2), not {tuple(x.shape)}.")
        rng = np.random.default_rng(int(torch.randint(2**62, (), generator=generator, device=generator.device)))
        truth = x[:, self.sites].double().sum(dim=2).nan_to_num(MISSING).T.cpu().numpy().astype(np.uint8)
        calls = self.rates.degrade(truth, rng).T
        seen = np.full(x.shape[:2], np.nan)
        seen[:, self.sites] = np.where(calls == MISSING, np.nan, calls)
        return torch.from_numpy(seen).to(x.device)

    def describe(self) -> dict[str, Any]:
        rates = {"missing": self.rates.missing.tolist(), "error": self.rates.error.tolist()}
        return {"kind": self.kind, "sites": self.sites.tolist(), **rates}
