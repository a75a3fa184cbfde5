"""Deficiency and minimax risk as sparse linear programs, solved exactly by HiGHS."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.optimize import linprog

from lecam.errors import InputError

MOST_COEFFICIENTS, COEFFICIENTS_AT_ONCE = 5_000_000, 4000
Term = tuple[ArrayLike, ArrayLike, ArrayLike]  # rows, columns and coefficients, which broadcast together


def deficiency_program(
    p: np.ndarray, q: np.ndarray, prior: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The best kernel K, and the witness's prior and loss."""
    _check_size(p.size * q.shape[1])
    (kernel,), multipliers = _solve_together(p[None], q[None], prior)
    prior = _normalised(multipliers[q.size :]) if prior is None else prior
    weighted = multipliers[: q.size].reshape(q.shape)
    loss = np.divide(weighted, prior[:, None], out=np.zeros(q.shape), where=prior[:, None] > 0)
    return kernel, prior, loss.clip(0, 1)


def deficiencies(p: np.ndarray, q: np.ndarray) -> np.ndarray:
    """The deficiency of each small table in the stack p for its partner in q. Setting up costs more than solving."""
    step = max(COEFFICIENTS_AT_ONCE // (p[0].size * q.shape[2]), 1)
    kernels = [_solve_together(p[k : k + step], q[k : k + step], None)[0] for k in range(0, len(p), step)]
    return abs(p @ np.concatenate(kernels) - q).sum(2).max(1) / 2


def minimax_program(p: np.ndarray, loss: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rule whose largest risk is least, and the least favourable prior."""
    _check_size(p.size * loss.shape[1])
    loss = (loss - loss.min()) / (np.ptp(loss) or 1)
    risks = (p[:, :, None] * loss[:, None, :]).reshape(len(p), -1)
    rows = sparse.csr_array(np.column_stack([risks, -np.ones(len(p))]))
    rule, multipliers = _solve(p.shape[1], loss.shape[1], np.ones(1), rows, np.zeros(len(p)))
    return rule, _normalised(multipliers)


def _solve_together(p: np.ndarray, q: np.ndarray, prior: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """The best kernel for each pair of tables in two stacks, and the multipliers.

    Minimises Σ_z u[t,z], at its largest or averaged over the prior, subject to u ≥ pK - q and u ≥ 0.
    """
    (pairs, states, inputs), outputs = p.shape, q.shape[2]
    # The variables are K, then u, then the largest sums d. The rows are u's, then d's.
    k = np.arange(pairs * inputs * outputs).reshape(pairs, 1, inputs, outputs)
    u, d = np.arange(q.size).reshape(q.shape), q.size + np.arange(pairs * states).reshape(pairs, states, 1)
    terms: list[Term] = [(u[:, :, None], k, p[..., None]), (u, k.size + u, -1)]
    if prior is None:
        terms += [(d, k.size + u, 1), (d, k.size + q.size + np.arange(pairs)[:, None, None], -1)]
        costs, limits = np.append(np.zeros(q.size), np.ones(pairs)), np.append(q, np.zeros(d.size))
    else:
        costs, limits = np.tile(prior.repeat(outputs), pairs), q.ravel()
    rows = _assemble(terms, (len(limits), k.size + len(costs)))
    kernels, multipliers = _solve(pairs * inputs, outputs, costs, rows, limits)
    return kernels.reshape(pairs, inputs, outputs), multipliers


def _solve(
    inputs: int, outputs: int, costs: np.ndarray, rows: sparse.sparray, limits: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Minimise over a kernel and non-negative variables with these costs; give it and the multipliers."""
    cells = inputs * outputs
    stochastic = _assemble([(np.arange(cells) // outputs, np.arange(cells), 1)], (inputs, cells + len(costs)))
    tight = {"primal_feasibility_tolerance": 1e-9, "dual_feasibility_tolerance": 1e-9}
    # Nearly dependent rows can defeat one algorithm and not the other.
    for method, options in (("highs-ipm", tight), ("highs-ds", {}), ("highs-ipm", {"presolve": False})):
        solution = linprog(
            np.append(np.zeros(cells), costs),
            rows,
            limits,
            stochastic,
            np.ones(inputs),
            method=method,
            options=options,
        )
        if solution.success:
            return _normalised(solution.x[:cells].reshape(inputs, outputs)), -solution.ineqlin.marginals
    raise InputError(f"HiGHS could not solve this problem: {solution.message}")


def _assemble(terms: list[Term], shape: tuple[int, int]) -> sparse.sparray:
    parts = [[array.ravel() for array in np.broadcast_arrays(*term)] for term in terms]
    rows, columns, values = map(np.concatenate, zip(*parts, strict=True))
    kept = values != 0
    return sparse.coo_array((values[kept], (rows[kept], columns[kept])), shape, dtype=float)


def _normalised(weights: np.ndarray) -> np.ndarray:
    weights = weights.clip(0) if weights.max() > 0 else np.ones_like(weights)
    return weights / weights.sum(-1, keepdims=True)


def _check_size(coefficients: int) -> None:
    if coefficients > MOST_COEFFICIENTS:
        raise InputError(
            f"The exact program would have {coefficients:,} coefficients; the limit is {MOST_COEFFICIENTS:,}."
        )
