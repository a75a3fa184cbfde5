"""Deficiency and minimax risk as sparse linear programs, solved exactly by HiGHS."""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from lecam.errors import InputError

MOST_COEFFICIENTS = 5_000_000


def deficiency_program(
    p: np.ndarray, q: np.ndarray, prior: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The best kernel K, and the witness's prior and loss.

    Minimises Σ_z u[t,z], at its largest or averaged over the prior, subject to u ≥ pK - q and u ≥ 0.
    """
    (states, inputs), outputs = p.shape, q.shape[1]
    _check_size(states * inputs * outputs)
    excess = [sparse.kron(sparse.csr_array(p), sparse.eye_array(outputs)), -sparse.eye_array(q.size)]
    if prior is None:
        rows = sparse.block_array(
            [[*excess, None], [None, _row_sums(states, outputs), -np.ones((states, 1))]]
        )
        costs, limits = np.append(np.zeros(q.size), 1), np.append(q, np.zeros(states))
    else:
        rows, costs, limits = sparse.hstack(excess), prior.repeat(outputs), q.ravel()
    kernel, multipliers = _solve(inputs, outputs, costs, rows, limits)
    prior = _normalised(multipliers[q.size :]) if prior is None else prior
    weighted = multipliers[: q.size].reshape(q.shape)
    loss = np.divide(weighted, prior[:, None], out=np.zeros(q.shape), where=prior[:, None] > 0)
    return kernel, prior, loss.clip(0, 1)


def minimax_program(p: np.ndarray, loss: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rule whose largest risk is least, and the least favourable prior."""
    _check_size(p.size * loss.shape[1])
    loss = (loss - loss.min()) / (np.ptp(loss) or 1)
    risks = (p[:, :, None] * loss[:, None, :]).reshape(len(p), -1)
    rows = sparse.csr_array(np.column_stack([risks, -np.ones(len(p))]))
    rule, multipliers = _solve(p.shape[1], loss.shape[1], np.ones(1), rows, np.zeros(len(p)))
    return rule, _normalised(multipliers)


def _solve(
    inputs: int, outputs: int, costs: np.ndarray, rows: sparse.sparray, limits: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Minimise over a kernel and non-negative variables with these costs; give it and the multipliers."""
    cells = inputs * outputs
    stochastic = sparse.hstack([_row_sums(inputs, outputs), sparse.csr_array((inputs, len(costs)))])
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


def _row_sums(rows: int, columns: int) -> sparse.sparray:
    return sparse.kron(sparse.eye_array(rows), np.ones((1, columns)), format="csr")


def _normalised(weights: np.ndarray) -> np.ndarray:
    weights = weights.clip(0) if weights.max() > 0 else np.ones_like(weights)
    return weights / weights.sum(-1, keepdims=True)


def _check_size(coefficients: int) -> None:
    if coefficients > MOST_COEFFICIENTS:
        raise InputError(
            f"The exact program would have {coefficients:,} coefficients; the limit is {MOST_COEFFICIENTS:,}."
        )
