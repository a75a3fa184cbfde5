"""The plot of a model's batches since shipping."""

import os

import numpy as np
from matplotlib.ticker import MaxNLocator, PercentFormatter

from lecam.report import words
from lecam.report.plot_files import plot_file
from lecam.results.monitoring import Monitoring

BLUE, RED, GREY = "#2563a8", "#c0392b", "#555555"


def plot_monitoring(found: Monitoring, path: str | os.PathLike[str]) -> None:
    """Draw the risk of each batch above the evidence of a change."""
    batches, loss = found.batches, found.loss
    places, edges = np.arange(len(batches)), np.arange(len(batches) + 1) - 0.5
    risks = [(b.risk.estimate, b.risk.lower, b.risk.upper, b.observed) for b in batches]
    estimate, lower, upper, observed = (
        np.array([np.nan if risk is None else words.as_score(risk, loss) for risk in column])
        for column in zip(*risks, strict=True)
    )
    dot = 4 if len(batches) <= 120 else 0
    with plot_file(path, (9, 5.5)) as figure:
        top, bottom = figure.subplots(2, sharex=True, height_ratios=[3, 2])
        if not np.isnan(estimate).all():
            band = np.repeat(edges, 2)[1:-1], np.repeat(lower, 2), np.repeat(upper, 2)
            top.fill_between(*band, color=BLUE, alpha=0.18, linewidth=0, label="interval")
            top.plot(places, estimate, "o-", color=BLUE, markersize=dot, label="estimate")
        if not np.isnan(observed).all():
            top.plot(places, observed, "x", color="black", markersize=5, label="on labelled rows")
        top.axhline(words.as_score(found.budget, loss), color=GREY, linestyle="--", label="budget")
        top.set_ylabel(words.measure(loss))
        if loss in ("error_rate", "balanced_error"):
            top.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))

        evidence, alarms = np.array([b.evidence for b in batches]), np.array([b.alarm for b in batches])
        bottom.plot(places, evidence, "o-", color=BLUE, markersize=dot)
        bottom.plot(places[alarms], evidence[alarms], "o", color=RED, markersize=dot + 1)
        bottom.axhline(0, color=RED, linestyle="--", label="alarm threshold")
        bottom.set(ylabel="evidence of a change (nats)", xlim=edges[[0, -1]])
        bottom.set_yscale("symlog", linthresh=10)
        bottom.yaxis.set_major_formatter("{x:g}")
        bottom.xaxis.set_major_locator(MaxNLocator(7, integer=True, min_n_ticks=1))
        names = [words.short(batch.name, 26) for batch in batches]
        bottom.xaxis.set_major_formatter(lambda x, _: names[round(x)] if 0 <= x < len(names) else "")
        bottom.tick_params("x", labelrotation=15)

        changed = np.repeat([batch.changed for batch in batches], 2)
        for axes in (top, bottom):
            if changed.any():
                label = "changed: no estimate" if axes is top else None
                shade = {"color": RED, "alpha": 0.08, "linewidth": 0, "transform": axes.get_xaxis_transform()}
                axes.fill_between(np.repeat(edges, 2)[1:-1], 0, 1, where=changed, label=label, **shade)
            axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
        first = found.first_alarm
        title = f"Alarm at {words.short(first.name)}\n{words.short(first.cause, 120)}" if first else "No alarm"
        top.set_title(title, loc="left", fontsize=9, color=RED if first else "black")
