"""What a run found, as tables and plain data."""

from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from lecam.data.findings import Finding
from lecam.genomics.hla.alphabet import spell
from lecam.genomics.hla.assessment import TOLERANCE, HeldOut, held_out
from lecam.genomics.hla.gl import genotype_strings
from lecam.genomics.hla.groups import largest, starts_of
from lecam.genomics.hla.run import Inference
from lecam.results.record import FORMAT, Risk
from lecam.risk.gate import Decision, Evidence, decide

NOTICE = "This is a research tool, not validated for clinical use."


@dataclass(frozen=True, eq=False, repr=False)
class Outcome:
    """The answers, and what is known of how many of their alleles are wrong."""

    inference: Inference
    evidence: Evidence
    findings: list[Finding]
    budget: float
    alpha: float
    top: int

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """Each person's likeliest pairs, best first: sample, haplotype_1, haplotype_2 and probability."""
        problem, pairs = self.inference.problem, self.inference.pairs.ranked(self.top)
        first, second = spell(problem.alphabets, pairs.single).reshape(-1, 2).T
        in_order = first <= second
        names = {"haplotype_1": np.where(in_order, first, second), "haplotype_2": np.where(in_order, second, first)}
        return pd.DataFrame(
            {"sample": problem.typings.samples[pairs.person], **names, "probability": pairs.probability}
        )

    @cached_property
    def genotypes(self) -> pd.DataFrame:
        """A row a person: the likeliest genotype whatever its phase, its probability, the listed pairs, and notes."""
        inference, problem = self.inference, self.inference.problem
        alleles = inference.genotypes.haplotypes
        names = [np.array(each.names, dtype=object)[alleles[..., j]] for j, each in enumerate(problem.alphabets)]
        phased = (self.pairs["haplotype_1"] + "+" + self.pairs["haplotype_2"]).tolist()
        starts = starts_of(np.bincount(inference.pairs.person).clip(max=self.top))
        notes = {
            "damaged cell": pd.Index(problem.typings.samples).isin(problem.damaged_people),
            "no typing": inference.assay.is_blank(),
            "population not in the reference": problem.typings.populations < 0,
            "first field not in the reference": inference.guessed > 0,
            "no pair of EM's haplotypes fits": inference.answered.fell_back,
        }
        return pd.DataFrame(
            {
                "sample": problem.typings.samples,
                "genotype": genotype_strings([np.sort(pair, axis=1) for pair in names]),
                "probability": inference.genotypes.probability,
                "phased": ["|".join(phased[a:b]) for a, b in zip(starts, starts[1:], strict=False)],
                "notes": ["; ".join(compress(notes, row)) for row in np.column_stack(list(notes.values())).tolist()],
            }
        )

    @cached_property
    def frequencies(self) -> pd.DataFrame:
        """These people's haplotypes, commonest first: population, haplotype, frequency, lower and upper."""
        problem, parts = self.inference.problem, []
        for population, found in self.inference.frequencies(self.alpha):
            columns = {name: getattr(found, name) for name in ("frequency", "lower", "upper")}
            names = {
                "population": [*problem.populations, "other"][population],
                "haplotype": spell(problem.alphabets, found.haplotypes),
            }
            parts.append(pd.DataFrame(names | columns))
        return pd.concat(parts, ignore_index=True)

    @property
    def damaged(self) -> pd.DataFrame:
        """The cells that were no typing: table, row, sample, column and text."""
        return pd.DataFrame(self.inference.problem.damaged, columns=["table", "row", "sample", "column", "text"])

    @property
    def log_likelihood(self) -> float | None:
        """The log probability of all the typings under the frequencies used, if they are one set."""
        total = float(self.inference.answered.log_likelihood.sum())
        return None if np.isnan(total) or self.inference.answered.fell_back.any() else total

    @cached_property
    def held_out(self) -> HeldOut | None:
        """How the same method fared on reference people who were held out and typed as these people were."""
        return held_out(self.inference.simulation) if self.inference.simulation else None

    @property
    def verdict(self) -> str:
        """deploy, refuse or inconclusive."""
        return self._decision.verdict

    @property
    def reason(self) -> str:
        """Why, in plain words."""
        return self._decision.reason

    @property
    def risk(self) -> Risk:
        """The share of wrong alleles in the likeliest genotypes. Phase is no part of it."""
        evidence = self.evidence
        by_labels = evidence.labelled and (self._decision.by_labels or self.verdict != "deploy")
        interval, basis = (evidence.labelled, "labels") if by_labels else (evidence.label_free, "simulation")
        if interval is None:
            return Risk("error_rate", None, None, None, self.budget, None)
        return Risk("error_rate", interval.estimate, interval.lower, interval.upper, self.budget, basis)

    @property
    def assumptions(self) -> list[str]:
        """What has to be true for the estimate to hold."""
        if self.risk.basis == "labels":
            return ["The people with true typings are a random sample of those to be answered, and rightly typed."]
        return [
            "These people come from the reference's populations, are unrelated to its people, and are typed without "
            "error. First fields cannot show a difference that lies in second fields alone."
        ]

    def to_dict(self) -> dict[str, Any]:
        """Everything but the tables of answers."""
        inference, problem = self.inference, self.inference.problem
        return {
            "format": FORMAT,
            "method": inference.method,
            "people": len(problem.typings),
            "loci": problem.typings.loci,
            "population_column": problem.population_column,
            "verdict": self.verdict,
            "reason": self.reason,
            "risk": asdict(self.risk),
            "assumptions": self.assumptions,
            "mean_probability": {
                "genotype": float(inference.genotypes.probability.mean()),
                "pair": float(
                    largest(inference.pairs.person, inference.pairs.probability, len(problem.typings)).mean()
                ),
            },
            "held_out": self.held_out and asdict(self.held_out),
            "log_likelihood": self.log_likelihood,
            "simulator": {"steps": [inference.assay.describe()]},
            "findings": [asdict(finding) for finding in self.findings],
            "damaged": [asdict(cell) for cell in problem.damaged],
            "notice": NOTICE,
        }

    @property
    def _decision(self) -> Decision:
        return decide(self.evidence, self.budget, TOLERANCE, "people")
