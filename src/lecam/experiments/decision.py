"""Decision problems on finite experiments: Bayes and minimax rules."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from lecam.errors import InputError
from lecam.experiments.finite import FiniteExperiment, Names, check_prior, finite_matrix, names_for
from lecam.experiments.programs import minimax_program


@dataclass(frozen=True)
class Decision:
    """A rule (a distribution of actions for each outcome), its risk, and the prior under which it is best."""

    risk: float
    rule: np.ndarray
    prior: np.ndarray


class DecisionProblem:
    """The loss of each action (column) under each parameter value (row), and a prior, uniform by default."""

    def __init__(self, loss: ArrayLike, prior: ArrayLike | None = None, actions: Names = None) -> None:
        self.loss = finite_matrix(loss, "loss")
        self.prior = check_prior(prior, len(self.loss))
        self.actions = names_for(actions, self.loss.shape[1], "actions")

    def __repr__(self) -> str:
        return f"DecisionProblem(loss={self.loss!r}, prior={self.prior!r})"

    @property
    def loss_range(self) -> float:
        """The most that the choice of action can change the loss: the factor in the transfer bound."""
        return float(np.ptp(self.loss, axis=1).max())

    def risks(self, experiment: FiniteExperiment, rule: ArrayLike) -> np.ndarray:
        """A rule's expected loss under each parameter value."""
        matrix = experiment.check_kernel(rule, "rule")
        if matrix.shape[1] != len(self.actions):
            raise InputError(f"The rule needs a column for each of {len(self.actions)} actions.")
        return (self._rows(experiment) @ matrix * self.loss).sum(1)

    def bayes(self, experiment: FiniteExperiment) -> Decision:
        """The rule with the least risk on average over the prior."""
        costs = self._rows(experiment).T @ (self.prior[:, None] * self.loss)
        rule = np.arange(len(self.actions)) == costs.argmin(1)[:, None]
        return Decision(float(costs.min(1).sum()), rule.astype(float), self.prior)

    def minimax(self, experiment: FiniteExperiment) -> Decision:
        """The rule, perhaps random, with the least worst-case risk, and the least favourable prior."""
        rule, prior = minimax_program(self._rows(experiment), self.loss)
        return Decision(float(self.risks(experiment, rule).max()), rule, prior)

    def _rows(self, experiment: FiniteExperiment) -> np.ndarray:
        if len(experiment.parameters) != len(self.loss):
            raise InputError(f"The loss has {len(self.loss)} rows, the experiment {len(experiment.parameters)}.")
        return experiment.probabilities
