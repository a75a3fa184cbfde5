"""Which instrument can simulate the other."""

import numpy as np

from lecam import kernels
from lecam.data.problem import Problem
from lecam.diagnosis.explanations import Explanation, Explanations, explain
from lecam.simulators.fitting import fit_candidate

_REVERSIBLE = (kernels.GainOffset, kernels.Crosstalk, kernels.WavelengthShift)
SLIGHT = 0.15
"""Noise or rounding under this many standard deviations is not counted as a loss of information."""


def direction(problem: Problem, explanations: Explanations, tolerance: float, alpha: float, seed: int) -> str:
    """source-richer, target-richer, equal or unknown, by fitting a simulator the other way round too."""
    if explanations.surviving and explanations.surviving[0].kind != "sensor":
        return "equal"
    forward = next(iter(explanations.surviving), None)
    backward = None
    if not np.isnan(problem.target.x).all(0).any():
        mirrored = Problem(problem.schema, None, problem.target, np.zeros(len(problem.target)), problem.source)
        tried = explain(mirrored, fit_candidate(mirrored, seed=seed), "sensor", tolerance, alpha, seed)
        backward = next(iter(tried.surviving), None)
    if forward and backward and forward.mismatch and backward.mismatch:  # both pass, but one may be visibly off
        ahead, behind = forward.mismatch, backward.mismatch
        forward = None if ahead.lower > behind.estimate else forward
        backward = None if behind.lower > ahead.estimate else backward
    loses = _loses(forward, problem.source.x, problem), _loses(backward, problem.target.x, problem)
    if all(loses) or not (forward or backward):
        return "unknown"
    return "source-richer" if loses[0] else "target-richer" if loses[1] else "equal"


def _loses(explanation: Explanation | None, x: np.ndarray, problem: Problem) -> bool:
    """Whether the explanation's kernel destroys information about these rows."""
    if explanation is None:
        return False
    reversible = kernels.Chain(*(step for step in explanation.kernel if isinstance(step, _REVERSIBLE)))
    whole, clean = (kernels.draw(kernel, x[:: len(x) // 5000 + 1]) for kernel in (explanation.kernel, reversible))
    lost = np.isnan(whole).mean(0) - np.isnan(clean).mean(0)
    errors = np.nan_to_num(whole - clean)
    size = np.where(
        problem.schema.numeric,
        errors.std(0) / np.nan_to_num(np.nanstd(clean, 0)).clip(1e-300),
        np.sqrt((errors != 0).mean(0)),
    )
    return bool((np.maximum(size, np.sqrt(lost.clip(0))) > SLIGHT).any())
