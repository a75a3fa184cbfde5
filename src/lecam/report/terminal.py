"""Short summaries for the terminal."""

import textwrap
from typing import Any

import pandas as pd

from lecam.data.findings import listing
from lecam.report import words
from lecam.results.diagnosis import Diagnosis
from lecam.results.monitoring import Monitoring
from lecam.results.record import Record
from lecam.risk.intervals import Interval
from lecam.risk.losses import WORDS

WIDTH = 100
MOST_LISTED, MOST_BATCHES = 5, 15


def summary(record: Record, changes: list[str] | None = None) -> str:
    """The verdict, the scores, what changed (by default, in each column), and what is assumed."""
    loss = record.settings.loss
    best = next(iter(record.repairs.items()), None)
    notes = [finding.message for finding in record.findings if finding.message not in record.reason]
    fields = [
        ("Task", [words.task(record)]),
        ("Remedy", [record.strategy_reason]),
        ("Changes", _changes(record.simulator, list(record.repairs)) if changes is None else changes),
        (
            "Repair",
            [
                f"Restoring {words.short(best[0])} would cut the {WORDS[loss]} most, by about "
                f"{words.amount(best[1], loss).replace('%', ' points')}."
            ]
            if best and best[1]
            else [],
        ),
        ("Assumes", record.assumptions if record.risk.basis else []),
        ("Notes", _first(notes, "in the report")),
        ("Next", list(filter(None, [words.labels_needed(record)]))),
    ]
    heading = f"{words.measure(loss).capitalize()} ({words.basis(record)})"
    table = "\n".join(f"  {name:<31}{value}" for _, name, _, value in words.contenders(record))
    return "\n\n".join([verdict(record), f"{heading}\n{table}", labelled_lines(fields)])


def verdict(record: Record) -> str:
    """The verdict with its reason."""
    return textwrap.fill(f"{record.verdict.upper()}. {record.reason}", WIDTH)


def reminder(record: Record) -> str:
    """The verdict, with the assumption that a deploy rests on."""
    assumption = f"\n{labelled_lines([('Assumes', record.assumptions[:1])])}" if record.verdict == "deploy" else ""
    return f"Verdict: {verdict(record)}{assumption}"


def diagnosis_summary(diagnosis: Diagnosis) -> str:
    """The answers to `lecam diagnose`'s questions."""
    shifted = [column["name"] for column in diagnosis.columns if column["shifted"]]
    harm, hurts = diagnosis.harm, "Unknown: name the source's label with --label."
    if harm and harm.target_risk:
        answer = {True: "Yes", False: "No", None: "Unclear"}[harm.hurts]
        hurts = (
            f"{answer}: the source model's {words.measure(harm.loss)} "
            f"goes from {words.score(harm.source_risk, harm.loss)} to "
            f"{words.score_with_interval(harm.target_risk, harm.loss)}, "
            f"{'by the target labels' if harm.basis == 'labels' else 'if the explanation is right'}."
        )
    elif harm:
        hurts = "Unknown: no explanation fits, so only target labels can tell."
    directions = {
        "source-richer": "The source can simulate the target, but not the other way round.",
        "target-richer": "The target can simulate the source, but not the other way round.",
        "equal": "The instruments carry about the same information.",
        "unknown": "Neither instrument clearly simulates the other.",
    }
    concept = {
        True: "Yes: the labelled target rows do worse than any explanation that fits allows.",
        False: "None seen in the target labels.",
        None: "Not checked: that takes target labels, and an explanation that fits.",
    }
    fields = [
        (
            "Columns",
            [
                f"{len(shifted)} of {len(diagnosis.columns)} changed"
                + f", most of all {listing(shifted)}" * bool(shifted)
            ],
        ),
        (
            "Causes",
            [
                f"{words.EXPLANATIONS[e['kind']].capitalize()}: {words.STATUSES[e['status']]}."
                for e in diagnosis.explanations
            ],
        ),
        (
            "Sensor",
            _changes(diagnosis.simulator, shifted)
            if any(e["kind"] == "sensor" and e["status"] == "fits" for e in diagnosis.explanations)
            else [],
        ),
        ("Richer", [directions[diagnosis.direction]]),
        ("Hurts", [hurts]),
        ("Concept", [concept[diagnosis.concept_shift]]),
        ("Notes", _first([finding.message for finding in diagnosis.findings], "with --json")),
        ("Advice", [diagnosis.advice.message]),
    ]
    headline = f"SHIFT: {', '.join(diagnosis.kinds)}." if diagnosis.shift else "NO SHIFT DETECTED."
    return f"{headline}\n\n{labelled_lines(fields)}"


def comparison_summary(comparison: pd.DataFrame) -> str:
    """Each strategy's score on the labelled target rows, and how far its answers are from lecam's."""
    loss, labelled = comparison.attrs["loss"], comparison.attrs["labelled_rows"]
    lines = [f"{'strategy':<24}{words.measure(loss):<30}differs from lecam by"]
    for row in comparison.itertuples():
        name = f"lecam ({comparison.attrs['chosen']})" if row.strategy == "lecam" else row.strategy
        score = "unknown" if pd.isna(row.risk) else words.score(row.risk, loss)
        if not pd.isna(row.lower):
            score = words.score_with_interval(Interval(row.risk, row.lower, row.upper), loss)
        lines.append(f"{name:<24}{score:<30}{words.amount(row.departure, loss)}")
    note = (
        f"Scored on {labelled:,} labelled target rows, which no strategy saw. The best of several looks better than "
        "it is."
    )
    return "\n".join(
        [*lines, "", note if labelled else "The target has no labels, and nothing else can rank the strategies."]
    )


def monitoring_summary(found: Monitoring) -> str:
    """The alarm, and the latest batches with the first to raise it."""
    first, loss, batches = found.first_alarm, found.loss, found.batches
    heading = (
        f"ALARM at {words.short(first.name)}. {first.cause}" if first else f"NO ALARM in {len(batches):,} batches."
    )
    shown = sorted({*range(len(batches))[-MOST_BATCHES:], batches.index(first) if first else len(batches) - 1})
    has_labels = any(batch.labelled for batch in batches)
    lines = [
        f"  {'batch':<28}{'rows':>9}  {'status':<9}{'simulator':<11}{words.measure(loss):<28}" + "labelled" * has_labels
    ]
    for k, batch in ((k, batches[k]) for k in shown):
        lines += ["  ..."] * (k > 0 and k - 1 not in shown)
        status = "ALARM" if batch.alarm else "changed" if batch.changed else "steady"
        fits = "fits" if batch.simulator_fits else "no fit"
        lines.append(
            f"  {words.short(batch.name, 27):<28}{batch.rows:>9,}  {status:<9}{fits:<11}"
            f"{words.score_with_interval(batch.risk, loss):<28}"
            + ("" if batch.observed is None else words.score(batch.observed, loss))
        )
    power = (
        f"A rate of 50% must move by over {100 * found.least_gap:.0f} points to count. Without such a change, the "
        f"chance of ever raising the alarm is at most {100 * found.alpha:g}%."
    )
    fields = [
        ("Result", [f"Its verdict is {found.verdict}."]),
        ("Alarm", [power]),
        ("Assumes", found.assumptions[:2]),
        ("Notes", found.notes),
        ("Next", ["Run lecam transfer again, with rows from after the change as the target."] * found.alarm),
    ]
    table = "\n".join(line.rstrip() for line in lines)
    return "\n\n".join([textwrap.fill(heading, WIDTH), table, labelled_lines(fields)])


def planted_beside_found(planted: dict[str, Any], found: dict[str, Any]) -> str:
    """Two simulators, column by column."""
    sides = words.changes(planted), words.changes(found)
    lines = [f"{'column':<12}{'planted':<38}found"]
    for name in sorted(sides[0].keys() | sides[1].keys()):
        first, second = (", ".join(side.get(name, ["unchanged"])) for side in sides)
        lines.append(f"{name:<12}{first:<38}{second}")
    return "\n".join(lines)


def _changes(simulator: dict[str, Any], first: list[str]) -> list[str]:
    changes = words.changes(simulator)
    names = [name for name in dict.fromkeys([*first, *changes]) if name in changes]
    return _first([f"{words.short(name)}: {', '.join(changes[name])}" for name in names], "in the report or the JSON")


def _first(lines: list[str], where: str) -> list[str]:
    rest = len(lines) - MOST_LISTED
    return lines if rest <= 1 else [*lines[:MOST_LISTED], f"and {rest:,} more, {where}"]


def labelled_lines(fields: list[tuple[str, list[str]]]) -> str:
    return "\n".join(
        textwrap.fill(line, WIDTH, initial_indent=f"{'' if k else name:<9}", subsequent_indent=" " * 11)
        for name, lines in fields
        for k, line in enumerate(lines)
    )
