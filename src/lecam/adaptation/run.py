"""The main job on encoded rows: explain the shift, train the remedy, assess it."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from lecam.adaptation import wording
from lecam.adaptation.assessment import Assessment, assess, foresee_unadapted, refute_by_outputs
from lecam.adaptation.few_labels import with_labels
from lecam.adaptation.options import Options
from lecam.adaptation.predictor import Predictor
from lecam.adaptation.remedies import Remedies
from lecam.adaptation.strategy import Plan, choose, fall_back
from lecam.adaptation.threads import ahead, second_thread
from lecam.data.problem import Problem
from lecam.diagnosis.explanations import Explanations, explain, losses_besides_subgroup
from lecam.errors import InputError
from lecam.kernels import Chain
from lecam.results.record import Record, Settings
from lecam.simulators.fitting import Candidate, fit_candidate, is_known, parse_kernel
from lecam.simulators.lost import dead_columns
from lecam.simulators.simulator import Simulator

Progress = Callable[[str], None]
"""Called with a few words as each stage starts."""


@dataclass(frozen=True)
class Adaptation:
    """The outcome of a run, with the means to look further into it."""

    record: Record
    predictor: Predictor
    simulator: Simulator
    remedies: Remedies
    plan: Plan


def adapt(problem: Problem, options: Options, progress: Progress = lambda stage: None) -> Adaptation:
    """Run the whole job. No label of the target is used, other than those given to train on."""
    with second_thread(problem) as spare:
        return _adapt(problem, options, progress, spare)


def _adapt(problem: Problem, options: Options, progress: Progress, spare: Executor | None) -> Adaptation:
    remedies = Remedies(problem, options, spare)
    remedies.prepare()
    progress("Fitting the simulator")
    candidate = candidate_for(problem, options, remedies.prepare)
    if options.assume != "population":
        remedies.prepare(candidate.kernel)
    progress("Testing explanations")
    explanations = explanations_for(problem, options, candidate)
    progress("Training on the source")
    source_risk, constant_risk, source_by_class, variation = remedies.on_source()
    budget = (source_risk + constant_risk) / 2 if options.max_risk is None else float(options.max_risk)
    if spare:  # which is still training, so this costs no time
        foresee_unadapted(remedies, explanations)
    progress("Training for the target")
    plan = _plan(remedies, explanations, _is_measured(problem, options))
    progress("Estimating the risk")
    router = ahead(spare, partial(remedies.router, plan.model))
    assessment = assess(remedies, plan, budget)

    fitted = [e for e in plan.explanations.tried if e.kind not in ("population", "warp")]
    simulator = replace(candidate, shares=fitted[0].shares if fitted else None).simulator(problem)
    dead = _dead(problem, candidate, plan.explanations)
    assert problem.outcome is not None
    learner = (plan.assessed or remedies.source).fitted.name
    gate = {name: getattr(options, name) for name in ("alpha", "tolerance", "gamma", "assume")}
    record = Record(
        task=problem.outcome.task,
        label=problem.outcome.name,
        strategy=plan.strategy,
        strategy_reason=plan.reason,
        settings=Settings(
            remedies.loss.name, budget, options.max_risk is not None, learner=learner, seed=int(options.seed), **gate
        ),
        evidence=assessment.evidence,
        unadapted=assessment.unadapted,
        source_risk=source_risk,
        constant_risk=constant_risk,
        simulator=simulator.describe(),
        explanations=_explanations(plan.explanations, assessment),
        by_class=_by_class(problem, source_by_class, plan, assessment),
        repairs={},
        rows={"source": len(problem.source), "target": len(problem.target), "labelled": 0},
        shift_assumptions=wording.assumptions(plan, assessment, options),
        fit_checks=wording.checks(plan, assessment, options),
        fit_findings=[
            *problem.findings,
            *wording.findings(problem, candidate, plan, dead),
            *candidate.findings,
            *assessment.findings,
        ],
        loss_variation=assessment.outlooks[0].variation if assessment.outlooks else variation,
    )
    predictor = Predictor.of(problem, remedies.loss, remedies.source.fitted.model, remedies.source.shares)
    predictor = replace(
        predictor,
        models=predictor.models | {"target": plan.model, "mixed": router()},
        shares=predictor.shares | {"target": plan.shares},
        dead=dead,
    )
    return Adaptation(record, predictor, simulator, remedies, plan)


def candidate_for(
    problem: Problem, options: Options, on_kernel: Callable[[Chain], None] = lambda kernel: None
) -> Candidate:
    """The kernel to put forward, given what the user has declared."""
    if _is_measured(problem, options) and options.assume not in (None, "sensor"):
        raise InputError(f"Pairs or a given kernel describe a changed sensor, which assuming {options.assume} denies.")
    if problem.pairs and options.kernel != "auto":
        raise InputError("The pairs decide the kernel, so give either pairs or a kernel.")
    if options.assume == "population":
        return Candidate(losses_besides_subgroup(problem)[0])
    kernel = "none" if options.assume == "class-shares" and options.kernel == "auto" else options.kernel
    return fit_candidate(problem, kernel, options.fit_kernel, options.seed, on_kernel=on_kernel)


def explanations_for(problem: Problem, options: Options, candidate: Candidate) -> Explanations:
    """Test the candidate and its rivals. A measured kernel rules out the story that the sensors are the same."""
    assume = "sensor" if _is_measured(problem, options) else options.assume
    return explain(problem, candidate, assume, options.tolerance, options.alpha, options.seed)


def _is_measured(problem: Problem, options: Options) -> bool:
    return problem.pairs is not None or is_known(parse_kernel(options.kernel), options.fit_kernel)


def _dead(problem: Problem, candidate: Candidate, explanations: Explanations) -> list[str]:
    """The columns to do without. One stuck at a value that the source has too is kept, unless a sensor is likeliest."""
    is_sensor = [explanation.kind for explanation in explanations.surviving[:1]] == ["sensor"]
    return dead_columns(candidate.kernel if is_sensor else losses_besides_subgroup(problem)[0])


def _plan(remedies: Remedies, explanations: Explanations, measured: bool) -> Plan:
    plan = choose(remedies, explanations, measured)
    checked = refute_by_outputs(remedies, plan)
    if checked is not plan.explanations:
        if checked.surviving and checked.tried[0] is plan.explanations.tried[0]:
            plan = replace(plan, explanations=checked)
        else:
            plan = choose(remedies, checked, measured)
            checked = refute_by_outputs(remedies, plan)
            plan = plan if checked is plan.explanations else fall_back(remedies, checked)
    return with_labels(remedies, plan) if remedies.problem.taught else plan


def _explanations(explanations: Explanations, assessment: Assessment) -> list[dict[str, Any]]:
    risks = {e.kind: asdict(o.risk) for e, o in zip(explanations.surviving, assessment.outlooks, strict=False)}
    return [
        {"kind": e.kind, "status": e.status, "mismatch": e.mismatch and asdict(e.mismatch), "risk": risks.get(e.kind)}
        for e in explanations.tried
    ]


def _by_class(problem: Problem, on_source: np.ndarray, plan: Plan, assessment: Assessment) -> list[dict[str, Any]]:
    if problem.outcome is None or problem.outcome.classes is None:
        return []
    shares = np.bincount(problem.y, problem.weights) / problem.weights.sum()
    target_shares = target_risks = [None] * len(shares)
    if assessment.outlooks:
        weights = plan.explanations.surviving[0].weights
        target_shares = (np.bincount(problem.y, weights) / weights.sum()).tolist()
        target_risks = assessment.outlooks[0].by_class.tolist()
    keys = ("class", "source_share", "source_risk", "target_share", "target_risk")
    columns = (problem.outcome.classes, shares.tolist(), on_source.tolist(), target_shares, target_risks)
    return [dict(zip(keys, row, strict=True)) for row in zip(*columns, strict=True)]
