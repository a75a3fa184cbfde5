"""The models that each strategy would deploy."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np
from scipy.special import chdtrc

from lecam.adaptation.options import Options
from lecam.adaptation.threads import ahead
from lecam.data.problem import Problem
from lecam.data.sampling import effective_rows
from lecam.diagnosis.consequences import Judge
from lecam.diagnosis.explanations import Explanation, share_weights
from lecam.errors import InputError
from lecam.kernels import Chain
from lecam.kernels.saving import own_classes
from lecam.learners.boosting import fit_forest
from lecam.learners.lesson import FOLDS, SHARED, Fitted, Lesson, deal
from lecam.learners.models import Model, Reshared, Router
from lecam.learners.training import check_learner, cross_fit, fit
from lecam.shift.calibration import fit_calibration
from lecam.shift.label_shift import em_shares
from lecam.simulators.fitting import Rival, are_spectra
from lecam.simulators.rivals import TEMPERED


@dataclass(frozen=True, eq=False)
class Remedy:
    """A trained model with its held-out twins, and the class shares that its probabilities reflect."""

    fitted: Fitted
    shares: np.ndarray | None


class Remedies:
    """Trains models for one problem, all with the same learner and the same folds.

    Given a `spare` thread, it can `prepare` a model there while the caller does something else.
    """

    def __init__(self, problem: Problem, options: Options, spare: Executor | None = None) -> None:
        assert problem.outcome is not None
        self.problem, self.options, self.seed = problem, options, options.seed
        self.loss = options.loss_for(problem.outcome)
        check_learner(options.learner, problem.classes > 0)
        if (count := problem.source.unit_count) < FOLDS:
            has = f"{count} group(s) of rows" if problem.source.groups is not None else f"{count} sample(s)"
            raise InputError(f"The source has {has}, and cross-validation needs at least {FOLDS}.")
        self.fold = deal(problem.source, problem.strata, np.random.default_rng(self.seed))
        self._spare = spare if isinstance(options.learner, str) else None  # a user's may not bear threads
        self._remedies: dict[Chain | None, Callable[[], Remedy]] = {}
        self._judges: dict[Remedy, Judge] = {}
        squared = self.loss.name == "squared_error"
        self.lesson = Lesson(problem.schema, problem.source.x, problem.y, problem.classes, self.fold, squared)

    def prepare(self, kernel: Chain | None = None) -> None:
        """Start on the source model, or on the model for a kernel."""
        if self._spare and (kernel is None or (len(kernel) and not own_classes(kernel))):
            self._remedy(kernel, self._spare)

    def judge(self, remedy: Remedy) -> Judge:
        """What scores this model under any explanation."""
        if remedy not in self._judges:
            self._judges[remedy] = Judge(self.problem, self.lesson, remedy.fitted, remedy.shares, self.loss, self.seed)
        return self._judges[remedy]

    @property
    def source(self) -> Remedy:
        """The source-only model, which nothing about the target can change."""
        return self._remedy(None)()

    def on_source(self) -> tuple[float, float, np.ndarray, float]:
        """On the source: the source model's risk, the best constant's, each class's, and the loss's variation."""
        problem, loss, rows = self.problem, self.loss, self.lesson.judged
        scores, y = self.source.fitted.held_out(problem.source.x[rows], self.fold[rows]), problem.y[rows]
        losses, weights = (
            loss.values(loss.decide(scores, self.source.shares), y),
            loss.weights(y, problem.weights[rows]),
        )
        risk, constant = (float(np.average(v, weights=weights)) for v in (losses, loss.of_best_constant(y, weights)))
        by_class = np.bincount(problem.strata[rows], losses) / np.bincount(problem.strata[rows])
        return risk, constant, by_class, float(losses.std() / max(losses.mean(), 1e-300))

    def simulated(self, kernel: Chain) -> Remedy:
        """The model trained on the source as the kernel shows it."""
        return self._remedy(kernel)()

    def simulated_model(self, kernel: Chain) -> Model:
        """That model alone, without training held-out twins for it."""
        if kernel in self._remedies:
            return self.simulated(kernel).fitted.model
        return fit(self.options.learner, replace(self.lesson, kernel=kernel), self.seed)

    def weighted(self, explanation: Explanation) -> Remedy:
        """The model trained with the explanation's row weights, the heaviest of them capped."""
        weights = np.minimum(explanation.weights, np.quantile(explanation.weights, 0.99))
        return self._trained(replace(self.lesson, kernel=explanation.kernel, weights=weights))

    def reshared(self, remedy: Remedy, explanation: Explanation, insist: bool = False) -> tuple[Remedy, Explanation]:
        """Estimate the target's class shares from the model's probabilities, and correct them, if they differ."""
        if remedy.shares is None:
            return remedy, explanation
        judge = self.judge(remedy)
        rows, scores = judge.simulate(explanation.kernel)
        calibration = fit_calibration(scores, self.problem.y[rows])
        chance = self._chance_of_same_shares(judge, rows, scores)
        if not calibration.is_informative or (not insist and chance > (1e-4 if explanation.shares is None else 0.05)):
            return remedy, explanation
        own, m = np.bincount(self.problem.y[rows]) / len(rows), len(judge.on_target)
        shares = em_shares(calibration.apply(judge.on_target), own)
        kept = (m * shares + len(own) * own) / (m + len(own))  # no class is ruled out for good
        fitted = _reshared(remedy.fitted, calibration.sharpness, calibration.biases + np.log(kept / own))
        if explanation.shares is None:  # the likelihood saw no change in the shares, so it offers no rival for them
            halfway = Rival(explanation.kernel, (shares + own) / 2)
            explanation = replace(explanation, rivals=explanation.rivals | {TEMPERED: halfway})
        kind = "class-shares" if explanation.kind == "none" else explanation.kind
        explanation = replace(explanation, kind=kind, shares=shares, weights=share_weights(self.problem, shares))
        return Remedy(fitted, kept), explanation

    @cached_property
    def are_spectra(self) -> bool:
        """Whether a number is predicted from spectra, for which small offsets matter greatly."""
        return not self.problem.classes and are_spectra(self.problem)

    def router(self, target_model: Model) -> Model:
        """The model for rows of unknown origin."""
        source_model, rng = self.source.fitted.model, np.random.default_rng(self.seed)
        if target_model is source_model:
            return source_model
        most = max(200, min(4000, 100_000 // len(self.problem.schema.names)))
        sides = [side.x[rng.permutation(len(side))[:most]] for side in (self.problem.source, self.problem.target)]
        sizes = np.array([len(side) for side in sides])
        x, origin = np.vstack(sides), np.repeat([0, 1], sizes)
        if sizes.min() < FOLDS:
            return source_model
        lesson = Lesson(self.problem.schema, x, origin, 2, np.full(len(x), SHARED), weights=1 / sizes[origin])
        return Router(fit_forest(lesson, 0, rng, rounds=20, learning_rate=0.3, max_bins=63), source_model, target_model)

    def _remedy(self, kernel: Chain | None, spare: Executor | None = None) -> Callable[[], Remedy]:
        """What gives the model for a kernel, or for none. Each is trained once."""
        if kernel not in self._remedies:
            self._remedies[kernel] = cache(ahead(spare, partial(self._trained, replace(self.lesson, kernel=kernel))))
        return self._remedies[kernel]

    def _trained(self, lesson: Lesson) -> Remedy:
        fitted = cross_fit(self.options.learner, lesson, self.seed)
        if not lesson.classes:
            return Remedy(fitted, None)
        shares = np.bincount(lesson.y, lesson.weights)
        if lesson.weights is None and (worth := self.problem.class_weights) is not None:
            fitted, shares = _reshared(fitted, 1.0, np.log(worth)), shares * worth
        return Remedy(fitted, shares / shares.sum())

    def _chance_of_same_shares(self, judge: Judge, rows: np.ndarray, scores: np.ndarray) -> float:
        """Hotelling's test that the mean probabilities are the same on simulated and on target rows."""
        weights, units = (judge.inclusion * self.problem.weights)[rows], self.problem.source.units[rows]
        gap = judge.on_target.mean(0) - np.average(scores, 0, weights)
        n = min(effective_rows(column, weights, units) for column in scores.T[:10])
        m = min(effective_rows(column, units=judge.target.units) for column in judge.on_target.T[:10])
        # Pooling the sides keeps a class that few simulated rows show from inflating the statistic.
        pooled = np.r_[weights * n / weights.sum(), np.full(len(judge.on_target), m / len(judge.on_target))]
        covariance = np.cov(np.vstack([scores, judge.on_target]).T, aweights=pooled) * (1 / n + 1 / m)
        return float(chdtrc(len(gap) - 1, gap @ np.linalg.pinv(covariance, rcond=1e-6, hermitian=True) @ gap))


def _reshared(fitted: Fitted, sharpness: float, biases: np.ndarray) -> Fitted:
    model, *held_out = (Reshared(part, sharpness, biases) for part in (fitted.model, *fitted.folds))
    return replace(fitted, model=model, folds=list(held_out))
