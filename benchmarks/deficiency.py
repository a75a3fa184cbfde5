"""Time large deficiencies beside HiGHS, and measure the coverage of the intervals from counts.

    OMP_NUM_THREADS=1 python -m benchmarks.deficiency [speed] [families] [coverage]

HiGHS is asked for no more than lecam: it stops without crossover, at a tolerance of 0.01, which is enough
for a bracket of 0.001.
"""

import sys
import time

import highspy
import numpy as np
from scipy import sparse, stats

from lecam.experiments import FiniteExperiment, deficiency, discretise_family, estimate_deficiency
from lecam.experiments.saddle import kernel_error, witness_gap

TOL = 1e-3


def random_pair(states, outcomes, concentration=1.0, seed=0):
    rows = np.random.default_rng(seed).dirichlet(np.full(outcomes, concentration), (2, states))
    return [FiniteExperiment(table) for table in rows]


def gaussian_pair(states, outcomes, sigmas=(2, 1)):
    means = np.linspace(-3, 3, states)
    return [discretise_family(lambda mean, s=s: stats.norm(mean, s), means, outcomes) for s in sigmas]


def ours(first, second):
    start = time.process_time()
    found = deficiency(first, second, TOL)
    return time.process_time() - start, found.lower, found.upper


def highs(first, second, solver, tolerance=0.01, seconds=600.0):
    """Minimise d over K, u ≥ 0 with pK - u ≤ q, Σ u ≤ d and stochastic K; then bracket it as lecam does."""
    p, q = first.probabilities, second.probabilities
    (states, inputs), outputs = p.shape, q.shape[1]
    eye, kron, ones = sparse.eye_array, sparse.kron, np.ones((1, outputs))
    rows = sparse.block_array(
        [
            [kron(p, eye(outputs)), -eye(q.size), None],
            [None, kron(eye(states), ones), -np.ones((states, 1))],
            [kron(eye(inputs), ones), None, None],
        ],
        format="csr",
    )
    solve, columns = highspy.Highs(), rows.shape[1]
    options = {
        "output_flag": False,
        "threads": 1,
        "solver": solver,
        "run_crossover": "off",
        "time_limit": seconds,
    }
    for name, value in (options | {"ipm_optimality_tolerance": tolerance, "kkt_tolerance": tolerance}).items():
        solve.setOptionValue(name, value)
    solve.addVars(columns, np.zeros(columns), np.full(columns, np.inf))
    solve.changeColCost(columns - 1, 1)
    least = np.concatenate([np.full(q.size + states, -np.inf), np.ones(inputs)])
    most = np.concatenate([q.ravel(), np.zeros(states), np.ones(inputs)])
    solve.addRows(len(most), least, most, rows.nnz, rows.indptr, rows.indices, rows.data)
    start = time.process_time()
    solve.run()
    spent, solution = time.process_time() - start, solve.getSolution()
    kernel = np.reshape(solution.col_value[: inputs * outputs], (inputs, outputs)).clip(1e-300)
    weighted = np.reshape(np.negative(solution.row_dual[: q.size]), q.shape).clip(0)
    prior = weighted.max(1) + 1e-300
    lower = witness_gap(p, q, prior / prior.sum(), weighted / prior[:, None])
    return spent, lower, kernel_error(p, q, kernel / kernel.sum(1, keepdims=True), None)


def show(name, seconds, lower, upper):
    print(f"{name:<34}{seconds:>8.2f} s  [{lower:.5f}, {upper:.5f}]  width {upper - lower:.5f}", flush=True)


def speed():
    for size in ((10, 300), (20, 500)):
        pair = random_pair(*size)
        show(f"{size} lecam", *ours(*pair))
        show(f"{size} HiGHS ipm", *highs(*pair, "ipm"))


def families():
    """lecam alone, on problems of other kinds."""
    pairs = {
        "sparse rows (20, 500)": random_pair(20, 500, 0.05),
        "flat rows (20, 500)": random_pair(20, 500, 20),
        "Gaussian, 2 to 1 (20, 500)": gaussian_pair(20, 500),
        "Gaussian, 1 to 2 (20, 500)": gaussian_pair(20, 500, (1, 2)),
        "random (50, 1500)": random_pair(50, 1500),
    }
    for name, pair in pairs.items():
        show(name, *ours(*pair))


def coverage(repeats=40):
    rng = np.random.default_rng(0)
    test = FiniteExperiment([[0.9, 0.1], [0.1, 0.9]])
    pairs = {
        "incomparable tests": (test, FiniteExperiment([[0.7, 0.3, 0], [0, 0.3, 0.7]])),
        "equal tests": (test, test),
        "random, 4 by 8": random_pair(4, 8),
        "equal, 4 by 8": random_pair(4, 8)[:1] * 2,
    }
    for name, pair in pairs.items():
        truth = deficiency(*pair).value
        for rows in (50, 1000):
            ends = []
            for seed in range(repeats):
                counted = (FiniteExperiment.from_counts(rng.multinomial(rows, e.probabilities)) for e in pair)
                found = estimate_deficiency(*counted, seed=seed)
                ends.append([found.interval, found.guaranteed])
            low, high = np.moveaxis(ends, 2, 0)
            covered, widths = ((low <= truth + 1e-9) & (truth <= high + 1e-9)).mean(0), (high - low).mean(0)
            print(
                f"{name}, {rows} a state, truth {truth:.3f}: covered {covered}, width {widths.round(3)}",
                flush=True,
            )


if __name__ == "__main__":
    parts = {"speed": speed, "families": families, "coverage": coverage}
    for part in sys.argv[1:] or parts:
        parts[part]()
