"""Text and a plot for the comparison of two instruments."""

import os
import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lecam.data.findings import listing
from lecam.experiments import FiniteExperiment
from lecam.experiments.instruments import InstrumentComparison, Substitution

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_SHOWN = 8


def headline(comparison: InstrumentComparison) -> str:
    """The answer in one sentence."""
    ways = comparison.forward, comparison.backward
    if ways[0].stands_in == ways[1].stands_in:
        return {
            "yes": "Each can stand in for the other.",
            "no": "Neither can stand in for the other: each is better for some decision.",
            "unclear": "There are too few cases to tell whether either can stand in for the other.",
        }[ways[0].stands_in]
    phrases = {
        "yes": "{} can stand in for {}",
        "no": "{} cannot stand in for {}",
        "unclear": "it is unclear whether {} can stand in for {}",
    }
    ordered = sorted(ways, key=lambda way: list(phrases).index(way.stands_in))
    return "; ".join(phrases[way.stands_in].format(way.used, way.replaced) for way in ordered) + "."


def summary(comparison: InstrumentComparison) -> str:
    """The answer, each direction's cost and worst decision, and how the inputs were read."""
    meaning = (
        "The cost (deficiency) is the most that the swap can add to the risk of any decision with losses "
        f"from 0 to 1. Up to {comparison.forward.tolerance:g} counts as none."
    )
    notes = "\n".join(textwrap.fill(note, 100, subsequent_indent="  ") for note in [meaning, *comparison.notes])
    directions = [_direction(way, comparison) for way in (comparison.forward, comparison.backward)]
    return "\n\n".join([headline(comparison), *directions, notes])


def _direction(way: Substitution, comparison: InstrumentComparison) -> str:
    found = way.deficiency
    lines = [f"{way.used} in place of {way.replaced}: worst-case cost {found.value:.4f}"]
    if comparison.sampled:
        lines.append(
            "  With sampling error ({:.4g}%): about {:.3f} to {:.3f}; guaranteed {:.3f} to {:.3f}.".format(
                100 * (1 - comparison.alpha), *found.interval, *found.guaranteed
            )
        )
    if found.observed.upper - found.observed.lower > 5e-5:
        lines.append(f"  The solver's bracket is {found.observed.lower:.4f} to {found.observed.upper:.4f}.")
    if decision := way.worst_decision():
        risks = " and ".join(f"{risk:.4f} with {name}" for name, risk in decision["risk"].items())
        lines += [f"  On the worst decision, the best risk is {risks}.", textwrap.indent(_losses(decision, way), "  ")]
    return "\n".join(lines)


def _losses(decision: dict[str, Any], way: Substitution) -> str:
    actions = decision["actions"]
    if max(len(actions), len(decision["states"])) > MOST_SHOWN:
        return f"It has {len(actions)} actions and concerns {listing(decision['states'])}; --json gives it."
    losses = {f"loss of action {place}": action["loss"] for place, action in enumerate(actions, 1)}
    table = pd.DataFrame({"prior": decision["prior"], **losses}, decision["states"]).rename_axis(columns="state")
    taken = [
        f"Action {place} is right when {way.replaced} says {listing(action['taken_on'], 4)}."
        for place, action in enumerate(actions, 1)
    ]
    return "\n".join([table.to_string(float_format="{:.3g}".format), *taken])


def plot(comparison: InstrumentComparison, path: str | os.PathLike[str]) -> None:
    """Draw both experiments, the cost each way and, for two states, each instrument's ROC curve."""
    from lecam.report.plot_files import plot_file  # Slow to import, and not every run draws.

    binary = len(comparison.forward.experiments[0].parameters) == 2
    with plot_file(path, (10, 7)) as figure:
        figure.suptitle(textwrap.fill(headline(comparison), 110), fontsize=11)
        top, bottom = figure.subfigures(2, squeeze=False)[:, 0]
        for axes, instrument in zip(top.subplots(1, 2), comparison.instruments.items(), strict=True):
            _draw_table(axes, *instrument)
        _draw_costs(bottom.add_subplot(1, 1 + binary, 1), comparison)
        if binary:
            _draw_roc(bottom.add_subplot(1, 2, 2), comparison)


def _short(name: object, width: int = 24) -> str:
    return str(name) if len(str(name)) <= width else f"{str(name)[: width - 1]}…"


def _draw_table(axes: "Axes", name: str, experiment: FiniteExperiment) -> None:
    table = experiment.probabilities
    axes.imshow(table, cmap="Blues", vmin=0, aspect="auto")
    axes.set(title=_short(name, 50), xlabel="outcome", ylabel="true state")
    for axis, names in ((axes.xaxis, experiment.outcomes), (axes.yaxis, experiment.parameters)):
        every = 1 + len(names) // 21
        axis.set_ticks(range(0, len(names), every), [_short(label) for label in names[::every]])
    if table.shape[1] > 4:
        axes.tick_params("x", labelrotation=60, labelsize=7)
    if max(table.shape) <= 10:
        for (row, column), share in np.ndenumerate(table):
            colour = "white" if share > 0.6 * table.max() else "black"
            axes.text(column, row, f"{share:.2f}", ha="center", va="center", color=colour)


def _draw_costs(axes: "Axes", comparison: InstrumentComparison) -> None:
    ways = comparison.forward, comparison.backward
    for row, way in enumerate(ways):
        value, (low, high) = way.deficiency.value, way.deficiency.interval
        axes.barh(row, value, 0.5, color=f"C{row}", xerr=[[value - low], [high - value]], capsize=4)
        axes.annotate(f"{value:.3f}", (high, row), (6, 0), textcoords="offset points", va="center")
    axes.axvline(ways[0].tolerance, color="grey", linestyle=":")
    axes.set_yticks([0, 1], [f"{_short(way.used)}\nin place of\n{_short(way.replaced)}" for way in ways])
    reach = max(0.02, ways[0].tolerance, *(way.deficiency.interval[1] for way in ways))
    axes.set(xlim=(0, 1.2 * reach), ylim=(1.6, -0.6), xlabel="added risk (dotted: the tolerance)")
    axes.set_title("Worst-case cost" + ", with sampling error" * comparison.sampled)


def _draw_roc(axes: "Axes", comparison: InstrumentComparison) -> None:
    curves = []
    for experiment in comparison.instruments.values():
        rows = experiment.probabilities[:, experiment.posteriors()[:, 0].argsort()]
        curves += axes.plot(*np.pad(rows.cumsum(1), ((0, 0), (1, 0))), marker="o", markersize=3)
    axes.plot([0, 1], [0, 1], color="grey", linewidth=0.5)
    axes.legend(curves, map(_short, comparison.instruments), loc="lower right")
    first, second = map(_short, comparison.forward.experiments[0].parameters)
    axes.set(xlabel=f"share of {first} taken for {second}", ylabel=f"share of {second} found")
    axes.set_title("A curve wholly above the other can stand in for it")
