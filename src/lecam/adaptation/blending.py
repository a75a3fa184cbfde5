"""The blend, trained with the user's learner."""

from dataclasses import replace

import numpy as np

from lecam.adaptation.remedies import Remedies
from lecam.baselines.blend import Blend, fit_blend
from lecam.baselines.spectral import fit_spectral_blend
from lecam.kernels import Chain
from lecam.learners.models import Average, Model
from lecam.learners.training import fit


def blend(remedies: Remedies, kernel: Chain | None) -> tuple[Model, str]:
    """The model for when no explanation can be trusted, and its members in words. `kernel` is the best one found.

    Linear models stand up to drift better than flexible ones, so the default learner's blend is averaged with a
    linear one: equally if the two are as good on the source, and less where the linear model is weak.
    """
    flexible = _blend(remedies, kernel)
    members = "; ".join(flexible.describe())
    if remedies.options.learner != "auto":
        return flexible, members
    linear = Remedies(remedies.problem, replace(remedies.options, learner="linear"))
    (risk, constant), linear_risk = remedies.on_source()[:2], linear.on_source()[0]
    weight = float(np.clip((constant - linear_risk) / max(constant - risk, 1e-300), 0, 1) ** 2 / 2)
    if weight < 0.1:
        return flexible, members
    model = Average([flexible, _blend(linear, kernel)], [1 - weight, weight])
    return model, f"{members}; and the same with a linear learner, for {weight:.0%} of the whole"


def _blend(remedies: Remedies, kernel: Chain | None) -> Blend:
    problem, source_model, seed = remedies.problem, remedies.source.fitted.model, remedies.seed

    def train(x: np.ndarray, y: np.ndarray) -> Model:
        fold = np.resize(remedies.fold, len(x))  # where rows are repeated, their copies stay in one fold
        return fit(remedies.options.learner, replace(remedies.lesson, x=x, y=y, fold=fold), seed)

    rows = (problem.source.x, problem.y, problem.target.x)
    if remedies.are_spectra:
        return fit_spectral_blend(train, *rows, source_model=source_model, seed=seed)
    extra = [remedies.simulated_model(kernel)] if kernel else []
    numeric = problem.schema.numeric
    return fit_blend(
        train, *rows, n_classes=problem.classes, numeric=numeric, source_model=source_model, extra=extra, seed=seed
    )
