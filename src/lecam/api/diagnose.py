"""Find out what kind of shift there is, before choosing a remedy."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from scipy import stats

from lecam.adaptation.certification import certified
from lecam.adaptation.options import Options
from lecam.adaptation.queue import Queue
from lecam.adaptation.run import Adaptation, Progress, adapt, candidate_for, explanations_for
from lecam.adaptation.strategy import WELL_TESTED
from lecam.api.inputs import read_inputs
from lecam.data.problem import Problem, Roles
from lecam.diagnosis.advice import advice, parts
from lecam.diagnosis.columns import column_shifts
from lecam.diagnosis.direction import direction
from lecam.report.words import changes
from lecam.results.diagnosis import Diagnosis, Harm
from lecam.results.record import Record
from lecam.risk.intervals import Interval


def diagnose(
    source: Any,
    target: Any,
    label: str | None = None,
    *,
    task: str | None = None,
    id: Sequence[str] = (),
    ignore: Sequence[str] = (),
    feature: Sequence[str] = (),
    group: str | None = None,
    random_sample: bool = False,
    progress: Progress = lambda stage: None,
    **options: Any,
) -> Diagnosis:
    """Say whether the target differs from the source, in which columns, why, whether it hurts, and what to do.

    Class shares and harm need the source's `label`; concept shift needs target labels too. The other arguments
    are those of `transfer`.
    """
    settings = Options.of(options)
    progress("Reading the tables")
    inputs = read_inputs(source, target, Roles(label, task, id, ignore, feature, group), settings.seed)
    problem, gate = inputs.problem, (settings.tolerance, settings.alpha, settings.seed)
    harm = concept_shift = None
    if label is None:
        progress("Fitting the simulator")
        candidate = candidate_for(problem, settings)
        progress("Testing explanations")
        explanations = explanations_for(problem, settings, candidate)
        simulator, findings = candidate.simulator(problem), [*problem.findings, *candidate.findings]
    else:
        adaptation = adapt(problem, settings, progress)
        record = _with_target_labels(problem, adaptation, inputs.target_labels, random_sample)
        explanations, simulator = adaptation.plan.explanations, adaptation.simulator
        harm, findings = _harm(record), [*record.label_findings, *record.fit_findings]
        if record.evidence.labelled and record.evidence.label_free:
            concept_shift = record.evidence.contradicted

    progress("Simulating the other way")
    richer, surviving = direction(problem, explanations, *gate), explanations.surviving
    shifts = column_shifts(problem, settings.seed)
    p_values = np.array([shift.p_value for shift in shifts])
    kinds = list(dict.fromkeys(part for explanation in surviving for part in parts(explanation)))
    visible = any(e.kind == "none" and e.mismatch and e.mismatch.lower > 0 for e in surviving)
    visible |= any(finding.code == "stray_values" for finding in findings)
    shift = bool(kinds != ["none"] or visible or concept_shift or p_values.min() * len(shifts) < settings.alpha / 4)
    if shift:
        kinds = [kind for kind in kinds if kind != "none"] + ["concept"] * bool(concept_shift) or ["unknown"]
    changed = shift & (stats.false_discovery_control(p_values) < settings.alpha)
    if any(e.kind == "sensor" for e in surviving):  # slight noise shows in how columns move together, not in one
        changed |= np.isin([column.name for column in shifts], list(changes(simulator.describe())))
    enough_rows = min(len(problem.source), len(problem.target)) >= WELL_TESTED
    return Diagnosis(
        shift=shift,
        kinds=kinds,
        columns=[asdict(column) | {"shifted": bool(flag)} for column, flag in zip(shifts, changed, strict=True)],
        explanations=[
            {"kind": e.kind, "parts": parts(e), "status": e.status, "mismatch": e.mismatch and asdict(e.mismatch)}
            for e in explanations.tried
        ],
        simulator=simulator.describe(),
        direction=richer,
        harm=harm,
        concept_shift=concept_shift,
        advice=advice(surviving, explanations.tied, richer, enough_rows, concept_shift),
        findings=findings,
    )


def _with_target_labels(problem: Problem, adaptation: Adaptation, y: np.ndarray | None, random_sample: bool) -> Record:
    if y is None:
        return adaptation.record
    queue, known = Queue.of(problem, adaptation.predictor, 0)[0], ~np.isnan(y)
    return certified(adaptation.record, adaptation.predictor, queue, problem.target[known], y[known], random_sample)


def _harm(record: Record) -> Harm:
    """A shift hurts if it costs over a tenth of the source model's lead on the best constant answer."""
    harm = Harm(record.settings.loss, record.source_risk, None, None, None)
    risk: Interval | None = record.labelled_unadapted or record.unadapted
    if risk is None:
        return harm
    limit = record.source_risk + abs(record.constant_risk - record.source_risk) / 10
    hurts = (
        True
        if risk.lower > record.source_risk and risk.estimate > limit
        else False
        if risk.estimate <= limit and risk.upper < record.settings.budget
        else None
    )
    return replace(harm, target_risk=risk, basis="labels" if record.labelled_unadapted else "simulation", hurts=hurts)
