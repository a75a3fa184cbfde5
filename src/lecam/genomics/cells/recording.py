"""A fit and its assessment as the record that every field shares."""

from dataclasses import asdict
from typing import Any

import numpy as np

from lecam.adaptation.options import Options
from lecam.data.findings import Finding, listing
from lecam.genomics.cells.assessment import Assessment, assess, source_errors
from lecam.genomics.cells.counts import normalised
from lecam.genomics.cells.fitting import Fit
from lecam.genomics.cells.problem import Problem
from lecam.results.record import Check, Record, Settings

_GUARDS = {
    "too_few_cells": ("rows", "There are enough cells to test a simulation."),
    "new_type": ("new_type", "No group of target cells seems to be of a type that the source lacks."),
    "one_type": ("several_types", "The target holds several types, so capture can be told from biology."),
    "ambiguous_kernel": ("other_kernels", "A fit from the opposite guess agrees, or is clearly worse."),
}


def record_of(
    problem: Problem, fit: Fit, simulator: dict[str, Any], answers: np.ndarray, empty: int, options: Options
) -> Record:
    """Assess the fit, given its `answers` for all the target's cells, of which `empty` have no counts."""
    types, shares = problem.outcome.classes or [], normalised(problem.sizes)
    unknown = float(np.mean(answers == len(types)))
    assessment, errors = assess(fit, unknown, options), source_errors(fit)
    source_risk, constant_risk = float(shares @ errors), float(1 - shares.max())
    budget = (source_risk + constant_risk) / 2 if options.max_risk is None else float(options.max_risk)
    risk, gap = assessment.evidence.label_free, asdict(assessment.mismatch)
    on_target = [None] * len(types) if assessment.by_type is None else assessment.by_type.tolist()
    keys = ("class", "source_share", "source_risk", "target_share", "target_risk")
    columns = (types, shares.tolist(), errors.tolist(), ((1 - unknown) * fit.shares).tolist(), on_target)
    gate = (options.alpha, options.tolerance, options.gamma)
    return Record(
        task="classification",
        label=problem.outcome.name,
        strategy="simulate",
        strategy_reason="Trained on source cells drawn through the count kernel, for the target's own mix of types.",
        settings=Settings("error_rate", budget, options.max_risk is not None, *gate, None, "linear", int(options.seed)),
        evidence=assessment.evidence,
        unadapted=assessment.unadapted,
        source_risk=source_risk,
        constant_risk=constant_risk,
        simulator=simulator,
        explanations=[{"kind": "sensor", "status": assessment.status, "mismatch": gap, "risk": risk and asdict(risk)}],
        by_class=[dict(zip(keys, row, strict=True)) for row in zip(*columns, strict=True)],
        repairs={},
        rows={"source": int(problem.sizes.sum()), "target": len(answers), "labelled": 0},
        shift_assumptions=_assumptions(assessment, options),
        fit_checks=_checks(assessment, options),
        fit_findings=[
            *_doubts(problem, fit, assessment),
            *_findings(problem, fit, simulator, answers, empty),
            *problem.findings,
        ],
        loss_variation=1.0,
        field="cells",
    )


def new_groups(problem: Problem, fit: Fit) -> list[dict[str, Any]]:
    """Each group of no source type: its share of the target, its nearest type, and the genes that it alone has."""
    found, comparison = fit.explanation, fit.explanation.comparison
    shares, types = normalised(found.groups.cells), problem.outcome.classes or []
    return [
        {
            "share": float(shares[j]),
            "nearest": types[comparison.nearest[j]],
            "markers_kept": float(comparison.markers_kept[j].clip(0, 1)),
            "genes": [problem.overlap.genes[comparison.genes[g]] for g in np.argsort(-comparison.gained[j])[:5]],
        }
        for j in np.argsort(-shares)
        if comparison.is_new[j]
    ]


def _assumptions(assessment: Assessment, options: Options) -> list[str]:
    if assessment.status != "fits":
        return ["None: the kernel is not trusted, so nothing is claimed about the accuracy on the target."]
    slack = f"at most {options.gamma:g} more than" if options.gamma else "as often as"
    return [
        'Apart from those called "unknown", target cells are of the source\'s types, unchanged but for the count '
        "kernel, in any mix.",
        f"Target cells are mislabelled {slack} simulated cells that the model scores alike. The interval is "
        'approximate, and allows for every "unknown" being wrong.',
        "No label-free check can see cells that have come to look like another type, or errors in the source's labels.",
    ]


def _checks(assessment: Assessment, options: Options) -> list[Check]:
    flags = {flag.code: flag.message for flag in assessment.evidence.flags}
    gap, partition, limit = assessment.mismatch, assessment.evidence.partition, options.tolerance

    def check(code: str, failed: bool, message: str) -> Check:
        return Check(code, "failed" if failed else "passed", message)

    told = (
        f"A classifier tells simulated from target cells by {gap.estimate:.2f} (at least {gap.lower:.2f}); "
        f"the tolerance is {limit:g}."
    )
    checks = [check(code, flag in flags, flags.get(flag, success)) for flag, (code, success) in _GUARDS.items()]
    checks.append(check("mismatch", gap.estimate > limit, told))
    if partition is None:
        skipped = {"outputs": "Comparing the model's outputs", "signal": "Comparing with a constant answer"}
        return checks + [Check(code, "not_run", f"{what} needs a kernel that fits.") for code, what in skipped.items()]
    differ = (
        f"The model's outputs on simulated and target cells differ by {partition.estimate:.2f} "
        f"(at most {partition.upper:.2f}); the tolerance is {limit:g}."
    )
    signal = flags.get("signal_destroyed", "The model clearly beats a constant answer.")
    return [
        *checks,
        check("outputs", partition.upper > limit, differ),
        check("signal", "signal_destroyed" in flags, signal),
    ]


def _doubts(problem: Problem, fit: Fit, assessment: Assessment) -> list[Finding]:
    """Cells that were given a type, but that the kernel does not explain. The interval lets them all be wrong."""
    comparison, findings = fit.explanation.comparison, []
    if assessment.moved is not None and assessment.moved.any():
        names = listing(problem.outcome.decode(np.flatnonzero(assessment.moved)).tolist())
        message = f"Cells called {names} lean to another type more than simulated ones do, so some may be wrong."
        findings.append(Finding("moved_type", message))
    if (changed := assessment.changed).any():
        names = listing(problem.outcome.decode(np.unique(comparison.nearest[changed])).tolist())
        genes = comparison.genes[np.argsort(-comparison.gained[changed].max(0))[:3]]
        message = (
            f"Some cells called {names} ({normalised(fit.explanation.groups.cells) @ changed:.0%} of the target) have "
            f"genes that no source type has, such as {listing(problem.overlap.genes[g] for g in genes)}. "
            "They may be a subtype, or in another state."
        )
        findings.append(Finding("changed_type", message))
    return findings


def _findings(problem: Problem, fit: Fit, simulator: dict[str, Any], answers: np.ndarray, empty: int) -> list[Finding]:
    types, depth, findings = problem.outcome.classes or [], simulator["steps"][0], []
    counts = np.bincount(answers, minlength=len(types) + 1)
    if counts[-1] > empty:
        genes = dict.fromkeys(group["genes"][rank] for rank in range(3) for group in simulator["new_groups"])
        marks = f" Genes that set them apart: {listing(list(genes)[:6])}." if genes else ""
        message = (
            f'Cells called "unknown", being like no source type: {counts[-1] - empty:,} of {len(answers):,}.{marks}'
        )
        findings.append(Finding("unknown_cells", message))
    if empty:
        message = f'Cells with no counts in the genes used are called "unknown": {empty:,}.'
        findings.append(Finding("empty_cells", message))
    if absent := [name for name, count in zip(types, counts, strict=False) if not count]:
        message = f"Types that are absent from the target, or have come to look like another: {listing(absent)}."
        findings.append(Finding("absent_class", message))
    if fit.explanation.kernel.amplified(depth["ratio"]) > 0.25:
        message = (
            "The target reads many genes deeper than the source does, so simulated cells are noisier than real ones."
        )
        findings.append(Finding("target_deeper", message))
    return findings
