"""Two instruments compared both ways: which can stand in for which, at what cost, and for which decision."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lecam.experiments.finite import FiniteExperiment
from lecam.experiments.sampling import EstimatedDeficiency


@dataclass(frozen=True)
class Substitution:
    """Using one instrument in place of the other. `tolerance` is the cost that counts as none."""

    used: str
    replaced: str
    experiments: tuple[FiniteExperiment, FiniteExperiment]
    deficiency: EstimatedDeficiency
    tolerance: float

    @property
    def stands_in(self) -> str:
        """The answer: "yes", "no", or "unclear" when the interval holds the tolerance."""
        low, high = self.deficiency.interval
        return "yes" if high <= self.tolerance + 1e-7 else "no" if low > self.tolerance else "unclear"

    def worst_decision(self) -> dict[str, Any] | None:
        """The decision on which the substitute loses most, equal actions merged; None if it never loses."""
        if self.deficiency.observed.lower < 1e-7:
            return None
        witness = self.deficiency.observed.witness
        used, replaced = self.experiments
        matters, best = witness.prior > 1e-6, witness.bayes(replaced)
        actions: dict[tuple[float, ...], list[str]] = {}
        for outcome, action in zip(replaced.outcomes, best.rule.argmax(1), strict=True):
            actions.setdefault(tuple(witness.loss[matters, action].round(6).tolist()), []).append(str(outcome))
        return {
            "states": [str(used.parameters[row]) for row in np.flatnonzero(matters).tolist()],
            "prior": witness.prior[matters].tolist(),
            "actions": [{"taken_on": outcomes, "loss": list(loss)} for loss, outcomes in actions.items()],
            "risk": {self.used: witness.bayes(used).risk, self.replaced: best.risk},
        }

    def to_dict(self) -> dict[str, Any]:
        found = self.deficiency
        return {
            "used": self.used,
            "replaced": self.replaced,
            "stands_in": self.stands_in,
            "deficiency": found.value,
            "lower": found.observed.lower,
            "upper": found.observed.upper,
            "interval": list(found.interval),
            "guaranteed_interval": list(found.guaranteed),
            "kernel": found.observed.kernel.tolist(),
            "worst_decision": self.worst_decision(),
        }


@dataclass(frozen=True)
class InstrumentComparison:
    """The first instrument in place of the second (`forward`), and the reverse."""

    forward: Substitution
    backward: Substitution
    alpha: float
    notes: list[str]

    @property
    def instruments(self) -> dict[str, FiniteExperiment]:
        return dict(zip((self.forward.used, self.forward.replaced), self.forward.experiments, strict=True))

    @property
    def sampled(self) -> bool:
        return any(experiment.counts is not None for experiment in self.forward.experiments)

    def to_dict(self) -> dict[str, Any]:
        """Everything found, as plain data."""
        return {
            "states": [str(state) for state in self.forward.experiments[0].parameters],
            "instruments": [
                {
                    "name": name,
                    "outcomes": [str(outcome) for outcome in experiment.outcomes],
                    "probabilities": experiment.probabilities.tolist(),
                    "rows_per_state": None if experiment.counts is None else experiment.counts.sum(1).tolist(),
                }
                for name, experiment in self.instruments.items()
            ],
            "forward": self.forward.to_dict(),
            "backward": self.backward.to_dict(),
            "distortion": max(self.forward.deficiency.value, self.backward.deficiency.value),
            "tolerance": self.forward.tolerance,
            "alpha": self.alpha,
            "notes": self.notes,
        }
