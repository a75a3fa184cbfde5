"""Reports: pages with no scripts and no links, drawn in inline SVG. Users' text is always escaped."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from lecam import __version__
from lecam.report import words
from lecam.results.record import Record
from lecam.risk.losses import FOR_CLASSES, WORDS

MOST_ROWS = 100
"""Longer tables are cut here, which bounds the page's size."""


def page(template: str, **values: Any) -> str:
    """Fill a template that extends `page.html`."""
    environment = Environment(
        loader=PackageLoader("lecam.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"words": words, "version": __version__, "most": MOST_ROWS}
    return environment.get_template(template).render(**values)


def render(record: Record, **values: Any) -> str:
    """A verdict's page. The field's own template extends `verdict.html`, and is given `values`."""
    loss = record.settings.loss
    return page(f"{record.field}.html", record=record, loss=loss, loss_name=WORDS[loss], bars=_bars(record), **values)


def _bars(record: Record) -> dict[str, Any]:
    """The before-and-after chart, with positions in percent of its width."""
    loss, budget = record.settings.loss, record.settings.budget
    rows = words.contenders(record)
    risks = [budget, *(value for _, _, risk, _ in rows for value in (risk.estimate, risk.lower, risk.upper))]
    scores = [words.as_score(risk, loss) for risk in risks if risk is not None]
    low, high = (0.0, 1.0) if loss in FOR_CLASSES else (1.1 * min(0, *scores), 1.1 * max(0, *scores))

    def position(risk: float | None) -> float | None:
        return None if risk is None else round(100 * (words.as_score(risk, loss) - low) / (high - low or 1), 2)

    return {
        "rows": [
            {
                "name": name.replace("source", "Source", name.startswith("source"))
                if role == "source" or record.one_model
                else f"{role.capitalize()}: {name}",
                "style": role,
                "end": position(risk.estimate),
                "ends": [position(risk.lower), position(risk.upper)],
                "text": text,
            }
            for role, name, risk, text in rows
        ],
        "budget": position(budget),
        "higher_is_better": words.measure(loss) != WORDS[loss],
    }
