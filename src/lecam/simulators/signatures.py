"""Degradations that show in one column's values alone: dead, missing, rounded, clipped, or merely rescaled."""

import numpy as np
from scipy import stats

LEVEL = 0.005
"""The chance of reporting each kind of fault on a table that has none."""


def dead_value(source: np.ndarray, target: np.ndarray, columns: int) -> float | None:
    """The value at which a target column is stuck (NaN if it is empty), or None if it is alive."""
    values = _present(target)
    if not len(values):
        return np.nan
    if values.min() < values.max():
        return None
    by_chance = np.mean(_present(source) == values[0]) ** len(values) if len(_present(source)) else 0.0
    if len(values) < 10:  # any one reading is unlikely, and a few rows may well be one specimen's
        return None
    return float(values[0]) if by_chance < LEVEL / columns / 100 else None


def extra_missing(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """For each column, the rate at which the target loses cells that the source has; 0 if within chance."""
    n, m = len(source), len(target)
    lost_source, lost_target = np.isnan(source).sum(0), np.isnan(target).sum(0)
    chance = stats.hypergeom.sf(lost_target - 1, n + m, lost_source + lost_target, m)
    rate = (lost_target / m - lost_source / n) / (1 - lost_source / n).clip(1e-9)
    return np.where(chance < LEVEL / source.shape[1], rate, 0.0)


def have_same_moments(source: np.ndarray, target: np.ndarray) -> bool:
    """Whether the columns' means and spreads differ by no more than shuffled rows' do, in all and at the most."""
    rng, most = np.random.default_rng(0), max(500, 2_000_000 // source.shape[1])
    sides = [side[:: len(side) // most + 1] for side in (source, target)]
    pooled, is_target = np.vstack(sides), np.repeat([0, 1], [len(side) for side in sides])
    splits = np.stack([is_target, *(rng.permutation(is_target) for _ in range(199))]) - is_target.mean()
    squares = []
    for _ in ("means", "spreads"):
        pooled = np.nan_to_num(pooled - np.nanmean(pooled, axis=0))
        squares.append((splits @ pooled / pooled.std(0).clip(1e-300)) ** 2)
        pooled = np.abs(pooled)
    sizes = np.column_stack([summarise(part, axis=1) for part in squares for summarise in (np.sum, np.max)])
    return bool(((sizes >= sizes[0]).mean(0) > 0.01).all())


def lattice(values: np.ndarray) -> tuple[float, float]:
    """The step and origin of the even grid that the values lie on; the step is 0 if there is none to speak of."""
    values = _present(values)
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) < 2 or len(values) / 2 < len(levels) < 8:  # a few values fit some grid by chance
        return 0.0, 0.0
    origin = levels[counts.argmax()]
    if len(levels) > 4:
        levels = levels[1:-1]  # a clipping limit need not lie on the grid
        origin = levels[counts[1:-1].argmax()]
    step = np.diff(levels).min()
    if step < 0.01 * values.std():
        return 0.0, 0.0
    step = np.ptp(levels) / np.round(np.ptp(levels) / step)
    position = (levels - origin) / step
    if np.abs(position - position.round()).max() > 0.02:
        return 0.0, 0.0
    return float(step), float(origin - step * np.round(origin / step))


def ceiling(source: np.ndarray, target: np.ndarray) -> float:
    """The target's maximum, if its readings pile up there and the source's do not; else infinity."""
    source, target = _present(source), _present(target)
    counts = np.unique(target, return_counts=True)[1]
    pile, n, m = counts[-1], len(source), len(target)
    usual = max((source == source.max()).sum(), (source == target.max()).sum())
    below = target[target < target.max()]
    if len(below) and target.max() - below.max() > 2 * below.std():  # a code such as 999, not a limit
        return np.inf
    rest, source_rest = (values[(values > values.min()) & (values < values.max())] for values in (target, source))
    smeared = repeated_share(rest) < repeated_share(source_rest) / 20
    cut_short = (
        target.min() == source.min() and target.max() < source.max() and np.isin(rest, source).mean() > 0.9
        if len(rest)
        else False
    )
    if smeared or cut_short:  # the source's own pile cannot be this one
        usual = (source == target.max()).sum()
    if len(counts) < 4 or pile / m < max(0.005, 3 * usual / n) or pile < 2 * counts[-3:-1].max() + 3 * np.sqrt(pile):
        return np.inf
    return target.max() if stats.hypergeom.sf(pile - 1, n + m, pile + usual, m) < LEVEL / 100 else np.inf


def repeated_share(values: np.ndarray) -> float:
    """The chance that two readings are equal."""
    counts = np.unique(_present(values), return_counts=True)[1]
    return float((counts * (counts - 1)).sum() / max(counts.sum() * (counts.sum() - 1), 1))


def has_new_levels(source: np.ndarray, target: np.ndarray) -> bool:
    """Whether most of the values that the target repeats are unknown to the source, as after a rescaling.

    In a column that is mostly zero, that shows a gain which the likelihood is too coarse to see.
    """
    readings, counts = np.unique(_present(target), return_counts=True)
    known = np.isin(readings[counts > 2], source)
    return len(known) >= 5 and bool(known.mean() < 0.5)


def too_sharp_for(source: np.ndarray, target: np.ndarray, noise: float, step: float) -> bool:
    """Whether the target repeats its values as often as the source does, which this noise would have prevented."""
    noisy = source + noise * np.random.default_rng(0).standard_normal(len(source))
    blurred = repeated_share(step * np.round(noisy / step) if step else noisy)
    return repeated_share(target) > max(0.8 * repeated_share(source), 1.25 * blurred)


def exact_response(source: np.ndarray, target: np.ndarray, gain: float, offset: float) -> tuple[float, float] | None:
    """The gain and offset, near those given, that carry the source's repeated values exactly onto the target's.

    A model may rely on exact values, such as a zero that means "none", so an estimate is not good enough.
    """
    levels, counts = np.unique(_present(source), return_counts=True)
    readings, weights = np.unique(_present(target), return_counts=True)
    repeated = counts[counts > 1].sum() / counts.sum()
    if repeated < 0.5 or len(readings) < 2 or len(levels) < 2 or gain == 0:
        return None
    first = readings[weights.argmax()]
    second = readings[(weights * np.abs(readings - first)).argmax()]
    common = levels[np.argsort(-counts, kind="stable")[:100]]
    near = [common[np.argsort(np.abs(gain * common + offset - anchor))[:7]] for anchor in (first, second)]
    if counts.max() > counts.sum() / 2:  # in a column of mostly one value, the gain given is only a guess
        near = [common[:1], common]
    slopes = [((second - first) / (b - a), a) for a in near[0] for b in near[1] if a != b]
    candidates = np.array([(1.0, 0.0)] + [(slope, first - slope * a) for slope, a in slopes])

    spread = _present(source).std()
    if len(readings) > 1000:
        readings, weights = np.unique(_present(target)[:: len(target) // 1000], return_counts=True)
    causes = (readings - candidates[:, 1:]) / candidates[:, :1]
    nearest = np.searchsorted((levels[1:] + levels[:-1]) / 2, causes)
    hit = np.abs(levels[nearest] - causes) < min(1e-3 * spread, 0.05 * np.diff(levels).min())
    moved = np.abs(causes - (readings - offset) / gain) @ weights / weights.sum() / spread
    score = np.log(0.5 + hit * counts[nearest]) @ weights / weights.sum() - moved
    score[(hit @ weights / weights.sum() < 0.9 * repeated) | (moved > 0.25)] = -np.inf
    score[0] += 0.02  # between equals, nothing changed
    return tuple(candidates[score.argmax()]) if np.isfinite(score.max()) else None


def _present(values: np.ndarray) -> np.ndarray:
    return values[~np.isnan(values)]
