"""A result's numbers in plain words, for both the terminal and the page."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from lecam.results.record import Record, Risk
from lecam.risk.losses import WORDS

EXPLANATIONS = {
    "none": "no shift",
    "class-shares": "other class shares",
    "sensor": "a changed sensor",
    "warp": "a sensor with a curved response",
    "population": "a changed population",
}
STATUSES = {
    "fits": "fits",
    "doubtful": "fits poorly",
    "refuted": "refuted",
    "outdone": "another fits much better",
    "no-overlap": "impossible: much of the target is unlike any source row",
}


def short(name: object, most: int = 48) -> str:
    """A user's text on one line, without control characters, and of bounded length."""
    text = "".join(character if character.isprintable() else " " for character in str(name))
    return text if len(text) <= most else text[: most - 1] + "…"


def number(value: float) -> str:
    """Three significant digits, without an exponent for everyday sizes."""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"


def amount(value: float, loss: str) -> str:
    """A risk in its own units."""
    return f"{value:.1%}" if loss in ("error_rate", "balanced_error") else number(value)


def measure(loss: str) -> str:
    """What people call the score: accuracy rather than error rate."""
    return {"error_rate": "accuracy", "balanced_error": "balanced accuracy", "negative_return": "return"}.get(
        loss, WORDS[loss]
    )


def as_score(risk: float, loss: str) -> float:
    """A risk as that score."""
    return -risk if loss == "negative_return" else risk if measure(loss) == WORDS[loss] else 1 - risk


def score(risk: float, loss: str) -> str:
    """A risk as that score, in words."""
    return amount(as_score(risk, loss), loss)


def score_with_interval(risk: Any, loss: str) -> str:
    """An estimate and its interval as that score, or that it is unknown."""
    if risk is None or risk.estimate is None:
        return "unknown"
    ends = (risk.lower, risk.upper) if measure(loss) == WORDS[loss] else (risk.upper, risk.lower)
    return f"{score(risk.estimate, loss)} ({score(ends[0], loss)} to {score(ends[1], loss)})"


def basis(record: Record) -> str:
    """Where the estimate comes from."""
    confidence = f"{1 - record.settings.alpha:.10%}".rstrip("%0").rstrip(".")
    if record.risk.basis == "labels":
        return f"{confidence}% intervals from {record.rows['labelled']:,} labelled target {record.samples}"
    truth = "rewards" if record.field == "control" else "labels"
    if record.risk.basis == "simulation":
        return f"approximate {confidence}% intervals, without target {truth}"
    return f"no estimate is possible without target {truth}"


def contenders(record: Record) -> list[tuple[str, str, Any, str]]:
    """The scores on the source, before and after: each one's role, name, risk and wording."""
    model, loss = "policy" if record.field == "control" else "model", record.settings.loss
    first = "lecam's" if record.one_model else "source"
    on_source = Risk(loss, record.source_risk, None, None, record.settings.budget, None)
    rows = [
        ("source", f"{first} {model}, on the source", on_source, score(record.source_risk, loss)),
        (
            "before",
            f"source {model}, on the target",
            record.unadapted_risk,
            score_with_interval(record.unadapted_risk, loss),
        ),
        ("after", f"lecam's {model}, on the target", record.risk, score_with_interval(record.risk, loss)),
    ]
    return rows[::2] if record.one_model else rows


def task(record: Record) -> str:
    """The task, loss and budget."""
    settings = record.settings
    if settings.loss == "negative_return":
        origin = "as you set it" if settings.budget_given else "halfway from the clean return to an idle policy's"
        return f"control of {short(record.label)!r}; the return must be at least {number(-settings.budget)}, {origin}"
    origin = "as you set it" if settings.budget_given else "halfway from that on the source to a constant answer's"
    return (
        f"{record.task} of {short(record.label)!r}; the budget for the {WORDS[settings.loss]} is "
        f"{amount(settings.budget, settings.loss)}, {origin}"
    )


def labels_needed(record: Record) -> str | None:
    """How many labels would settle the verdict without any assumption."""
    needed, risk = record.labels_needed, record.risk
    if risk.basis == "labels" and record.verdict != "inconclusive" and (risk.upper or 0) <= risk.budget:
        return None
    if risk.lower is not None and risk.lower > risk.budget:
        return None
    if not needed:
        return None
    how = f"Label {record.samples} from the top of to_label.csv and run lecam certify"
    if likely := needed.get("at_the_estimate"):
        return f"{how}: about {likely:,} in all should confirm a deploy without any assumption."
    if risk.estimate is not None and risk.estimate > risk.budget:
        return f"{how} to settle it, though the estimate is over the budget."
    if risk.estimate is not None or not needed.get("at_half_the_budget"):
        return f"{how}. The risk is so near the budget that it may take thousands to tell."
    return (
        f"{how}: a deploy takes at least {needed['at_least']:,}, "
        f"and about {needed['at_half_the_budget']:,} if the risk is half the budget."
    )


def changes(simulator: dict[str, Any]) -> dict[str, list[str]]:
    """What the simulator does to each column that it changes, in order."""
    phrases = defaultdict(list)
    for step in simulator["steps"]:
        for name, phrase in _phrases(step):
            phrases[name].append(phrase)
    return dict(phrases)


def _phrases(step: dict[str, Any]) -> Iterator[tuple[str, str]]:
    kind = step["kind"]
    settings = {key: value for key, value in step.items() if key != "kind"}
    if kind == "confusion":
        rates = [(p, true, read) for true, row in step["probabilities"].items() for read, p in row.items()]
        worst = [f"{short(true, 20)} read as {short(read, 20)} ({p:.0%})" for p, true, read in sorted(rates)[:-4:-1]]
        yield step["column"], ", ".join(worst)
    elif kind in _PER_COLUMN and all(isinstance(value, dict) for value in settings.values()):
        for name in next(iter(settings.values())):
            if phrase := _PER_COLUMN[kind](name, **{key: value[name] for key, value in settings.items()}):
                yield name, phrase
    else:
        scalars = [f"{key} {number(value)}" for key, value in settings.items() if isinstance(value, int | float)]
        yield "all columns", short(" ".join([str(kind).replace("_", " "), *scalars]), 120)


def _response(name: str, gain: float, offset: float) -> str:
    return ", ".join([f"gain {number(gain)}"] * (gain != 1) + [f"offset {number(offset)}"] * (offset != 0))


def _crosstalk(name: str, matrix: dict[str, float], fill: float) -> str:
    others = sorted((other for other in matrix if other != name and matrix[other]), key=lambda o: -abs(matrix[o]))
    terms = [f"{number(matrix[other])} × {short(other, 20)}" for other in [name, *others[:2]]]
    return f"reads {' + '.join(terms)}{' + …' * (len(others) > 2)}" if others or matrix[name] != 1 else ""


def _limits(name: str, low: float | None, high: float | None) -> str:
    limits = [f"{side} {number(limit)}" for side, limit in (("below", low), ("above", high)) if limit is not None]
    return f"clipped {' and '.join(limits)}" if limits else ""


_PER_COLUMN: dict[str, Any] = {
    "gain_offset": _response,
    "crosstalk": _crosstalk,
    "saturate": _limits,
    "warp": lambda name, true, read: "curved response",
    "noise": lambda name, std: std and f"noise {number(std)}",
    "correlated_noise": lambda name, factor: any(factor) and f"shared noise {number(math.hypot(*factor))}",
    "signal_noise": lambda name, scale, power: (
        scale
        and (f"noise of {scale:.1%} of the reading" if power == 1 else f"noise {number(scale)} × reading^{power:g}")
    ),
    "quantise": lambda name, step, origin: step and f"rounded to steps of {number(step)}",
    "missing": lambda name, rate: rate and f"{rate:.1%} of cells lost",
    "dead": lambda name, value: "dead (empty)" if value is None else "dead (stuck at one value)",
}
