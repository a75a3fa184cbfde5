"""From the user's choice of kernel to a simulator."""

import copy
import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import nn

from lecam.data.findings import Finding, listing
from lecam.data.problem import Problem
from lecam.data.sampling import Sample
from lecam.divergences import objective
from lecam.errors import InputError
from lecam.kernels import Chain, Flow, draw
from lecam.kernels.saving import from_description, own_classes, read_kernel
from lecam.simulators import search
from lecam.simulators.lost import dead_columns, lost_cells
from lecam.simulators.matching import DEFAULT_DIVERGENCE, match
from lecam.simulators.paired import fit_paired
from lecam.simulators.rivals import TEMPERED, WEAKER, rivals
from lecam.simulators.simulator import Simulator
from lecam.simulators.spectra import fit_spectral, is_spectrum
from lecam.simulators.trials import PARTS, Fit, Trials

FEWEST_ROWS = 12
"""With fewer rows, or groups, than this on a side, no kernel is fitted."""


@dataclass(frozen=True)
class Rival:
    """A kernel that fits about as well as the chosen one, with class shares of its own if they differ."""

    kernel: Chain
    shares: np.ndarray | None = None


@dataclass(frozen=True)
class Candidate:
    """A kernel for a problem, the target's class shares if they differ, and kernels that fit about as well."""

    kernel: Chain
    shares: np.ndarray | None = None
    rivals: dict[str, Rival] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)

    def simulator(self, problem: Problem) -> Simulator:
        """The kernel as users see it."""
        names = map(str, problem.outcome.classes or ()) if problem.outcome else ()
        shares = None if self.shares is None else dict(zip(names, self.shares.tolist(), strict=True))
        return Simulator(problem.schema, self.kernel, shares, self.findings, problem.identifiers)


def parse_kernel(kernel: Any) -> str | tuple[str, ...] | Chain:
    """Read a choice of kernel: "auto", "flow", names of parts joined by "+", a JSON file, a description or a kernel."""
    if isinstance(kernel, Simulator):
        kernel = kernel.kernel
    if isinstance(kernel, nn.Module):
        return Chain(copy.deepcopy(kernel).double())
    if isinstance(kernel, Mapping):
        return from_description(kernel)
    if isinstance(kernel, os.PathLike) or (isinstance(kernel, str) and kernel.lower().endswith(".json")):
        return read_kernel(os.fspath(kernel))
    if kernel in ("auto", "flow"):
        return kernel
    implied = {
        "none": [],
        "gain": ["gain", "offset"],
        "gain_offset": ["gain", "offset"],
        "crosstalk": ["crosstalk", "gain", "offset"],
    }
    names = [name.strip().replace("-", "_") for name in re.split("[+,]", str(kernel).lower())]
    if unknown := [name for name in names if name not in (*PARTS, *implied)]:
        raise InputError(
            f"There is no kernel {listing(unknown)}. Give auto, none, flow, a .json file, or any of "
            f"{', '.join(PARTS)}, joined by +."
        )
    return tuple(part for name in names for part in implied.get(name, [name]))


def is_known(choice: str | tuple[str, ...] | Chain, fit_kernel: bool | None) -> bool:
    """Whether a kernel is taken as it is. By default lecam's own are, and a user's own that have nothing to fit."""
    if not isinstance(choice, Chain) or fit_kernel:
        return False
    return fit_kernel is False or not (own_classes(choice) and any(p.requires_grad for p in choice.parameters()))


def fit_candidate(
    problem: Problem,
    kernel: Any = "auto",
    fit_kernel: bool | None = None,
    seed: int = 0,
    divergence: str = DEFAULT_DIVERGENCE,
    on_kernel: Callable[[Chain], None] = lambda kernel: None,
) -> Candidate:
    """Fit a family by likelihood, or take a kernel object, whose parameters `fit_kernel` fits by matching.

    `on_kernel` hears of a fitted kernel before its rivals are sought.
    """
    choice = parse_kernel(kernel)
    with threadpool_limits(1, "blas"):  # NumPy's idle threads would spin while torch's work
        if isinstance(choice, Chain):
            return _given(problem, choice, None if is_known(choice, fit_kernel) else divergence, seed)
        if problem.pairs:
            return _from_pairs(problem, *problem.pairs, seed)
        if _too_few(problem):
            return Candidate(lost_cells(problem.schema, problem.source.x, problem.target.x))
        if choice == "flow":
            sides = problem.source.x, problem.target.x, problem.schema.numeric
            return _with_shares(problem, Chain(Flow.fit(*sides, objective(divergence, seed), seed=seed)), seed)
        parts = PARTS if choice == "auto" else choice
        trials = Trials(problem.schema, problem.source, problem.strata, problem.target, parts, seed)
        fit = search.simplest(trials) if choice == "auto" else search.named(trials)
        if choice == "auto" and fit.free.keys() - {"shares"} and are_spectra(problem):
            return Candidate(fit_spectral(problem.source.x, problem.target.x).bind(problem.schema), _shares(fit))
        on_kernel(best := trials.units.kernel(fit.settings, exact=True))
        others = rivals(trials, fit)
    kernels = {
        name: Rival(trials.units.kernel(other.settings, exact=True), _shares(other) if name == TEMPERED else None)
        for name, other in others.items()
    }
    return Candidate(best, _shares(fit), kernels, _ambiguity(trials, fit, others))


def _with_shares(problem: Problem, kernel: Chain, seed: int) -> Candidate:
    """Complete a known kernel, and estimate the target's class shares under it."""
    kernel, simulated = _completed(problem, kernel, seed)
    if not problem.classes or _too_few(problem):
        return Candidate(kernel)
    source = Sample(simulated, problem.source.groups)
    return Candidate(kernel, _shares(search.named(Trials(problem.schema, source, problem.y, problem.target, (), seed))))


def _completed(problem: Problem, kernel: Chain, seed: int) -> tuple[Chain, np.ndarray]:
    """The kernel followed by the cells and columns that the target loses besides, and a draw from before that."""
    simulated = draw(kernel, problem.source.x, seed)
    return Chain(kernel, lost_cells(problem.schema, simulated, problem.target.x, dead_columns(kernel))), simulated


def _given(problem: Problem, kernel: Chain, divergence: str | None, seed: int) -> Candidate:
    kernel.bind(problem.schema)
    findings = []
    if divergence and not match(kernel, problem.source.x, problem.target.x, divergence=divergence, seed=seed).converged:
        findings.append(Finding("not_converged", "The fit of the kernel by matching had not settled when it stopped."))
    return replace(_with_shares(problem, kernel.requires_grad_(False).eval(), seed), findings=findings)


def are_spectra(problem: Problem) -> bool:
    """Whether both sides are smooth curves over many ordered columns."""
    source, target = problem.source.x, problem.target.x
    return bool(problem.schema.numeric.all()) and is_spectrum(source) and np.isfinite(target).all(1).mean() > 0.5


def _from_pairs(problem: Problem, x: np.ndarray, z: np.ndarray, seed: int) -> Candidate:
    """The kernel that the pairs show, with the kernels that each half of them shows as its rivals."""
    spectrum = are_spectra(problem)
    candidate = _with_shares(problem, fit_paired(x, z, problem.schema, spectrum=spectrum), seed)
    halves = {}
    for k, rows in enumerate(np.array_split(np.random.default_rng(seed).permutation(len(x)), 2)):
        with suppress(InputError):  # too few pairs to halve
            half = fit_paired(x[rows], z[rows], problem.schema, spectrum=spectrum)
            halves[f"half {k + 1} of the pairs"] = Rival(_completed(problem, half, seed)[0])
    return replace(candidate, rivals=halves)


def _too_few(problem: Problem) -> bool:
    return min(problem.source.unit_count, problem.target.unit_count) < FEWEST_ROWS


def _shares(fit: Fit) -> np.ndarray | None:
    return fit.settings["shares"].softmax(0).numpy() if "shares" in fit.free else None


def _ambiguity(trials: Trials, fit: Fit, others: dict[str, Fit]) -> list[Finding]:
    if WEAKER not in others:
        return []
    loose = torch.abs(others[WEAKER].settings["gain"]) < 0.6 * fit.settings["gain"].abs()
    if not (names := [name for name, unsure in zip(trials.units.names, loose, strict=True) if unsure]):
        return []
    message = f"The unlabelled rows cannot tell gain from noise in {listing(names)}; much of the signal may be lost."
    return [Finding("ambiguous_fit", message)]
