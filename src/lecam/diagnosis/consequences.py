"""What a model's target risk would be if an explanation were true."""

from functools import cached_property, lru_cache

import numpy as np

from lecam.data.problem import Problem
from lecam.data.sampling import Sample, subsample
from lecam.kernels import Chain, draw
from lecam.learners.lesson import FOLDS, Fitted, Lesson
from lecam.learners.models import score_in_blocks
from lecam.risk.intervals import Interval
from lecam.risk.losses import Loss
from lecam.risk.outlook import Outlook, Simulated, foresee

SIMULATED_ROWS = 12_000
TARGET_ROWS = 20_000
MOST_SCORES = 4_000_000


class Judge:
    """Scores one model on simulated rows that it has not seen, and on the target's.

    `shares` are the class shares that the model's probabilities reflect.
    """

    def __init__(
        self, problem: Problem, lesson: Lesson, fitted: Fitted, shares: np.ndarray | None, loss: Loss, seed: int
    ) -> None:
        self.problem, self.fold, self.seed = problem, lesson.fold, seed
        self.fitted, self.shares, self.loss = fitted, shares, loss
        rng = np.random.default_rng(seed)
        most = min(SIMULATED_ROWS, MOST_SCORES // max(problem.classes, 1))
        self.rows = lesson.judged[subsample(len(lesson.judged), 4 * most, rng, problem.strata[lesson.judged])]
        self.inclusion = (np.bincount(problem.strata) / np.bincount(problem.strata[self.rows]))[problem.strata]
        self.target = problem.target[subsample(len(problem.target), TARGET_ROWS, rng)]
        # The same mix of fold models scores both sides, or their outputs would differ for that reason alone.
        self.on_target = fitted.held_out(self.target.x, np.arange(len(self.target)) % FOLDS)
        self.simulate, self.strays = (
            lru_cache(2 + 200 // max(problem.classes, 20))(self._simulate),
            lru_cache(1)(self._strays),
        )

    def _simulate(self, kernel: Chain) -> tuple[np.ndarray, np.ndarray]:
        """Source row numbers, several times over if there are few, and the held-out scores of their draws."""
        rows = np.tile(self.rows, np.clip(SIMULATED_ROWS // len(self.rows), 1, 8) if len(kernel) else 1)
        return rows, self.fitted.held_out(draw(kernel, self.problem.source.x[rows], self.seed), self.fold[rows])

    def _strays(self, kernel: Chain) -> np.ndarray:
        """Which target cells lie beyond every simulated one by more than half of their whole range."""
        simulated = draw(kernel, self.problem.source.x[self.rows], self.seed)
        low, high = np.fmin.reduce(simulated), np.fmax.reduce(simulated)
        return (np.abs(self.target.x - (low + high) / 2) > high - low) & self.problem.schema.numeric & (high > low)

    def with_strays(self, risk: Interval, kernel: Chain) -> Interval:
        """Count the answers for rows with a stray cell, which no simulation speaks for, as unrelated to the truth."""
        answers = self.loss.decide(self.on_target[self.strays(kernel).any(1)], self.shares)
        if not (share := len(answers) / len(self.target)):
            return risk
        truths = self.problem.y[self.rows[:200]]
        blind = float(self.loss.values(np.repeat(answers, len(truths)), np.tile(truths, len(answers))).mean())
        # How many strays there are, and how far out, is itself uncertain.
        upper = risk.upper + share * (1 + 2 / np.sqrt(len(answers))) * max(blind - risk.upper, 0)
        return Interval(risk.estimate + share * max(blind - risk.estimate, 0), risk.lower * (1 - share), float(upper))

    def outlook(self, kernel: Chain, weights: np.ndarray, alpha: float, unexplained: float = 0.0) -> Outlook:
        """The risk if the target is the source, with these weights, seen through this kernel."""
        target = Sample(self.on_target, self.target.groups)
        return foresee(self.loss, self.shares, self.simulated(kernel, weights), target, alpha, unexplained)

    def simulated(self, kernel: Chain, weights: np.ndarray) -> Simulated:
        """The held-out scores of the source, with these weights, seen through this kernel."""
        rows, scores = self.simulate(kernel)
        units = rows if self.problem.source.groups is None else self.problem.source.groups[rows]
        return Simulated(scores, self.problem.y[rows], (weights * self.inclusion)[rows], units)

    @cached_property
    def kept_on_target(self) -> np.ndarray:
        """The scores of the model to keep."""
        return score_in_blocks(self.fitted.model, self.target.x)

    def polish(self, risk: float) -> float:
        """How much lower the kept model's risk is than the fold models', from how they differ on the target."""
        kept = self.kept_on_target
        if self.loss.costs is not None:
            expected = self.loss.expected(kept, self.shares)
            chosen = expected[np.arange(len(kept)), self.loss.decide(self.on_target, self.shares)]
            return min(float(np.mean(chosen - expected.min(1))), risk / 3)
        if self.loss.name == "squared_error":
            return min(float(np.mean((kept - self.on_target) ** 2)), risk / 3)
        return risk - float(np.sqrt(max(risk**2 - np.abs(kept - self.on_target).mean() ** 2, risk**2 / 2)))
