"""Baselines that learn a representation in which source and target cannot be told apart."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax

from lecam.baselines.base import Baseline, BaselineClassifier, BaselineRegressor
from lecam.baselines.encoder import Network, train_encoder
from lecam.baselines.moments import Scale
from lecam.errors import InputError


@dataclass(frozen=True)
class _ClassHead:
    network: Network
    classes: np.ndarray

    def predict_proba(self, codes: np.ndarray) -> np.ndarray:
        return softmax(self.network.apply(codes), axis=1)

    def predict(self, codes: np.ndarray) -> np.ndarray:
        return self.classes[self.network.apply(codes).argmax(axis=1)]


@dataclass(frozen=True)
class _NumberHead:
    network: Network
    scale: Scale

    def predict(self, codes: np.ndarray) -> np.ndarray:
        return self.scale.restore(self.network.apply(codes))[:, 0]


class _Invariant(Baseline):
    def __init__(
        self,
        estimator: Any = None,
        *,
        penalty: float = 1.0,
        n_components: int = 8,
        hidden: int = 0,
        steps: int = 300,
        random_state: int = 0,
    ) -> None:
        self.estimator = estimator
        self.penalty = penalty
        self.n_components = n_components
        self.hidden = hidden
        self.steps = steps
        self.random_state = random_state

    def _fit_encoder(self, source: np.ndarray, outcome: np.ndarray, target: np.ndarray) -> Network:
        """Fit `encoder_`, and return the head trained with it."""
        for name, least in {"penalty": 0, "n_components": 1, "hidden": 0, "steps": 1}.items():
            if not getattr(self, name) >= least:
                raise InputError(f"{name} must be at least {least}, not {getattr(self, name)}.")
        self.scale_ = Scale.of(source)
        self.encoder_, head = train_encoder(
            self.scale_.standardise(source),
            outcome,
            self.scale_.standardise(target),
            sizes=[self.hidden, self.n_components] if self.hidden else [self.n_components],
            penalty=self.penalty,
            steps=self.steps,
            seed=self.random_state,
        )
        return head

    def _fit(self, source: np.ndarray, y: np.ndarray, target: np.ndarray) -> Any:
        head: _ClassHead | _NumberHead
        if isinstance(self, BaselineClassifier):
            codes = np.searchsorted(self.classes_, y)
            head = _ClassHead(self._fit_encoder(source, codes, target), self.classes_)
        else:
            scale = Scale.of(y[:, None])
            head = _NumberHead(self._fit_encoder(source, scale.standardise(y), target), scale)
        return head if self.estimator is None else self._learner().fit(self._represent(source, "source"), y)

    def _represent(self, X: np.ndarray, domain: str) -> np.ndarray:
        return self.encoder_.apply(self.scale_.standardise(X))


class InvariantClassifier(_Invariant, BaselineClassifier):
    """One encoder for both domains, trained on the task loss plus `penalty` times their squared MMD.

    The encoder is linear, or has one layer of `hidden` units, and gives `n_components` numbers a row.
    Predictions come from the linear head trained with it, or from `estimator` fitted to the encoded
    source. What the target measures badly is dropped, so accuracy on the source can fall too.
    """


class InvariantRegressor(_Invariant, BaselineRegressor):
    """The MMD-invariant encoder for a numeric outcome; see `InvariantClassifier`."""
