"""Baselines that match moments: per-domain scaling and CORAL."""

from typing import Any

import numpy as np

from lecam.baselines.base import Baseline, BaselineClassifier, BaselineRegressor
from lecam.baselines.moments import Covariance, Scale
from lecam.errors import InputError


class _Scaling(Baseline):
    def __init__(self, estimator: Any = None) -> None:
        self.estimator = estimator

    def _fit(self, source: np.ndarray, y: np.ndarray, target: np.ndarray) -> Any:
        self.scales_ = {"source": Scale.of(source), "target": Scale.of(target)}
        return self._learner().fit(self._represent(source, "source"), y)

    def _represent(self, X: np.ndarray, domain: str) -> np.ndarray:
        return self.scales_[domain].standardise(X)


class _Coral(Baseline):
    def __init__(self, estimator: Any = None, *, shrinkage: float | None = None) -> None:
        self.estimator = estimator
        self.shrinkage = shrinkage

    def _fit(self, source: np.ndarray, y: np.ndarray, target: np.ndarray) -> Any:
        if self.shrinkage is not None and not 0 <= self.shrinkage <= 1:
            raise InputError(f"shrinkage must be None or between 0 and 1, not {self.shrinkage}.")
        domains = {"source": source, "target": target}
        self.scales_ = {name: Scale.of(X) for name, X in domains.items()}
        self.covariances_ = {
            name: Covariance.of(self.scales_[name].standardise(X), self.shrinkage) for name, X in domains.items()
        }
        return self._learner().fit(self._represent(source, "source"), y)

    def _represent(self, X: np.ndarray, domain: str) -> np.ndarray:
        Z = self.scales_[domain].standardise(X)
        if domain == "target":
            return Z
        return self.covariances_["target"].power(self.covariances_["source"].power(Z, -0.5), 0.5)


class ScalingClassifier(_Scaling, BaselineClassifier):
    """Standardise each domain by its own means and spreads, then classify.

    Undoes a gain and an offset per column. Harms when the class shares or the population differ.
    """


class ScalingRegressor(_Scaling, BaselineRegressor):
    """Per-domain scaling for a numeric outcome; see `ScalingClassifier`."""


class CoralClassifier(_Coral, BaselineClassifier):
    """CORAL: scale each domain, give the source the target's correlations, then classify.

    `shrinkage`, from 0 to 1, pulls both correlation matrices towards the identity: None is the
    Ledoit-Wolf share, and 1 is per-domain scaling.
    """


class CoralRegressor(_Coral, BaselineRegressor):
    """CORAL for a numeric outcome; see `CoralClassifier`."""
