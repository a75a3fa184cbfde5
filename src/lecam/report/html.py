"""The report: one page with no scripts and no links, drawn in inline SVG. Users' text is always escaped."""

from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from lecam import __version__
from lecam.report import words
from lecam.results.profile import Profile
from lecam.results.record import Record
from lecam.risk.losses import WORDS

MOST_ROWS = 100
"""Longer tables are cut here, which bounds the page's size."""
WIDTH, HEIGHT = 240, 80


def render(record: Record, profiles: list[Profile]) -> str:
    """The page's HTML."""
    environment = Environment(
        loader=PackageLoader("lecam.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    loss, changes = record.settings.loss, words.changes(record.simulator)
    order = dict.fromkeys([*record.repairs, *(profile.name for profile in profiles), *changes])
    return environment.get_template("report.html").render(
        record=record,
        words=words,
        version=__version__,
        most=MOST_ROWS,
        loss=loss,
        loss_name=WORDS[loss],
        bars=_bars(record),
        changes=[(name, changes[name]) for name in order if name in changes],
        charts=[_chart(profile) for profile in profiles],
    )


def _bars(record: Record) -> dict[str, Any]:
    """The before-and-after chart, with positions in percent of its width."""
    loss, budget = record.settings.loss, record.settings.budget
    rows: list[tuple[str, str, Any, Any, Any, str]] = [
        ("Source model, on the source", "source", record.source_risk, None, None, words.score(record.source_risk, loss))
    ]
    for name, style, risk in (
        ("Before: source model, on the target", "before", record.unadapted_risk),
        ("After: lecam's model, on the target", "after", record.risk),
    ):
        rows.append((name, style, risk.estimate, risk.lower, risk.upper, words.score_with_interval(risk, loss)))
    is_accuracy = words.measure(loss) != WORDS[loss]
    top = 1.1 * max(budget, *(value for row in rows for value in row[2:5] if value is not None)) or 1.0

    def position(risk: float | None) -> float | None:
        return None if risk is None else round(100 * (1 - risk if is_accuracy else risk / top), 2)

    return {
        "rows": [
            {
                "name": name,
                "style": style,
                "end": position(value),
                "ends": [position(lower), position(upper)],
                "text": text,
            }
            for name, style, value, lower, upper, text in rows
        ],
        "budget": position(budget),
        "is_accuracy": is_accuracy,
    }


def _chart(profile: Profile) -> dict[str, Any]:
    """A column's three histograms as stepped outlines. One towering bar is cut off, so that the rest stay visible."""
    tallest = np.sort(profile.shares.max(0))[::-1]
    top = min(tallest[0], 4 * tallest[1]) if profile.edges and tallest[1] > 0 else tallest[0]
    heights = HEIGHT - (HEIGHT - 2) * np.minimum(profile.shares / (top or 1), 1)
    edges = np.linspace(0, WIDTH, heights.shape[1] + 1)
    paths = [
        f"M0 {HEIGHT}" + "".join(f"V{y:.1f}H{x:.1f}" for y, x in zip(row, edges[1:], strict=True)) + f"V{HEIGHT}"
        for row in heights
    ]
    if profile.edges:
        ticks = [words.number(profile.edges[k]) for k in (0, len(profile.edges) // 2, -1)]
    else:
        ticks = [words.short(level, 24) for level in profile.levels or ()]
    missing = " / ".join(f"{share:.0%}" for share in profile.missing) if max(profile.missing) >= 0.005 else None
    return {"name": profile.name, "paths": paths, "ticks": ticks, "is_number": bool(profile.edges), "missing": missing}
