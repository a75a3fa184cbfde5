"""Estimate the density ratio target / source from two unlabelled samples."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, logit

from lecam.errors import InputError
from lecam.shift.checks import centre_and_scale, samples
from lecam.shift.features import FeatureMap, gaussian_map, polynomial_maps, ramp_map
from lecam.shift.ridge import Loss, Score, fit_score
from lecam.shift.weighting import COVARIATE_SHIFT, Weights

MIN_ROWS = 10
_FITTED_ROWS = 20_000
_MAX_DEVIATIONS = 6
_MAX_LOG_RATIO = 30


@dataclass(frozen=True, eq=False)
class DensityRatio(Weights):
    """Weights from an estimated density ratio.

    `total_variation` is how well the held-out ratio tells the samples apart. It estimates the distance
    between their laws from below, and is no upper bound.
    """

    total_variation: float


def density_ratio(source: Any, target: Any, method: Any = "classifier", seed: int = 0) -> DensityRatio:
    """Weight the source rows so that they resemble the target's. Both are numeric tables, nothing missing.

    Using the weights assumes covariate shift with overlap; see the result's `refusal`. No row's weight comes
    from a fit to that row. The named methods share linear, quadratic and Gaussian-kernel features:

    - "classifier": calibrated logistic regression;
    - "ulsif": least-squares fit of the ratio;
    - "kmm": kernel mean matching, with an entropy penalty that keeps the weights positive and even.

    `method` may also be a scikit-learn classifier with `predict_proba`, to be cross-fitted and calibrated.
    """
    source, target = samples(source, target, MIN_ROWS)
    rng = np.random.default_rng(seed)
    rows = np.vstack([source, target])
    in_target = np.arange(len(rows)) >= len(source)
    if hasattr(method, "predict_proba"):
        odds = _cross_fitted_log_odds(method, rows, in_target, seed)
        ratios = _ratio_from_log(_calibrate(odds, in_target).held_out)
    elif isinstance(method, str) and method in _METHODS:
        ratios = _held_out_ratios(_METHODS[method], rows, in_target, rng)
    else:
        raise InputError(f"method must be one of {list(_METHODS)} or a classifier with predict_proba, not {method!r}.")
    at_source, at_target = ratios[~in_target], ratios[in_target]
    return DensityRatio(
        weights=at_source / at_source.mean(),
        unreached=_unreached(at_source, at_target),
        assumption=COVARIATE_SHIFT,
        total_variation=max(float(np.mean(at_target > 1.05) - np.mean(at_source > 1.05)), 0.0),
    )


Method = Callable[[np.ndarray, np.ndarray, list[FeatureMap]], Score]


def _held_out_ratios(method: Method, rows: np.ndarray, in_target: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Fit on a sample of each side, whose ratios are left-one-out; the other rows are new to the fit."""
    centre, scale = centre_and_scale(rows)
    # The spread within the domains is the unit, so that a column that moved far stands out among many.
    within = np.sqrt((rows[in_target].var(axis=0) + rows[~in_target].var(axis=0)) / 2)
    scale = np.maximum(within, scale / 4)
    rows = ((rows - centre) / scale).astype(np.float32).clip(-_MAX_DEVIATIONS, _MAX_DEVIATIONS)
    sides = [rng.permutation(np.flatnonzero(side)) for side in (~in_target, in_target)]
    fitted = np.concatenate([side[:_FITTED_ROWS] for side in sides])
    others = np.concatenate([side[_FITTED_ROWS:] for side in sides])
    sample = rows[fitted]
    score = method(sample, in_target[fitted], [*polynomial_maps(sample), gaussian_map(sample, rng)])
    ratios = np.empty(len(rows))
    ratios[fitted] = score.held_out
    for start in range(0, len(others), _FITTED_ROWS):
        batch = others[start : start + _FITTED_ROWS]
        ratios[batch] = score.predict(rows[batch])
    return ratios


def _unreached(at_source: np.ndarray, at_target: np.ndarray) -> float:
    """Give the share of target rows whose ratio is clearly past every source row's, or past their number."""
    return float(np.mean(at_target > min(max(at_source.max(), 3.0), len(at_source))))


def _ratio_from_log(scores: np.ndarray) -> np.ndarray:
    return np.exp(scores.clip(-_MAX_LOG_RATIO, _MAX_LOG_RATIO))


def _linked(score: Score, link: Callable[[np.ndarray], np.ndarray]) -> Score:
    return Score(link(score.held_out), lambda x: link(score.predict(x)))


def _logistic_loss(in_target: np.ndarray) -> Loss:
    """The log loss of telling the domains apart, with the score as the log ratio."""
    prior_odds = logit(in_target.mean())

    def loss(scores: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        odds = scores + prior_odds
        chance = expit(odds)
        return (
            np.logaddexp(0, np.where(in_target, -odds, odds)).sum(),
            chance - in_target,
            chance * (1 - chance),
        )

    return loss


def _row_masses(in_target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weigh each side's rows so that the difference of their means has the variance of a likelihood score."""
    share = in_target.mean()
    return share * ~in_target, (1 - share) * in_target


def _calibrate(scores: np.ndarray, in_target: np.ndarray) -> Score:
    """Map held-out scores to log ratios: a line, bent where the data ask for it."""
    if scores[in_target].mean() <= scores[~in_target].mean():
        # Leaving a row out tilts the score against it; turning that tilt around would leak its domain.
        return Score(np.zeros(len(scores)), lambda x: np.zeros(len(x)))
    return fit_score(scores[:, None], [lambda x: x, ramp_map(scores)], _logistic_loss(in_target))


def _cross_fitted_log_odds(classifier: Any, rows: np.ndarray, in_target: np.ndarray, seed: int) -> np.ndarray:
    from sklearn.model_selection import StratifiedKFold, cross_val_predict  # Slow to import.

    folds = StratifiedKFold(5, shuffle=True, random_state=seed)
    chances = cross_val_predict(classifier, rows, in_target, cv=folds, method="predict_proba")[:, 1]
    return logit(chances.clip(1e-6, 1 - 1e-6))


def _classifier(rows: np.ndarray, in_target: np.ndarray, maps: list[FeatureMap]) -> Score:
    score = fit_score(rows, maps, _logistic_loss(in_target))
    calibration = _calibrate(score.held_out, in_target)
    log_ratio = Score(calibration.held_out, lambda x: calibration.predict(score.predict(x)[:, None]))
    return _linked(log_ratio, _ratio_from_log)


def _ulsif(rows: np.ndarray, in_target: np.ndarray, maps: list[FeatureMap]) -> Score:
    """Minimise E_source[r²]/2 - E_target[r], the squared error of r = 1 + score up to a constant."""
    source_mass, target_mass = _row_masses(in_target)

    def loss(scores: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        ratio = 1 + scores
        return (
            source_mass @ ratio**2 / 2 - target_mass @ ratio,
            source_mass * ratio - target_mass,
            source_mass,
        )

    return _linked(fit_score(rows, maps, loss, _logistic_loss(in_target)), lambda scores: np.maximum(1 + scores, 1e-12))


def _kmm(rows: np.ndarray, in_target: np.ndarray, maps: list[FeatureMap]) -> Score:
    """Minimise MMD²(weighted source, target) plus the weights' relative entropy, through the dual.

    The optimal weights are exp(score), so the unknowns are one per feature rather than one per row.
    """
    source_mass, target_mass = _row_masses(in_target)

    def loss(scores: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        weighted = source_mass * _ratio_from_log(scores)
        return weighted.sum() - target_mass @ scores, weighted - target_mass, weighted

    return _linked(fit_score(rows, maps, loss, _logistic_loss(in_target)), _ratio_from_log)


_METHODS: dict[str, Method] = {"classifier": _classifier, "ulsif": _ulsif, "kmm": _kmm}
