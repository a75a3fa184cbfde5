"""Large deficiencies without a constraint matrix: a primal-dual method that needs two matrix products a step.

Deficiency is the value of a game, min over kernels K of max over (prior, loss) of Σ prior·loss·(pK - q). The
kernel takes entropic steps against its posterior expected loss; the loss takes clipped steps in the relative
error of pK; the prior moves to the parameter values that are simulated worst. Any K bounds the value from
above and any (prior, loss) from below, so the answer never rests on convergence.
"""

import numpy as np

KERNEL_STEP, LOSS_STEP, PRIOR_STEP = 3.5, 0.3, 2.0
CHECK_EVERY, PATIENCE = 20, 400
MOST_STEPS, MOST_WORK = 50_000, 2e12  # work is steps × parameter values × kernel cells
TINY = 1e-14  # keeps subnormal numbers, which are slow, out of the products


def kernel_error(p: np.ndarray, q: np.ndarray, kernel: np.ndarray, prior: np.ndarray | None) -> float:
    """An upper bound: the total variation left by a kernel, at worst or on average over a prior."""
    errors = np.abs(p @ kernel - q).sum(1) / 2
    return float(errors.max() if prior is None else prior @ errors)


def witness_gap(p: np.ndarray, q: np.ndarray, prior: np.ndarray, loss: np.ndarray) -> float:
    """A lower bound: p's Bayes risk less the risk of answering z on seeing z from q."""
    weighted = prior[:, None] * loss
    return float((p.T @ weighted).min(1).sum() - (weighted * q).sum())


def solve_saddle(
    p: np.ndarray, q: np.ndarray, prior: np.ndarray | None, tol: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The best kernel and witness (prior, loss) found, once within `tol` or when the work runs out."""
    game = _Game(p, q, prior, np.dtype(np.float32 if tol >= 5e-5 else np.float64))
    upper, lower, earlier_gap = np.inf, -np.inf, np.inf
    steps = int(np.clip(MOST_WORK / (max(len(p), 20) * game.logits.size), 1000, MOST_STEPS))
    for step in range(CHECK_EVERY, steps + 1, CHECK_EVERY):
        for _ in range(CHECK_EVERY):
            game.step()
        for weights in (game.weights, game.kernel_sum):
            kernel = weights / weights.sum(1, keepdims=True, dtype=float)
            if (error := kernel_error(p, q, kernel, prior)) < upper:
                upper, best_kernel = error, kernel
        for witness in game.witnesses():
            if (gap := witness_gap(p, q, *witness)) > lower:
                lower, best_witness = gap, witness
        if upper - max(lower, 0) <= tol:
            break
        if step % PATIENCE == 0:
            if upper - lower > 0.99 * earlier_gap:
                game.slow_down()
            earlier_gap = upper - lower
    return best_kernel, *best_witness


class _Game:
    """Both players' latest moves, and their averages with weights that grow with the step."""

    def __init__(self, p: np.ndarray, q: np.ndarray, prior: np.ndarray | None, dtype: np.dtype) -> None:
        self.p, self.q = (np.where(table > TINY, table, 0).astype(dtype) for table in (p, q))
        self.fixed_prior = prior
        self.prior = (np.full(len(p), 1 / len(p)) if prior is None else prior).astype(dtype)
        self.loss = np.full_like(self.q, 0.5)
        self.ahead = self.prior[:, None] * self.loss
        self.logits = np.tile(np.log(self.q.mean(0) + TINY), (p.shape[1], 1))
        self.weights, self.scratch, self.kernel_sum = (np.zeros_like(self.logits) for _ in range(3))
        self.prior_sum, self.loss_sum = np.zeros(len(p)), np.zeros(q.shape)
        self.steps, self.pace = 0, 1.0

    def step(self) -> None:
        mixture = (0.8 * self.prior + 0.2 / len(self.p)) @ self.p + TINY
        self.logits -= np.matmul((self.p * (self.pace * KERNEL_STEP / mixture)).T, self.ahead, out=self.scratch)
        self.logits -= self.logits.max(1, keepdims=True)
        np.exp(np.maximum(self.logits, -20, out=self.logits), out=self.weights)
        totals = self.weights.sum(1)
        simulated = (self.p / totals) @ self.weights

        before = self.prior[:, None] * self.loss
        error, stiffness = simulated - self.q, (simulated + self.q + TINY) / (2 * LOSS_STEP * self.pace)
        loss = np.clip(self.loss + error / stiffness, 0, 1)
        if self.fixed_prior is None:
            gains = (loss * error - stiffness * (loss - self.loss) ** 2 / 2).sum(1)
            prior = np.maximum(self.prior * np.exp(self.pace * PRIOR_STEP * (gains - gains.max())), 1e-7)
            self.prior = prior / prior.sum()
        self.loss, after = loss, self.prior[:, None] * loss
        self.ahead = 2 * after - before

        self.steps += 1
        weight = float(self.steps) ** 3
        self.kernel_sum += np.multiply(self.weights, (weight / totals)[:, None], out=self.scratch)
        self.prior_sum += weight * self.prior
        self.loss_sum += weight * after

    def witnesses(self) -> list[tuple[np.ndarray, np.ndarray]]:
        average = (self.loss_sum / np.maximum(self.prior_sum, TINY)[:, None]).clip(0, 1)
        pairs = [(self.prior.astype(float), self.loss.astype(float)), (self.prior_sum, average)]
        return [(prior / prior.sum() if self.fixed_prior is None else self.fixed_prior, loss) for prior, loss in pairs]

    def slow_down(self) -> None:
        """The steps are longer than theory allows, which is usually faster and sometimes cycles."""
        self.pace = max(0.8 * self.pace, 0.4)
