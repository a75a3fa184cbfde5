"""`infer_hla`: phased two-field haplotypes from coarser HLA typings."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lecam.api.outputs import File, check_outputs
from lecam.data.drafts import draft_of
from lecam.data.files import write_table
from lecam.data.findings import Finding
from lecam.data.writing import format_of
from lecam.errors import InputError
from lecam.genomics.hla import assessment
from lecam.genomics.hla.methods import METHODS
from lecam.genomics.hla.outcome import Outcome
from lecam.genomics.hla.problem import read_problem
from lecam.genomics.hla.run import Inference, infer
from lecam.genomics.hla.simulation import FEWEST
from lecam.genomics.hla.truth import Truth
from lecam.report import hla as views
from lecam.results.folder import paths_among
from lecam.risk.gate import Evidence

if TYPE_CHECKING:
    from lecam.genomics.hla.kernel import TypingKernel

MOST_TOP = 1000


class HlaResult(Outcome):
    """The tables `pairs`, `genotypes`, `frequencies` and `damaged`, with a verdict on the alleles."""

    @property
    def simulator(self) -> "TypingKernel":
        """The kernel that types people as these were typed."""
        from lecam.genomics.hla.kernel import TypingKernel

        return TypingKernel(self.inference.assay)

    def report(self) -> str:
        """The self-contained HTML report."""
        return views.page(self)

    def __str__(self) -> str:
        return views.summary(self)

    def __repr__(self) -> str:
        return f"<lecam.HlaResult {self.verdict}, {len(self.inference.problem.typings):,} people, {self.risk}>"


def infer_hla(
    typings: Any,
    reference: Any = None,
    *,
    method: str = "simulation",
    top: int = 10,
    loci: str | Sequence[str] | None = None,
    id: str | None = None,
    population: str | None = None,
    pooled: bool = False,
    blank: str = "untyped",
    reference_size: int | None = None,
    truth: Any = None,
    random_sample: bool = False,
    max_risk: float | None = None,
    alpha: float = 0.05,
    seed: int = 0,
    output: File | None = None,
    genotypes: File | None = None,
    frequencies: File | None = None,
    report: File | None = None,
) -> HlaResult:
    """Give every person ranked, phased, two-field haplotype pairs. A research tool, not validated for clinical use.

    `typings`, `reference` and `truth` are paths or frames. The reference holds haplotype frequencies or two-field
    typings; without one, the people are phased by each other. The options are those of `lecam hla`.
    """
    rules = {
        f"method must be one of {', '.join(METHODS)}": method in METHODS,
        "blank must be untyped or homozygous": blank in ("untyped", "homozygous"),
        f"top must be from 1 to {MOST_TOP}": 1 <= top <= MOST_TOP,
        "reference_size must be at least 1": reference_size is None or reference_size >= 1,
        "max_risk must be from 0 to 1": max_risk is None or 0 <= max_risk <= 1,
        "alpha must be between 0 and 1": 0 < alpha < 1,
        "random_sample describes a truth, which is not given": truth is not None or not random_sample,
    }
    if broken := [rule for rule, holds in rules.items() if not holds]:
        raise InputError(f"The option {broken[0]}.")
    files = {"pairs": output, "genotypes": genotypes, "frequencies": frequencies}
    tables = {name: path for name, path in files.items() if path}
    check_outputs([*tables.values(), report], [typings, reference, truth], overwrite=True)
    for path in tables.values():
        format_of(path)
    if report and Path(report).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report's name must end in .html, unlike {report}.")

    homozygous, inputs = blank == "homozygous", paths_among([typings, reference])
    is_own = reference is typings or (len(inputs) == 2 and inputs[0].samefile(inputs[1]))
    problem = read_problem(
        typings,
        None if is_own else reference,
        loci=loci.split(",") if isinstance(loci, str) else loci,
        id=id,
        population=population,
        pooled=pooled,
        homozygous=homozygous,
        reference_size=reference_size,
    )
    known = None if truth is None else Truth(truth, problem, id, homozygous)
    inference = infer(problem, method, top=top, seed=seed)
    evidence, findings = _assess(inference, known, random_sample, alpha)
    budget = assessment.constant_risk(inference.priors.smooth) / 2 if max_risk is None else max_risk
    result = HlaResult(inference, evidence, findings, budget, alpha, top)
    for name, path in tables.items():
        write_table(getattr(result, name), path)
    if report:
        with draft_of(report) as draft:
            draft.write_text(result.report(), encoding="utf-8")
    return result


def _assess(
    inference: Inference, truth: Truth | None, random_sample: bool, alpha: float
) -> tuple[Evidence, list[Finding]]:
    problem, answers = inference.problem, inference.genotypes
    if inference.simulation:
        evidence = assessment.simulated_evidence(
            inference.simulation, answers, inference.answered.log_likelihood, alpha
        )
    else:
        cause = "There is no reference" if problem.reference is None else f"Under {FEWEST} reference people can serve"
        message = f"{cause} to test the answers on, so their accuracy is not estimated."
        evidence = Evidence(flags=[Finding("not_simulated", message)])
    evidence = replace(evidence, flags=[*problem.flags, *evidence.flags])
    findings = [*evidence.flags, *problem.findings, *inference.findings()]
    if truth:
        losses, is_random = truth.losses(answers.haplotypes), random_sample or len(truth.people) == len(answers.person)
        evidence = assessment.with_truth(evidence, losses, is_random, alpha)
        message = (
            f"Of the alleles of {len(losses):,} people with a complete true typing, {1 - losses.mean():.1%} are right."
        )
        advice = " That certifies nothing unless they were drawn at random, which --random-sample declares."
        findings.insert(0, Finding("truth", message + advice * (not is_random)))
    return evidence, findings
