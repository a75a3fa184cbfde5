"""The parts of the report and the summary that are about single cells."""

from typing import TYPE_CHECKING, Any

import numpy as np

from lecam.genomics.cells.contents import Contents
from lecam.report import words
from lecam.report.terminal import summary
from lecam.results.record import Record

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SOURCE, SIMULATED, TARGET = "#aab2bd", "#d9690d", "#1f66c1"
MOST_COLOURED = 9


def cell_summary(record: Record) -> str:
    """The terminal's summary."""
    return summary(record, [f"{name}: {change}" for name, change in _changes(record)])


def cell_report(record: Record, contents: Contents) -> str:
    """The page's HTML."""
    from lecam.report.html import render  # predicting needs neither Jinja nor matplotlib
    from lecam.report.plot_files import inline_plot

    return render(
        record,
        changes=_changes(record),
        kernel_plot=inline_plot(lambda figure: _draw_kernel(figure, contents), (7.4, 2.5)),
        map_plot=inline_plot(lambda figure: _draw_map(figure, contents), (7.4, 5.2)),
    )


def _changes(record: Record) -> list[tuple[str, str]]:
    (depth, capture, noise, ambient), genes = record.simulator["steps"], record.simulator["genes"]
    low, high = np.quantile(list(capture["relative"].values()), [0.05, 0.95])
    medians = [words.number(depth[f"{side}_median"]) for side in ("source", "target")]
    return [
        ("genes", f"{genes['shared']:,} shared, of which the model uses {genes['used']:,}"),
        ("depth", f"from {medians[0]} to {medians[1]} counts in the median cell"),
        ("capture", f"{low:.2f} to {high:.2f} times the median gene's, for nine genes in ten"),
        ("overdispersion", f"variance {noise['variance']:.2f} added" if noise["variance"] else "none added"),
        ("ambient", f"{ambient['share']:.1%} of a cell's counts come from the other cells"),
    ]


def _draw_kernel(figure: "Figure", contents: Contents) -> None:
    simulator, (left, right) = contents.simulator, figure.subplots(1, 2)
    for name, colour, depths in (
        ("source", SOURCE, simulator.source_depths),
        ("target", TARGET, simulator.target_depths),
    ):
        left.ecdf(np.log10(depths), color=colour, label=name)
    left.set(xlabel="Counts in a cell (log10)", ylabel="Share of cells below")
    left.legend()
    capture, expression = np.log2(simulator.kernel.capture), np.log10(1e6 * simulator.kernel.bulk)
    right.scatter(expression, capture - np.median(capture), s=3, color=TARGET, alpha=0.35, linewidths=0)
    right.axhline(0, color=SOURCE, linewidth=1)
    right.set(xlabel="A gene's counts per million in the target (log10)", ylabel="Capture (log2)")


def _draw_map(figure: "Figure", contents: Contents) -> None:
    picture, types = contents.picture, contents.model.types
    sizes = np.bincount(picture.answers, minlength=len(types) + 1)[:-1]
    coloured = [k for k in np.argsort(-sizes)[:MOST_COLOURED] if sizes[k]]
    by_answer = [
        (words.short(types[k], 24), f"C{colour}", picture.answers == k)
        for k, colour in zip(coloured, (0, 1, 2, 3, 4, 5, 6, 8, 9), strict=False)
    ]
    by_answer.append(("other types", SOURCE, ~np.isin(picture.answers, [*coloured, len(types)])))
    by_answer.append(("unknown", "black", picture.answers == len(types)))
    sides = [("target", TARGET, picture.target), ("simulated", SIMULATED, picture.simulated)]
    answers = [(name, colour, picture.target[cells]) for name, colour, cells in by_answer if cells.any()]
    dots: dict[str, Any] = {"s": 5, "alpha": 0.6, "linewidths": 0}
    for row, clouds in zip(figure.subplots(2, 2, sharex=True, sharey="col"), (sides, answers), strict=True):
        for k, axes in enumerate(row, 1):
            drawn = [axes.scatter(points[:, 0], points[:, k], color=colour, **dots) for _, colour, points in clouds]
            axes.set(xticks=[], yticks=[], xlabel="Component 1", ylabel=f"Component {k + 1}")
        row[-1].legend(drawn, [cloud[0] for cloud in clouds], loc="upper left", bbox_to_anchor=(1, 1), markerscale=3)
