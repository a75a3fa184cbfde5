"""Logs of readings and actions, from a table or from arrays."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lecam.control.actions import Actions
from lecam.control.episodes import Episode, Piece
from lecam.control.log_arrays import from_arrays, load_arrays
from lecam.control.log_tables import Columns, from_table
from lecam.data.findings import Finding
from lecam.data.schema import Schema
from lecam.errors import InputError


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
        logs = load_arrays(Path(logs))
    if isinstance(logs, Mapping | tuple | list | np.ndarray):
        pieces, names = from_arrays(logs, sizes), Schema.numbers(width).names
    else:
        pieces, names = from_table(logs, sizes, columns)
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
