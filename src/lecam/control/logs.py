"""Logs of readings and actions, from a table or from arrays."""

import os
import re
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lecam.control.episodes import Episode
from lecam.control.policies import Actions
from lecam.data.files import Table, read_table
from lecam.data.findings import Finding, listing
from lecam.data.names import find, require
from lecam.data.schema import Schema, as_numbers
from lecam.errors import InputError

_ACTION = re.compile(r"(act|action|actions|a|u)([\W_].*|\d+)?", re.IGNORECASE)
_OBSERVATION = re.compile(r"(obs|observation|observations)([\W_].*|\d+)?", re.IGNORECASE)
_NEITHER = re.compile(r"rewards?|return|done|terminated|truncated|time|timestamp", re.IGNORECASE)
_SHAPES = 'Give a table, (observations, actions), {"observations": ..., "actions": ...}, or a list of such pairs.'

Piece = tuple[np.ndarray, np.ndarray, bool]


@dataclass(frozen=True)
class Columns:
    """Which columns of a table hold what. Observations and actions are in the environment's order."""

    observations: Sequence[str] | None = None
    actions: Sequence[str] | None = None
    episode: str = "episode"
    step: str = "step"


@dataclass(frozen=True, eq=False)
class Logs:
    """Unbroken stretches of episodes, the sensors' names, and what reading them showed."""

    episodes: list[Episode]
    names: list[str]
    findings: list[Finding]


def read_logs(logs: Any, width: int, actions: Actions, columns: Columns) -> Logs:
    """Check logs against an environment's spaces. An episode is split wherever a step or an action is missing."""
    if isinstance(logs, Logs):
        return logs
    sizes = width, len(actions.low)
    if isinstance(logs, str | os.PathLike) and Path(logs).suffix.lower() == ".npz":
        logs = _load(Path(logs))
    if isinstance(logs, Mapping | tuple | list | np.ndarray):
        pieces, names = _from_arrays(logs, sizes), Schema.numbers(width).names
    else:
        pieces, names = _from_table(read_table(logs, as_text=[columns.episode]), sizes, columns)
    pieces = [part for piece in pieces for part in _unbroken(*piece)]
    if not pieces:
        raise InputError("The logs hold no step that has an action and is followed by another.")
    findings = _out_of_range(np.concatenate([piece[1] for piece in pieces]), actions)
    if broken := sum(not from_reset for *_, from_reset in pieces):
        message = f"{broken:,} stretches of the logs begin after a missing step or action, or in mid-episode."
        findings.append(Finding("broken_episodes", f"{message} Their first steps only settle the filter."))
    episodes = [
        Episode(np.where(np.isfinite(y), y, np.nan), actions.encode(np.clip(np.nan_to_num(a), *actions.ends)), first)
        for y, a, first in pieces
    ]
    return Logs(episodes, names, findings)


def _load(path: Path) -> dict[str, np.ndarray]:
    try:
        with np.load(path, allow_pickle=False) as arrays:
            return dict(arrays)
    except (OSError, ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} cannot be read as plain arrays: {error}") from error


def _from_arrays(logs: Any, sizes: tuple[int, int]) -> list[Piece]:
    if isinstance(logs, list) and all(isinstance(item, tuple | Mapping) for item in logs):
        return [piece for item in logs for piece in _from_arrays(item, sizes)]
    if isinstance(logs, Mapping):
        if not {"observations", "actions"} <= set(logs):
            raise InputError(f"The logs have the keys {listing(logs)}. {_SHAPES}")
        logs = logs["observations"], logs["actions"]
    if isinstance(logs, np.ndarray) or len(logs) != 2:
        raise InputError(f"The logs need both observations and actions. {_SHAPES}")
    try:
        depth = _depth(logs[0])
        single = depth == 1 or depth == 2 and all(np.size(row) == sizes[0] for row in logs[0])
        single = single or depth == 2 and sizes[0] > 1
        readings, actions = (
            [np.asarray(episode, dtype=float) for episode in ([part] if single else part)] for part in logs
        )
    except (TypeError, ValueError, LookupError) as error:
        raise InputError(f"Each episode's observations and actions must be arrays of numbers: {error}") from error
    if len(readings) != len(actions):
        raise InputError(f"The logs have {len(readings)} episodes of observations, but {len(actions)} of actions.")
    pieces = []
    for k, (y, a) in enumerate(zip(readings, actions, strict=True)):
        y, a = _rows(y, sizes[0], "observations", k), _rows(a, sizes[1], "actions", k)
        if len(y) - len(a) not in (0, 1):
            raise InputError(
                f"Episode {k} has {len(y)} observations and {len(a)} actions; it needs as many, or one action fewer."
            )
        pieces.append((y, np.vstack([a, np.full((len(y) - len(a), sizes[1]), np.nan)]), True))
    return pieces


def _depth(nested: Any) -> int:
    if isinstance(nested, list | tuple) or isinstance(nested, np.ndarray) and nested.ndim:
        return 1 + max((_depth(item) for item in nested[:3]), default=0)
    return 0


def _rows(values: np.ndarray, size: int, what: str, episode: int) -> np.ndarray:
    if values.ndim == 1 and (size == 1 or not len(values)):
        return values.reshape(-1, size)
    if values.shape[1:] != (size,):
        raise InputError(
            f"The environment's {what} have size {size}, but those of episode {episode} have shape {values.shape}."
        )
    return values


def _from_table(table: Table, sizes: tuple[int, int], columns: Columns) -> tuple[list[Piece], list[str]]:
    frame = table.frame
    episode, step = (require(name, list(frame), table.name) for name in (columns.episode, columns.step))
    observations, actions = _roles([name for name in frame if name not in (episode, step)], sizes, columns, table.name)
    y, a = (np.column_stack([as_numbers(frame[n], table.name) for n in names]) for names in (observations, actions))
    codes, steps = pd.factorize(frame[episode], sort=True)[0], as_numbers(frame[step], table.name)
    if (bad := (codes < 0) | ~np.isfinite(steps) | (steps != np.floor(steps))).any():
        raise InputError(
            f"Row {bad.argmax() + 1} of {table.name} needs an {episode!r}, and a whole number as {step!r}."
        )
    order = np.lexsort((steps, codes))
    jumps, same = np.diff(steps[order]), np.diff(codes[order]) == 0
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
    alike = len(numbered) == len(names) and len({(part[1], part[3]) for part in parts if part}) == 1
    return sorted(names, key=numbered.__getitem__) if alike else names


def _unbroken(readings: np.ndarray, actions: np.ndarray, from_reset: bool) -> list[Piece]:
    """Split after each missing action, since the state cannot be followed past it. That also removes padding."""
    cuts = np.flatnonzero(~np.isfinite(actions).all(1)) + 1
    parts = enumerate(zip(np.split(readings, cuts), np.split(actions, cuts), strict=True))
    return [(y, a, from_reset and k == 0) for k, (y, a) in parts if len(y) > 1]


def _out_of_range(logged: np.ndarray, actions: Actions) -> list[Finding]:
    logged = logged[np.isfinite(logged).all(1)]
    slack = 0 if actions.discrete else 1e-3 * actions.reach
    outside = ((logged < actions.low - slack) | (logged > actions.high + slack)).any(1)
    if actions.discrete and (bad := outside | (logged[:, 0] % 1 != 0)).any():
        raise InputError(
            f"The actions are whole numbers from {actions.low[0]:g} to {actions.high[0]:g}, "
            f"but the logs have {logged[bad][0, 0]:g}."
        )
    message = (
        f"{outside.mean():.1%} of the logged actions lie outside the action space, and are taken as clipped to it."
    )
    return [Finding("clipped_actions", message)] if outside.any() else []
