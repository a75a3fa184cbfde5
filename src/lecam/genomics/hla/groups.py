"""Operations on rows that come in groups, such as each person's candidates."""

import numpy as np
import pandas as pd


def starts_of(sizes: np.ndarray | list[int]) -> np.ndarray:
    """Where each group of these sizes starts, and where the last ends."""
    return np.concatenate([[0], np.cumsum(sizes, dtype=int)])


def spread(starts: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """List the members of each group asked for: which request each answers, and its position."""
    first = starts[groups]
    sizes = starts[groups + 1] - first
    request = np.repeat(np.arange(len(groups)), sizes)
    return request, np.arange(len(request)) + (first - np.cumsum(sizes) + sizes)[request]


def number(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the distinct keys in order of appearance, and give one position of each."""
    codes, distinct = pd.factorize(keys)
    example = np.empty(len(distinct), dtype=int)
    example[codes] = np.arange(len(codes))
    return codes, example


def mixed(key: np.ndarray, part: np.ndarray | int) -> np.ndarray:
    """Fold one more whole number into 64-bit fingerprints."""
    key = (key ^ np.asarray(part).astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(1)
    return key ^ (key >> np.uint64(29))


def fingerprints(*columns: np.ndarray) -> np.ndarray:
    """One 64-bit key for each row of these columns of whole numbers."""
    key = mixed(np.ones(len(columns[0]), dtype=np.uint64), 0)
    for column in columns:
        key = mixed(key, column)
    return key


def largest(group: np.ndarray, values: np.ndarray, groups: int) -> np.ndarray:
    """Each group's largest value; minus infinity for an empty one."""
    found = np.full(groups, -np.inf)
    np.maximum.at(found, group, values)
    return found


def best(group: np.ndarray, weights: np.ndarray, most: int | np.ndarray) -> np.ndarray:
    """The positions of each group's `most` heaviest rows, by group and then by falling weight."""
    order = np.lexsort((-weights, group))
    ordered = group[order]
    limit = most[ordered] if isinstance(most, np.ndarray) else most
    return order[np.arange(len(order)) - starts_of(np.bincount(ordered))[ordered] < limit]


def shares(group: np.ndarray, log_weights: np.ndarray, groups: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's share of its group's weight, and the logarithm of each group's total."""
    top = largest(group, log_weights, groups)
    weights = np.exp(log_weights - top[group])
    totals = np.bincount(group, weights, groups)
    return weights / totals[group], top + np.log(totals.clip(1e-300))
