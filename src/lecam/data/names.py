"""Match names and cells that people spell in slightly different ways."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from lecam.data.findings import listing
from lecam.errors import InputError

_LOOSE = re.compile(r"(?<![\d\s_])[\s_]+|[\s_]+(?![\d\s_])|(?<=[^\W\d])\.$")


def text(value: object) -> str:
    """Spell a cell so that 1, 1.0 and "1" agree."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value).strip()


def loose(name: str) -> str:
    """A name without its letter case, its spacing apart from that between digits, or a full stop after a word."""
    return _LOOSE.sub("", unicodedata.normalize("NFKC", name)).casefold()


def locate(wanted: Iterable[str], known: Sequence[str]) -> list[int]:
    """Each wanted name's position among the known: an exact match, else the only loose one, else -1."""
    exact = {name: position for position, name in enumerate(known)}
    wanted = list(wanted)
    close: dict[str, int] = {}
    for position, name in enumerate(() if exact.keys() >= set(wanted) else known):
        close[loose(name)] = -1 if loose(name) in close else position
    return [exact[name] if name in exact else close.get(loose(name), -1) for name in wanted]


def find(name: str, known: Sequence[str]) -> str | None:
    """The known spelling of a name, if there is one."""
    if name in known:
        return name
    (position,) = locate([name], known)
    return known[position] if position >= 0 else None


def require(name: str, known: Sequence[str], where: str) -> str:
    """The known spelling of a column's name, or an error that suggests the nearest."""
    if (found := find(str(name), known)) is not None:
        return found
    near = difflib.get_close_matches(str(name), known, n=1)
    hint = f"Did you mean {near[0]!r}?" if near else f"Its columns are {listing(known, 12)}."
    raise InputError(f"There is no column {name!r} in {where}. {hint}")


def codes(cells: pd.Series, levels: Sequence[str]) -> np.ndarray:
    """Each cell's position among the levels, as a float; NaN where it is missing or unknown."""
    index, values = pd.factorize(cells)
    spelt = [text(value) for value in values]
    positions = np.array([*locate(spelt, levels), -1], dtype=float)
    if (unmatched := np.flatnonzero(positions[:-1] < 0)).size:  # 01 is read as 1 in a file whose codes are all digits
        positions[unmatched] = _same_numbers([spelt[k] for k in unmatched], levels)
    return np.where(positions < 0, np.nan, positions)[index]


def _same_numbers(wanted: list[str], known: Sequence[str]) -> np.ndarray:
    """Each wanted name's position among the known, if just one of those is the same number; else -1."""
    ours, theirs = (pd.to_numeric(pd.Series(names, dtype=object), errors="coerce") for names in (wanted, known))
    alone = theirs.dropna().drop_duplicates(keep=False)
    return np.append(alone.index, -1)[pd.Index(alone).get_indexer(ours)]


def distinct(cells: pd.Series) -> list[object]:
    """The sorted distinct values. Of spellings that differ only by case or spaces, the commonest stands.

    Words of one or two letters stay apart, since "a" and "A", or "Aa" and "AA", usually do differ.
    """
    kept: dict[str, object] = {}
    for value, count in cells.value_counts().items():
        if count:
            kept.setdefault(loose(text(value)) if len(text(value)) > 2 else text(value), value)
    values = list(kept.values())
    return sorted(values, key=text if any(isinstance(value, str) for value in values) else None)  # type: ignore[type-var,arg-type]
