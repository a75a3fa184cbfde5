"""The summary and the page of an HLA run."""

import textwrap

from lecam.genomics.hla.outcome import NOTICE, Outcome
from lecam.report import html, words
from lecam.report.terminal import WIDTH, labelled_lines

METHODS = {
    "simulation": "a smoothed reference, trained on simulated typings",
    "em": "exact EM",
    "append": "appending :01",
}
DETAILS = {"two_fields": "two fields", "allele_list": "a list", "first_field": "first field", "untyped": "untyped"}
SHOWN = 20


def summary(outcome: Outcome) -> str:
    """The verdict, the accuracy and the notes."""
    data = outcome.to_dict()
    stated, held_out = data["mean_probability"], outcome.held_out
    answers = [
        f"The best genotype has a mean probability of {stated['genotype']:.0%}, the best pair {stated['pair']:.0%}."
    ]
    if held_out:
        answers.append(
            f"On {held_out.people:,} held-out reference people, typed like these, the best genotype was given "
            f"{held_out.stated:.0%} and was right for {held_out.genotypes_right:.0%}."
        )
    if data["method"] == "em" and outcome.log_likelihood is not None:
        answers.append(f"The log-likelihood is {outcome.log_likelihood:,.1f}.")
    notes = [words.short(each.message, 600) for each in outcome.findings if each.message not in outcome.reason]
    fields = [
        ("People", [_task(outcome)]),
        ("Alleles", [_accuracy(outcome)] if outcome.risk.basis else []),
        ("Answers", answers),
        ("Assumes", outcome.assumptions if outcome.risk.basis else []),
        ("Notes", [*notes, NOTICE]),
    ]
    return f"{textwrap.fill(f'{outcome.verdict.upper()}. {outcome.reason}', WIDTH)}\n\n{labelled_lines(fields)}"


def page(outcome: Outcome) -> str:
    """The report."""
    loci = outcome.inference.assay.describe()["loci"]
    doubtful = outcome.genotypes.nsmallest(SHOWN // 2, "probability")
    frequencies = outcome.frequencies
    each = max(SHOWN // frequencies["population"].nunique(), 1)
    return html.page(
        "hla.html",
        outcome=outcome,
        task=_task(outcome),
        accuracy=_accuracy(outcome),
        loci=loci,
        details=DETAILS,
        doubtful=doubtful.to_dict("records"),
        frequencies=frequencies.groupby("population", sort=False).head(each).to_dict("records"),
        damaged=outcome.inference.problem.damaged,
        notice=NOTICE,
    )


def _task(outcome: Outcome) -> str:
    problem = outcome.inference.problem
    column = f", by {words.short(problem.population_column)!r}" if problem.population_column else ""
    method = METHODS[outcome.inference.method]
    if outcome.inference.method == "simulation" and not outcome.inference.simulation:
        method = "a smoothed reference" if problem.reference is not None else "each other's smoothed haplotypes"
    return f"{len(problem.typings):,} at {'~'.join(problem.typings.loci)}{column}, answered by {method}."


def _accuracy(outcome: Outcome) -> str:
    risk = outcome.risk
    source = "by their true typings" if risk.basis == "labels" else "by simulation"
    return (
        f"{words.score_with_interval(risk, risk.loss)} right, {source}; the budget asks for "
        f"{words.score(risk.budget, risk.loss)}. The verdict is about alleles, not their phase."
    )
