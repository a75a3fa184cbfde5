"""Find groups of target cells that are of no source type.

A donor or a platform adds and removes genes too, so distance alone is not enough. A new group has also lost the
markers of the nearest type: two thirds of them or, if it is far from that type as well, one third.
"""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.vq import vq
from scipy.sparse import csr_array
from sklearn.cluster import kmeans_plusplus

from lecam.genomics.cells.capture import fit_capture, neutral_kernel
from lecam.genomics.cells.counts import Pools, components, log_likelihoods
from lecam.genomics.cells.kernel import CountKernel

FEWEST_CELLS, FEWEST_FOR_CAPTURE = 5, 25
MOST_GENES, FOLDS = 4000, 8
LEAST_NOVELTY = 0.2
MARKER_FOLD, STRONG_FOLD = 2.0, 3.0
CLEAR_MARKERS = 2.0
"""In the units of `_beyond_noise`: one gene 22 times as high, or three genes 6 times."""
FAINT = 0.2
"""Expression below this fraction of the average gene's counts as none."""


def find_groups(counts: csr_array, types: int, seed: int) -> np.ndarray:
    """Split cells into many more groups than types, by k-means and then by likelihood; (cells, groups), 0 or 1."""
    cells, points = counts.shape[0], components(counts, max(30, types), seed)
    wanted = max(min(max(round(np.sqrt(cells) / 2), 4 * types), cells // (2 * FEWEST_CELLS)), 1)
    centres = kmeans_plusplus(points, wanted, random_state=seed)[0]
    for _ in range(10):  # groups need only be pure, so a few steps do, and one that empties is dropped
        groups = _indicators(vq(points, centres)[0])
        centres = groups.T @ points / groups.sum(0)[:, None]
    for _ in range(2):
        pools = Pools.of(counts, groups)
        pools = pools[pools.cells >= min(FEWEST_CELLS, pools.cells.max())]
        groups = _indicators((log_likelihoods(counts, pools.profiles, 1.0) + np.log(pools.cells)).argmax(1))
    return groups


@dataclass(frozen=True)
class Comparison:
    """For each group: its nearest type, the share of that type's markers that it keeps, and its distance from it.

    The distance is the excess over that of groups which keep the markers, in units of that from the type to the next.
    `gained` is the log fold change of each of the `genes` over the highest of any type, less noise, (groups, genes).
    `between` is the groups' distances from each other.
    """

    nearest: np.ndarray
    markers_kept: np.ndarray
    distance: np.ndarray
    genes: np.ndarray
    gained: np.ndarray
    between: np.ndarray

    @property
    def is_suspect(self) -> np.ndarray:
        """Which groups lack the markers of their nearest type."""
        lost = 1 - self.markers_kept
        return (lost > 2 / 3) | (lost > 1 / 3) & (lost * self.distance > LEAST_NOVELTY)

    @property
    def is_new(self) -> np.ndarray:
        """Which groups are of no source type. Doublets and debris mix the types' genes, but have none of their own."""
        has_own_genes = _beyond_noise(self.gained, MARKER_FOLD) > CLEAR_MARKERS / 2
        clear, faithful = self.is_suspect & has_own_genes, self.markers_kept > 2 / 3
        to_new, to_known = (self.between[:, groups].min(1, initial=np.inf) for groups in (clear, faithful))
        return clear | has_own_genes & (to_new < to_known / 2)  # one type may fill several groups

    @property
    def has_strange_genes(self) -> np.ndarray:
        """Which other groups have genes that no source type has, as a subtype or a new state would."""
        return ~self.is_new & (_beyond_noise(self.gained) > CLEAR_MARKERS)


def compare(source: Pools, typed: Pools, groups: Pools, nearest: np.ndarray) -> Comparison:
    """Compare groups with their `nearest` types. `typed` pools the target's cells that can be trusted, by type."""
    # By level alone: genes chosen for telling the source's types apart would make a new type look near to them.
    genes = np.argsort(-np.vstack([source.means, groups.means]).max(0))[:MOST_GENES]
    source, typed, groups = (pools.on(genes) for pools in (source, typed, groups))
    profiles, kernels = source.profiles, _kernels_without(source, typed, groups.bulk)
    floors, noise = FAINT / len(genes) + 2 / groups.totals, groups.cells**-0.5
    seen = np.log(groups.means + floors[:, None])

    kept, distance, gained = np.empty(len(seen)), np.empty(len(seen)), np.empty_like(seen)
    for j, k in enumerate(nearest):
        types = _logs(kernels[k].expected(profiles), seen[j], floors[j])
        rivals, scale = _rivals(types, k)
        distance[j] = _beyond_noise(abs(seen[j] - types[k]) - noise[j]) / scale
        lead = (types[k] - rivals).clip(1e-9)
        weights = (lead - min(np.log(MARKER_FOLD) + source.cells[k] ** -0.5, lead.max() / 2)).clip(0)
        kept[j] = np.average(((seen[j] - rivals) / lead).clip(-0.5, 1.5), weights=weights)
        luck = 3 / np.sqrt(np.exp(seen[j]) * groups.totals[j])  # grouping picks cells that share a chance count
        gained[j] = seen[j] - types.max(0) - np.hypot(noise[j], luck)
    kept = (groups.cells * kept + 1) / (groups.cells + 1)  # a small group gets the benefit of the doubt
    for k in np.unique(nearest[faithful := kept > 2 / 3]):  # the distance that the platform and the donors account for
        distance[nearest == k] -= np.median(distance[faithful & (nearest == k)])
    common = np.log(groups.means + np.median(floors))
    between = np.array([_beyond_noise(abs(common - own) - noise[:, None] - noise[j]) for j, own in enumerate(common)])
    return Comparison(nearest, kept, distance, genes, gained, between)


def _kernels_without(source: Pools, typed: Pools, bulk: np.ndarray) -> list[CountKernel]:
    """For each type, a kernel fitted without it. Its own cells would bend the capture to fit, whatever they are."""
    fold, start = np.argsort(np.argsort(typed.cells)) % FOLDS, neutral_kernel(bulk)
    others = [(fold != k) & (typed.cells >= FEWEST_FOR_CAPTURE) for k in range(fold.max() + 1)]
    kernels = [fit_capture(source[rest], typed[rest], start, steps=8) if rest.any() else start for rest in others]
    return [kernels[k] for k in fold]


def _rivals(types: np.ndarray, k: int) -> tuple[np.ndarray, float]:
    """Each gene's highest level in the other types, and the distance to the nearest of them.

    Close relatives are left out, nearest first, until the type has clear markers; weak ones would be lost to noise.
    """
    apart = _beyond_noise(abs(types[k] - types))
    others = [other for other in np.argsort(apart) if other != k]
    highest = np.maximum.accumulate(types[others[::-1]])[::-1]
    clear = _beyond_noise(types[k] - highest) >= CLEAR_MARKERS
    first = int(clear.argmax()) if clear.any() else len(others) - 1
    return highest[first], max(float(apart[others[first]]), CLEAR_MARKERS)


def _logs(profiles: np.ndarray, like: np.ndarray, floor: float) -> np.ndarray:
    """Log profiles, each shifted to agree with `like` in the median gene, whatever a few huge genes do."""
    logs = np.log(profiles + floor)
    return logs + np.median(like - logs, axis=1, keepdims=True)


def _beyond_noise(changes: np.ndarray, fold: float = STRONG_FOLD) -> np.ndarray:
    """Each row's sum of log fold changes, beyond the size that donors and platforms give to many genes."""
    return (changes - np.log(fold)).clip(0).sum(-1)


def _indicators(labels: np.ndarray) -> np.ndarray:
    return (labels[:, None] == np.unique(labels)).astype(float)
