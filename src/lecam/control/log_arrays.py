"""Logs given as arrays, or as an npz file of them."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from lecam.control.episodes import Piece
from lecam.data.findings import listing
from lecam.errors import InputError

MOST_BYTES = 2 * 10**9
_KEYS = ("observations", "actions")
_SHAPES = 'Give a table, (observations, actions), {"observations": ..., "actions": ...}, or a list of such pairs.'


def load_arrays(path: Path) -> dict[str, np.ndarray | None]:
    """An npz file's observations and actions. Its other arrays are named, but not unpacked."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
            if (size := sum(members[key].file_size for key in _KEYS if key in members)) <= MOST_BYTES:
                return {
                    key: np.lib.format.read_array(archive.open(member)) if key in _KEYS else None
                    for key, member in members.items()
                }
    except Exception as error:
        raise InputError(f"{path} cannot be read as plain arrays: {error}") from error
    raise InputError(
        f"The logs in {path} unpack to {size / 1e9:.1f} GB, and at most {MOST_BYTES / 1e9:g} GB are read. "
        "Give fewer episodes; the fit uses only a sample of such long logs."
    )


def from_arrays(logs: Any, sizes: tuple[int, int]) -> list[Piece]:
    """The episodes, checked against the `sizes` of an observation and an action."""
    if isinstance(logs, list) and all(isinstance(item, tuple | Mapping) for item in logs):
        return [piece for item in logs for piece in from_arrays(item, sizes)]
    if isinstance(logs, Mapping):
        if not set(_KEYS) <= set(logs):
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
