"""The views of a control result."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from lecam.control.contents import Traces
from lecam.report import words
from lecam.report.terminal import MOST_LISTED, summary
from lecam.results.record import Record

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Series = dict[str, tuple[np.ndarray, str]]
"""Each line's bands and colour, by its label."""


def sensor_changes(simulator: dict[str, Any]) -> dict[str, list[str]]:
    """What the learned kernel does to each sensor that it changes."""
    steps = {step["kind"]: step for step in simulator["steps"]}
    delays, frames = steps.pop("delay", {}).get("steps", {}), steps.pop("lost_frames", None)
    changes = words.changes({"steps": list(steps.values())})
    changes = {name: [phrase.replace("cells", "readings") for phrase in phrases] for name, phrases in changes.items()}
    for name, lag in delays.items():
        if lag:
            changes.setdefault(name, []).append(f"{lag:g} step{'s' * (lag > 1)} late")
    return changes | ({"all sensors": [f"{frames['rate']:.1%} of whole frames lost"]} if frames else {})


def control_summary(record: Record) -> str:
    """The verdict, the returns and the sensors, for the terminal."""
    lines = [f"{words.short(name)}: {', '.join(phrases)}" for name, phrases in sensor_changes(record.simulator).items()]
    if (rest := len(lines) - MOST_LISTED) > 1:
        lines[MOST_LISTED:] = [f"and {rest} more, in the report or the JSON"]
    if record.evidence.refutation:
        lines = ["None of lecam's sensors explain the logs."]
    return summary(record, changes=lines or ["The sensors are as good as the simulator's."])


def control_report(record: Record, traces: Traces) -> str:
    """The HTML report, with the trajectories drawn."""
    from lecam.report.html import render
    from lecam.report.plot_files import inline_plot

    size = (9.4, 0.4 + 2.3 * np.ceil(len(traces.names) / 3))
    logs = {"logged": (traces.logged, "#1f66c1"), "simulated": (traces.simulated, "#d9690d")}
    policies = {"source policy": (traces.before, "#7b8591"), "lecam's policy": (traces.after, "#17692f")}
    plots = [inline_plot(partial(_draw, traces.names, series), size) for series in (logs, policies)]
    return render(record, changes=list(sensor_changes(record.simulator).items()), plots=plots)


def _draw(names: list[str], series: Series, figure: "Figure") -> None:
    for j, name in enumerate(names):
        axes = figure.add_subplot(-(-len(names) // 3), min(len(names), 3), j + 1)
        for label, (bands, colour) in series.items():
            low, middle, high, one = bands[:, :, j]
            axes.fill_between(np.arange(len(low)), low, high, color=colour, alpha=0.2, linewidth=0)
            axes.plot(one, color=colour, linewidth=0.5, alpha=0.7)
            axes.plot(middle, color=colour, linewidth=1.8, label=label if j == 0 else None)
        axes.set(title=words.short(name, 32), xlabel="step")
    figure.legend(loc="outside upper left", ncols=2)
