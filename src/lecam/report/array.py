"""What an array loses, for the terminal and as a page."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from lecam.genomics.array.accuracy import BINS, POORLY, WELL
from lecam.genomics.array.simulation import Simulated
from lecam.genomics.array.study import ArrayQuality
from lecam.report import html
from lecam.report.terminal import labelled_lines

if TYPE_CHECKING:
    from matplotlib.figure import Figure

NOTICE = "For research; not validated for clinical use."


def simulation_summary(array: Simulated, output: str) -> str:
    """What was simulated."""
    return f"Wrote calls for {array.people:,} people to {output}.\n\n" + labelled_lines(
        [("Array", [_design(array)]), ("Notes", [finding.message for finding in array.findings])]
    )


def summary(arrays: Sequence[ArrayQuality], held_out: int, variants: int, output: str | None) -> str:
    """Each array's table and losses, and what the figures assume."""
    parts = [f"Wrote {variants:,} variants to {output}."] if output else []
    for array in arrays:
        rows = [("Minor allele frequency", BINS), *_rows(array)]
        table = "\n".join(f"  {name:<44}" + "".join(f"{cell:>13}" for cell in cells) for name, cells in rows)
        notes = [finding.message for finding in array.findings]
        lines = labelled_lines([("Array", [_design(array)]), ("Lost", [_lost(array)]), ("Notes", notes)])
        parts.append(f"{array.name}\n{table}\n{lines}")
    closing = [("Best", _ranking(arrays)), ("Assumes", assumptions(arrays, held_out))]
    return "\n\n".join([*parts, labelled_lines(closing), NOTICE])


def assumptions(arrays: Sequence[ArrayQuality], held_out: int) -> list[str]:
    """What the figures rest on."""
    lines = [
        f"The held-out figures come from {held_out} people of the reference, each imputed from the others. They hold "
        "for people from the same populations in the same mix. For a related population that the reference lacks, "
        "the least related third is a closer guide."
    ]
    if any(array.people for array in arrays):
        lines.append(
            "The figures for the people in the calls assume that an equally good match with the reference is equally "
            "reliable in them as in the held-out people."
        )
    return lines


def page(arrays: Sequence[ArrayQuality], held_out: int, variants: int) -> str:
    """The same as `summary`, with a plot."""
    from lecam.report.plot_files import inline_plot  # Slow to import, and most runs draw nothing.

    sections = [{"array": a, "rows": _rows(a), "design": _design(a), "lost": _lost(a)} for a in arrays]
    return html.page(
        "array.html",
        sections=sections,
        bins=BINS,
        variants=variants,
        ranking=_ranking(arrays),
        assumptions=assumptions(arrays, held_out),
        plot=inline_plot(lambda figure: _draw(figure, arrays), (8.5, 3.4)),
        notice=NOTICE,
    )


def _rows(array: ArrayQuality) -> list[tuple[str, list[str]]]:
    rows = [
        ("Variants in the reference", "variants", ","),
        ("Of these, on the array", "typed", ","),
        *([("Expected r², the people in the calls", "r2", ".3f")] if array.people else []),
        ("r², held-out reference people", "r2_held_out", ".3f"),
        ("r², the least related third of them", "r2_distant", ".3f"),
        (f"Variants typed, or with r² of {WELL} or more", "well_imputed", ".0%"),
        (f"Variants with r² under {POORLY}", "poorly_imputed", ".0%"),
    ]
    return [
        (name, ["-" if (value := getattr(row, field)) is None else format(value, style) for row in array.bins])
        for name, field, style in rows
    ]


def _design(array: ArrayQuality | Simulated) -> str:
    rates = f"{array.missing_rate:.2%} of calls missing and {array.error_rate:.2%} wrong"
    if not array.missing_rate and not array.error_rate:
        rates = "every call is taken to be present and right"
    return f"{array.sites_used:,} of {array.sites:,} sites used; {rates}."


def _lost(array: ArrayQuality) -> str:
    lost = array.lost
    return (
        f"About {lost.alleles_per_person:,.0f} of each person's minor alleles ({lost.share_of_alleles:.1%}) are "
        f"neither on the array nor in the reference, and cannot be recovered. In a cohort of {lost.cohort:,} like the "
        f"reference's people, that is {lost.share_of_variants:.0%} of the variants."
    )


def _ranking(arrays: Sequence[ArrayQuality]) -> list[str]:
    if len(arrays) < 2:
        return []
    lines = []
    for k, name in enumerate(BINS):
        shares = sorted(((array.bins[k].well_imputed or 0, array.name) for array in arrays), reverse=True)
        (best, winner), (second, other) = shares[:2]
        if best - second >= 0.02:
            lines.append(f"{name.capitalize()}: {winner} covers {best:.0%} of variants well, and {other} {second:.0%}.")
        elif arrays[0].bins[k].variants:
            lines.append(f"{name.capitalize()}: about equal; {winner} covers {best:.0%}, and {other} {second:.0%}.")
    return lines


def _draw(figure: "Figure", arrays: Sequence[ArrayQuality]) -> None:
    accuracy, coverage = figure.subplots(1, 2, sharey=True)
    handles = []
    for k, array in enumerate(arrays):
        for axes, field, style in [
            (accuracy, "r2_held_out", "o-"),
            (accuracy, "r2_distant", ":"),
            (coverage, "well_imputed", "o-"),
        ]:
            (line,) = axes.plot(BINS, [getattr(row, field) for row in array.bins], style, color=f"C{k}", clip_on=False)
        if array.people:
            accuracy.plot(BINS, [row.r2 for row in array.bins], "x", color=f"C{k}")
        handles.append(line)
    accuracy.set(title="r² of the variants off the array", xlabel="Minor allele frequency", ylim=(0, 1))
    coverage.set(title=f"Share typed, or with r² of {WELL} or more", xlabel="Minor allele frequency")
    for axes in (accuracy, coverage):
        axes.margins(x=0.12)
    figure.legend(handles, [array.name[-50:] for array in arrays], loc="outside lower center", ncols=2)
