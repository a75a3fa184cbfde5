"""The part of the report that is about columns."""

from typing import Any

import numpy as np

from lecam.report import words
from lecam.report.html import render
from lecam.results.profile import Profile
from lecam.results.record import Record

WIDTH, HEIGHT = 240, 80


def table_report(record: Record, profiles: list[Profile]) -> str:
    """The page's HTML."""
    changes = words.changes(record.simulator)
    order = dict.fromkeys([*record.repairs, *(profile.name for profile in profiles), *changes])
    listed = [(name, changes[name]) for name in order if name in changes]
    return render(record, changes=listed, charts=[_chart(profile) for profile in profiles])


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
