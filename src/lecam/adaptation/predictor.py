"""The trained models, with what it takes to go from a user's rows to their answers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from lecam.data.findings import listing
from lecam.data.outcome import Outcome
from lecam.data.problem import Problem
from lecam.data.schema import Schema
from lecam.errors import InputError
from lecam.learners.models import Model, score_in_blocks
from lecam.risk.losses import Loss

DOMAINS = ("target", "source", "mixed")


@dataclass(frozen=True)
class Extent:
    """Each column's extremes, median and middle 80%, and the share of its cells that are missing."""

    quantiles: np.ndarray
    missing: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray) -> "Extent":
        """Measure rows; an empty column gets zeros."""
        if len(x) == 1:
            return cls(np.where(np.isnan(x), 0, x).repeat(5, 0), 1.0 * np.isnan(x[0]))
        x = x[:: len(x) // 20_000 + 1]
        quantile = np.nanquantile if np.isnan(x).any() else np.quantile
        return cls(quantile(np.where(np.isnan(x).all(0), 0, x), [0, 0.1, 0.5, 0.9, 1], axis=0), np.isnan(x).mean(0))

    @property
    def spread(self) -> np.ndarray:
        """The width of the middle 80%, about 2.6 standard deviations."""
        return self.quantiles[3] - self.quantiles[1]

    def distance(self, other: "Extent") -> np.ndarray:
        """How far each of the other's columns is from this one's: in spreads moved, or in doublings of the spread."""
        spread = self.spread.clip(1e-300)
        moved = np.abs(other.quantiles[2] - self.quantiles[2]) / spread
        return np.maximum(moved, np.abs(np.log2(other.spread.clip(1e-300)) - np.log2(spread)))


@dataclass(frozen=True)
class Predictor:
    """A model for each domain, with the class shares that its probabilities reflect and the scale it was fitted on."""

    schema: Schema
    outcome: Outcome
    loss: Loss
    models: dict[str, Model]
    shares: dict[str, np.ndarray | None]
    dead: list[str]
    extents: dict[str, Extent]

    @classmethod
    def of(cls, problem: Problem, loss: Loss, model: Model, shares: np.ndarray | None) -> "Predictor":
        """The predictor that uses one model in every domain."""
        assert problem.outcome is not None
        extents = {"source": Extent.of(problem.source.x), "target": Extent.of(problem.target.x)}
        by_domain: dict[str, np.ndarray | None] = dict.fromkeys(DOMAINS, shares)
        return cls(problem.schema, problem.outcome, loss, dict.fromkeys(DOMAINS, model), by_domain, [], extents)

    @cached_property
    def is_dead(self) -> np.ndarray:
        """Which columns the target model does without."""
        return np.isin(self.schema.names, self.dead)

    def encode(self, frame: pd.DataFrame, where: str, domain: str = "target") -> np.ndarray:
        """Rows as the models take them. Columns that are dead in the target may be absent from its rows."""
        return self.schema.encode(frame, where, optional=() if domain == "source" else self.dead)

    def scores(self, x: np.ndarray, domain: str = "target") -> np.ndarray:
        """Class probabilities, or predictions as one column."""
        if domain not in DOMAINS:
            raise InputError(f"The domain must be one of {', '.join(DOMAINS)}, not {domain!r}.")
        if domain == "target" and self.dead:  # whatever these hold later, the model was judged without them
            x = np.where(self.is_dead, np.nan, x)
        return score_in_blocks(self.models[domain], x)

    def decide(self, scores: np.ndarray, domain: str = "target") -> np.ndarray:
        """The class codes, or numbers, that cost least."""
        return self.loss.decide(scores, self.shares[domain])

    def check_rows(self, x: np.ndarray, domain: str = "target") -> None:
        """Refuse rows that grossly differ, in scale or in what they lack, from the target that was fitted, if any."""
        if domain != "target" or not self.extents:
            return
        source, target, batch = self.extents["source"], self.extents["target"], Extent.of(x)
        lost = (batch.missing > 0.5) & (target.missing < 0.05) & ~self.is_dead
        if len(x) >= 20 and lost.any():
            raise InputError(
                f"Most cells of {listing(np.array(self.schema.names, dtype=object)[lost])} are empty or of unknown "
                "categories, unlike in the target that the model was fitted to, so its verdict does not cover these "
                "rows. Mend those cells, or run transfer with these rows as the target."
            )
        judged = self.schema.numeric & (target.spread > 0) & ~np.isnan(x).all(0)
        low, high = target.quantiles[[0, 4]]
        off = np.abs(batch.quantiles[2] - (low + high) / 2) > 1.5 * (high - low)
        if len(x) >= 20:
            # A narrow batch, such as one class's rows, is no cause for alarm unless it is just like the source.
            far, like_source = target.distance(batch), source.distance(batch) < 0.5
            off |= (batch.spread > 8 * target.spread) | (like_source & (far > 1.5))
            off |= (
                (batch.spread > 0)
                & (batch.spread < target.spread / 20)
                & (np.abs(batch.quantiles[2] - target.quantiles[2]) > target.spread / 2)
            )
        if judged.any() and off[judged].mean() >= 0.5:
            raise InputError(
                "These rows are on a very different scale from the target rows that the model was fitted to. "
                "Were the two preprocessed differently? In a Pipeline, earlier steps do not transform X_target: "
                "put them inside estimator=, or pass transform_input=['X_target']. "
                "For rows from the source instrument, use the domain 'source'."
            )
