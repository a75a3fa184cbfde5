"""Run many cases, keep each one's figures as it finishes, and judge a result against the hidden labels."""

import argparse
import json
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binom

from benchmarks.common import OUTPUT
from lecam.risk import decide


def run_cases(
    name: str,
    doc: str,
    cases: Callable[[list[int]], Iterable[tuple]],
    run: Callable[..., dict],
    seeds: list[int],
) -> pd.DataFrame:
    """Run the cases that the command line asks for, and give the figures of all that have been run with its seeds."""
    parser = argparse.ArgumentParser(description=doc)
    parser.add_argument("--seeds", type=int, nargs="+", default=seeds)
    parser.add_argument("--only", default="", help="run only the cases whose name contains this")
    parser.add_argument("--part", default="1/1", help="K/N runs every Nth case, to share the work among processes")
    parser.add_argument("--resume", action="store_true", help="skip the cases that have figures already")
    options = parser.parse_args()
    part, parts = map(int, options.part.split("/"))
    (folder := OUTPUT / name).mkdir(parents=True, exist_ok=True)
    files = {case: folder / f"{' '.join(map(str, case))}.json" for case in cases(options.seeds)}
    for case, file in list(files.items())[part - 1 :: parts]:
        if options.only in file.name and not (options.resume and file.exists()):
            file.write_text(json.dumps(run(*case)))
            print(file.stem, flush=True)
    return pd.DataFrame([json.loads(file.read_text()) for file in files.values() if file.exists()])


def true_risk(predictions: np.ndarray, labels: pd.Series, task: str) -> float:
    """Error rate, or mean absolute error."""
    truth = labels.to_numpy()
    return float(np.mean(predictions != truth) if task == "classification" else np.abs(predictions - truth).mean())


def judged(result: Any, target: pd.DataFrame) -> dict[str, Any]:
    """A result's claims beside what the target's labels show."""
    rows, risk, before = target.drop(columns="label"), result.risk, result.unadapted_risk
    return {
        "task": result.task,
        "strategy": result.strategy,
        "verdict": result.verdict,
        "reason": result.reason,
        "steps": [step["kind"] for step in result.record.simulator["steps"]],
        "explanations": [(e["kind"], e["status"]) for e in result.record.explanations],
        "budget": risk.budget,
        "estimate": risk.estimate,
        "lower": risk.lower,
        "upper": risk.upper,
        "deploys_from": _least_budget(result.record),
        "before": [before.estimate, before.lower, before.upper],
        "lecam": true_risk(result.predict(rows), target["label"], result.task),
        "source": true_risk(result.predict(rows, "source"), target["label"], result.task),
    }


def _least_budget(record: Any) -> float | None:
    """The smallest budget at which the gate would deploy, so that one run can be judged at any budget."""
    flags = [flag for flag in record.evidence.flags if flag.code not in ("ambiguous_risk", "rival_explanation")]
    evidence = replace(record.evidence, flags=flags)  # those two only say why the interval crosses the budget
    deploys = decide(evidence, np.inf, record.settings.tolerance).verdict == "deploy"
    return record.risk.upper if deploys else None


def coverage(truth: pd.Series, lower: pd.Series, upper: pd.Series) -> str:
    """How many of the intervals given hold the truth, and the chance of so few if they were 95% intervals."""
    given = lower.notna()
    held = int(((lower <= truth) & (truth <= upper)).sum())
    return f"{held} of {given.sum()} ({held / max(given.sum(), 1):.1%}, p = {binom.cdf(held, given.sum(), 0.95):.2f})"


def share(flags: pd.Series) -> str:
    """A count with its percentage."""
    return f"{flags.sum()} of {len(flags)} ({flags.mean():.1%})"
