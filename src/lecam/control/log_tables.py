"""Logs given as a table, with a row for each step."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lecam.control.episodes import Piece
from lecam.data.files import read_table
from lecam.data.findings import listing
from lecam.data.names import codes, distinct, find, loose, require, text
from lecam.data.schema import as_numbers
from lecam.errors import InputError

_ACTION = re.compile(r"(act|action|actions|a|u)([\W_].*|\d+)?", re.IGNORECASE)
_OBSERVATION = re.compile(r"(obs|observation|observations)([\W_].*|\d+)?", re.IGNORECASE)
_NEITHER = re.compile(r"rewards?|return|done|terminated|truncated|date|time|timestamp", re.IGNORECASE)


@dataclass(frozen=True)
class Columns:
    """Which columns of a table hold what. Observations and actions are in the environment's order."""

    observations: Sequence[str] | None = None
    actions: Sequence[str] | None = None
    episode: str = "episode"
    step: str = "step"


def from_table(source: Any, sizes: tuple[int, int], columns: Columns) -> tuple[list[Piece], list[str]]:
    """The stretches of a file or frame, and its sensors' names. `sizes` are an observation's and an action's."""
    table = read_table(source, as_text=True)
    header = list(table.frame)
    episode, step = (require(name, header, table.name) for name in (columns.episode, columns.step))
    observations, actions = _roles([name for name in header if name not in (episode, step)], sizes, columns, table.name)
    # Only now is it known which columns must be numbers. What the others hold does not matter.
    frame = table.retyped(set(header) - {step, *observations, *actions}).frame
    y, a = (np.column_stack([as_numbers(frame[n], table.name) for n in names]) for names in (observations, actions))
    runs, steps = _episode_numbers(frame[episode]), as_numbers(frame[step], table.name)
    if (bad := (runs < 0) | ~np.isfinite(steps) | (steps != np.floor(steps))).any():
        raise InputError(
            f"Row {bad.argmax() + 1} of {table.name} needs an {episode!r}, and a whole number as {step!r}."
        )
    order = np.lexsort((steps, runs))
    jumps, same = np.diff(steps[order]), np.diff(runs[order]) == 0
    if (twice := same & (jumps == 0)).any():
        row = order[twice.argmax()]
        raise InputError(f"{table.name} has step {steps[row]:g} of episode {frame[episode].iloc[row]} twice.")
    if same.any() and jumps[same].min() > 1:
        raise InputError(f"No two steps in {table.name} are consecutive; {step!r} must count the environment's steps.")
    opens = np.r_[True, ~same]
    if len(np.unique(steps)) < len(steps) or opens.sum() == 1:  # or else one count runs on through all episodes
        opens &= steps[order] == min(steps.min(), 1)
    cuts = np.flatnonzero(np.r_[True, ~same | (jumps > 1)])
    stretches = zip(np.split(order, cuts[1:]), opens[cuts], strict=True)
    return [(y[rows], a[rows], bool(first)) for rows, first in stretches], observations


def _episode_numbers(names: pd.Series) -> np.ndarray:
    """Each row's episode, or -1. Numbers go by value, so that a file and a frame give the same order."""
    levels = pd.Index([text(name) for name in distinct(names)])
    numbers = pd.to_numeric(levels, errors="coerce")
    levels = levels[numbers.argsort(kind="stable")] if numbers.notna().all() else levels
    return np.nan_to_num(codes(names, list(levels)), nan=-1)


def _roles(header: list[str], sizes: tuple[int, int], columns: Columns, where: str) -> list[list[str]]:
    """The columns of the observations and of the actions."""
    observations, actions = (
        names and [require(name, header, where) for name in ([names] if isinstance(names, str) else names)]
        for names in (columns.observations, columns.actions)
    )
    spare = [name for name in header if find(name, observations or []) is None and not _NEITHER.fullmatch(name)]
    actions = actions or _in_order(list(filter(_ACTION.fullmatch, spare)))
    spare = [name for name in spare if name not in actions]
    observations = observations or _in_order(list(filter(_OBSERVATION.fullmatch, spare)) or spare)
    for names, size, what in ((actions, sizes[1], "actions"), (observations, sizes[0], "observations")):
        if len(names) != size:
            found = f"{len(names)} such columns: {listing(names, 12)}" if names else "no column named like one"
            raise InputError(
                f"The environment's {what} have size {size}, but {where} has {found}. "
                f"Name the columns, in the environment's order, with {what}=[...]."
            )
    if len({*observations, *actions}) < sum(sizes):
        raise InputError("A column is named twice among the observations and actions.")
    return [list(observations), list(actions)]


def _in_order(names: list[str]) -> list[str]:
    """Columns that differ only by a number go by that number, and others as they stand."""
    parts = [re.fullmatch(r"(\D*)(\d+)(\D*)", name) for name in names]
    numbered = {part[0]: int(part[2]) for part in parts if part}
    alike = len(numbered) == len(names) and len({(loose(part[1]), loose(part[3])) for part in parts if part}) == 1
    return sorted(names, key=numbered.__getitem__) if alike else names
