"""Controllers for linear dynamics with a quadratic cost: the clean feedback, and the best static gain."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import minimize
from scipy.sparse.linalg import LinearOperator, lsqr

from lecam.control.actions import Actions
from lecam.control.dynamics import Dynamics, transitions
from lecam.control.episodes import Run
from lecam.control.networks import spread
from lecam.control.policies import StaticPolicy
from lecam.control.sensor_model import SensorModel


@dataclass(frozen=True, eq=False)
class LinearSystem:
    """s' = transition·s + control·a + drift + N(0, disturbance), at an expected cost of vᵀ·cost·v for v = (s, 1, a)."""

    transition: np.ndarray
    control: np.ndarray
    drift: np.ndarray
    disturbance: np.ndarray
    cost: np.ndarray
    horizon: int
    actions: Actions
    dynamics: Dynamics

    @cached_property
    def feedback(self) -> StaticPolicy:
        """The best policy on the true state, by Riccati's recursion over the horizon."""
        size = len(self.drift) + 1
        step = np.vstack([np.c_[self.transition, self.drift, self.control], np.eye(len(self.cost))[size - 1]])
        value = np.zeros((size, size))
        for _ in range(self.horizon):
            total = self.cost + step.T @ value @ step
            gain = -np.linalg.pinv(total[size:, size:], rtol=1e-9, hermitian=True) @ total[size:, :size]
            closed = np.vstack([np.eye(size), gain])
            value = closed.T @ total @ closed
        return StaticPolicy(self.actions, self.dynamics.start_mean, gain[:, :-1], gain[:, -1])

    def static(self, sensors: SensorModel) -> StaticPolicy:
        """The gain on the latest reading with the least expected cost over the horizon.

        It knows how far from the goal episodes start along each axis, but not on which side.
        """
        clean = self.feedback
        closed = np.eye(len(self.drift)) - self.transition - self.control @ clean.gain
        goal = np.linalg.lstsq(closed, self.control @ clean.offset + self.drift, rcond=1e-6)[0]
        units = np.where(clean.gain.any(), np.abs(clean.gain * self.dynamics.scale).max(1, keepdims=True), 1)
        units = units / self.dynamics.scale * sensors.live

        def log_cost(gain: np.ndarray) -> float:
            return float(np.log(self._static_cost(gain.reshape(units.shape) * units, sensors, goal) + 1e-300))

        guesses = [
            share * clean.gain.ravel() / units.ravel().clip(1e-300) * (units.ravel() > 0) for share in (1, 0.3, 0.1)
        ]
        gain = minimize(log_cost, min(guesses, key=log_cost), method="L-BFGS-B").x.reshape(units.shape) * units
        gain = gain / np.where(sensors.live, sensors.gain, 1)
        offset = clean.gain @ goal + clean.offset - gain @ (sensors.gain * goal + sensors.offset)
        return StaticPolicy(self.actions, sensors.gain * goal + sensors.offset, gain, offset)

    def _static_cost(self, gain: np.ndarray, sensors: SensorModel, goal: np.ndarray) -> float:
        """The expected cost about the goal, from the second moments of the stacked states and the held readings."""
        transition, control, disturbance, sensing = self._delayed(sensors)
        width, size = sensing.shape
        noise = np.diag((sensors.noise / np.where(sensors.live, sensors.gain, 1)) ** 2)
        arrives = 1 - sensors.missing
        together = np.outer(arrives, arrives) / (1 - sensors.lost_frames)
        np.fill_diagonal(together, arrives)
        news = np.c_[sensing, -np.eye(width)]  # a fresh reading less the held one
        read = np.eye(size + width) + np.vstack([np.zeros((size, size + width)), arrives[:, None] * news])
        move = np.block([[transition, control @ gain], [np.zeros((width, size)), np.eye(width)]])
        chosen = np.block(
            [[np.eye(width, size + width)], [np.zeros((1, size + width))], [np.zeros((len(gain), size)), gain]]
        )
        cost, total, moments = chosen.T @ self.cost @ chosen, 0.0, np.zeros((size + width,) * 2)
        start = np.diag((self.dynamics.start_mean - goal) ** 2) + self.dynamics.start_covariance
        moments[:size, :size] = np.kron(np.ones((size // width,) * 2), start)
        for _ in range(self.horizon):
            luck = (together - np.outer(arrives, arrives)) * (news @ moments @ news.T) + together * noise
            moments = read @ moments @ read.T
            moments[size:, size:] += luck
            total += (cost * moments).sum()
            moments = move @ moments @ move.T
            moments[:size, :size] += disturbance
            if np.abs(moments).max() > 1e100:
                return 1e100
        return abs(total)

    def _delayed(self, sensors: SensorModel) -> tuple[np.ndarray, ...]:
        """The system on the state stacked with its past values, and the matrix that picks what each sensor sees."""
        width = len(self.drift)
        past = width * sensors.delay.max()
        transition = np.eye(width + past, k=-width)
        transition[:width, :width] = self.transition
        sensing = np.eye(width + past)[width * sensors.delay + np.arange(width)]
        return transition, np.pad(self.control, ((0, past), (0, 0))), np.pad(self.disturbance, (0, past)), sensing


def linear_system(dynamics: Dynamics, runs: list[Run], horizon: int, actions: Actions) -> LinearSystem | str:
    """The system behind simulated runs, or why it is not linear with a quadratic cost."""
    if actions.discrete:
        return "its actions are discrete"
    if not dynamics.linear:
        return "its dynamics are not linear"
    if any(run.terminated and len(run) < horizon for run in runs):
        return "its episodes can end early"
    (before, after), law, width = transitions(runs), dynamics.step, len(dynamics.scale)
    # The reward may depend on the next state, which is the prediction plus a surprise that averages out.
    surprise = (after - law.predict(before)[0]) * (law.deviation**2 > dynamics.floor)
    terms = np.c_[before[:, :width], np.ones(len(before)), before[:, width:], surprise]
    if len(terms) < 0.6 * terms.shape[1] ** 2:  # any values would fit
        return "simulator_steps are too few to tell whether its reward is quadratic"
    cost = _quadratic_form(terms, -np.concatenate([run.rewards for run in runs]))
    if cost is None:
        return "its reward is not quadratic"
    cost = cost[:-width, :-width]
    curvature = np.linalg.eigvalsh(np.delete(np.delete(cost, width, 0), width, 1))
    if curvature[-1] <= 1e-9 * np.abs(cost).max() or curvature[0] < -1e-4 * curvature[-1]:
        return "its reward has no highest point"
    disturbance = np.outer(law.deviation, law.deviation) * dynamics.correlation
    return LinearSystem(
        law.weights[:width].T, law.weights[width:].T, law.bias, disturbance, cost, horizon, actions, dynamics
    )


def _quadratic_form(terms: np.ndarray, values: np.ndarray) -> np.ndarray | None:
    """The symmetric matrix whose form in each row of terms gives its value, if there is one.

    All products of terms would not fit in memory, so this iterates, on uncorrelated terms and rows of unit length.
    """
    rows = np.linspace(0, len(terms) - 1, min(len(terms), max(4000, 2 * terms.shape[1] ** 2))).astype(int)
    terms, values, scale = terms[rows], values[rows], spread(terms)
    _, sizes, directions = np.linalg.svd(terms / scale, full_matrices=False)
    basis = (directions / sizes.clip(1e-300)[:, None])[sizes > 1e-7 * sizes[0]].T / scale[:, None]
    lengths, width = np.linalg.norm(terms @ basis, axis=1), basis.shape[1]
    x = terms @ basis / lengths[:, None]
    products = LinearOperator(
        (len(x), width**2),
        matvec=lambda form: ((x @ form.reshape(width, width)) * x).sum(1),
        rmatvec=lambda weights: ((x.T * weights) @ x).ravel(),
        dtype=float,
    )
    form = lsqr(products, values / lengths**2, atol=1e-12, btol=1e-12, iter_lim=500)[0]
    exact = (products @ form * lengths**2 - values).std() <= 1e-3 * values.std()
    return basis @ form.reshape(width, width) @ basis.T if exact else None
