"""Choose the genes that the models use, where there are too many."""

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from lecam.genomics.cells.counts import Pools, depths, log_normalised, with_values

MOST_GENES = 2000
VARIABLE_GENES = 500


def informative_genes(source: Pools, target: csr_array) -> np.ndarray:
    """The target's most variable genes, which show a new type, and then each source type's best in turn.

    A type's best genes are those that set it apart, at the target's depth, from the typical or the nearest type.
    """
    if target.shape[1] <= MOST_GENES:
        return np.arange(target.shape[1])
    depth = np.median(depths(target))
    logs = np.log1p(depth * source.profiles)
    nearest = cdist(logs, logs).argsort(axis=1)[:, 1]
    gaps = np.abs(np.vstack([logs - np.median(logs, axis=0), logs - logs[nearest]]))
    ranks = (-gaps).argsort(axis=1).argsort(axis=1).min(0)

    features = log_normalised(target, depth)
    means, squares = features.mean(axis=0), with_values(target, features.data**2).mean(axis=0)
    spread = (squares - means**2) / (means + 10 / target.shape[0])  # a gene seen in a few cells only cannot lead
    ranks[np.argsort(-spread)[:VARIABLE_GENES]] = -1
    return np.sort(np.argsort(ranks, kind="stable")[:MOST_GENES])
