"""From labelled source counts and unlabelled target counts to a kernel and trained models."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from lecam.data.sampling import Sample, folds, subsample
from lecam.genomics.cells import capture, novelty
from lecam.genomics.cells.counts import Pools, depths, log_likelihoods, normalised
from lecam.genomics.cells.kernel import CountKernel, matched_depths
from lecam.genomics.cells.model import Annotator
from lecam.genomics.cells.selection import informative_genes
from lecam.genomics.cells.training import FOLDS, Labelled, Trained, train
from lecam.shift.label_shift import em_shares

FEWEST_DRAWS, ALL_DRAWS = 400, 40_000
"""The cells of a rare type are drawn over and over: to about 400, or to its part of 40,000 if that is fewer."""
FEWEST_KNOWN = 10


@dataclass(frozen=True)
class Explanation:
    """The kernel on all the shared genes, and the sampled cells on the `genes` that are used.

    `known` are the target cells outside the new groups, and `mixtures` the rival fits to them, the best first.
    """

    kernel: CountKernel
    genes: np.ndarray
    source: Labelled
    source_shares: np.ndarray
    target: csr_array
    known: csr_array
    groups: Pools
    comparison: novelty.Comparison
    mixtures: list[capture.Mixture]

    @property
    def membership(self) -> np.ndarray:
        """Each known cell's weight in each type."""
        return self.mixtures[0].membership

    def draw(self, fewest: int, rng: np.random.Generator) -> Labelled:
        """Simulate every source cell equally often, to at least `fewest` of a type, at that type's target depths."""
        y, own, wanted = self.source.y, depths(self.source.counts), depths(self.known)
        cells = np.repeat(np.arange(len(y)), np.ceil(fewest / np.bincount(y)).astype(int)[y])
        drawn, depth, typed = self.source[cells], np.empty(len(cells)), self.membership.argmax(1)
        for k in np.unique(y):
            like = wanted[typed == k] if (typed == k).sum() >= FEWEST_KNOWN else wanted
            depth[drawn.y == k] = matched_depths(own[cells][drawn.y == k], like, rng)
        return replace(drawn, counts=self.kernel.on(self.genes).sample(drawn.counts, depth, rng))


def explain(source: csr_array, y: np.ndarray, shares: np.ndarray, target: csr_array, seed: int) -> Explanation:
    """Set aside the target's new groups, and fit the kernel to the rest. `shares` are the whole source's."""
    rng, membership = np.random.default_rng([seed, 0]), np.eye(len(shares))[y]
    in_full = Pools.of(source, membership)
    genes = informative_genes(in_full, target)
    target = target[depths(target[:, genes]) > 0]
    labelled = Labelled(source[:, genes], y, folds(Sample(y), FOLDS, rng, y), np.arange(len(y)))
    types, counts = Pools.of(labelled.counts, membership), target[:, genes]

    grouping = novelty.find_groups(counts, len(shares), seed)
    groups, known = Pools.of(counts, grouping), np.ones(counts.shape[0], dtype=bool)
    mixtures, groups_in_full = capture.rival_mixtures(types, counts, groups.bulk), Pools.of(target, grouping)
    for rule in ("is_suspect", "is_new"):  # odd groups bend the first fit, so they are judged again without them
        fits = log_likelihoods(counts, mixtures[0].kernel.expected(types.profiles), 1.0)
        nearest = (grouping.T @ softmax(fits, axis=1)).argmax(1)
        trusted = (grouping @ np.eye(len(shares))[nearest])[known] * mixtures[0].membership
        comparison = novelty.compare(in_full, Pools.of(target[known], trusted), groups_in_full, nearest)
        rest = grouping @ getattr(comparison, rule) == 0
        if rest.sum() >= FEWEST_KNOWN and not np.array_equal(known, rest):
            known, mixtures = rest, capture.rival_mixtures(types, counts[rest], groups.bulk)

    start = capture.neutral_kernel(groups_in_full.bulk)
    kernel = capture.fit_capture(in_full, Pools.of(target[known], mixtures[0].membership), start)
    found = Explanation(kernel, genes, labelled, shares, counts, counts[known], groups, comparison, mixtures)
    drawn = replace(found, source=labelled[subsample(len(y), 3000, rng, y)]).draw(1, rng)
    excess = capture.fit_overdispersion(drawn.counts, drawn.membership, found.known, found.membership)
    return replace(found, kernel=replace(kernel, overdispersion=max(excess, 0.0)))


@dataclass(frozen=True)
class Fit:
    """An explanation, the cells drawn through it, both platforms' models, and the known target cells' shares."""

    explanation: Explanation
    drawn: Labelled
    for_source: Trained
    for_target: Trained
    shares: np.ndarray

    @property
    def annotators(self) -> tuple[Annotator, Annotator]:
        """The source's and the target's."""
        source, found = self.explanation.source, self.explanation
        types = Pools.of(source.counts, source.membership)
        return (
            self.for_source.annotator(types, np.zeros(len(self.shares), dtype=bool)),
            self.for_target.annotator(found.groups, found.comparison.is_new),
        )


def fit_models(found: Explanation, seed: int) -> Fit:
    """Train on the source as it is, and on the source seen through the kernel."""
    source, kernel, known = found.source, found.kernel.on(found.genes), found.known
    types = Pools.of(source.counts, source.membership)
    dispersion = capture.fit_dispersion(source.counts, source.membership, types.profiles)
    for_source = train(source, source, capture.neutral_kernel(types.bulk), dispersion, found.source_shares)

    dispersion = capture.fit_dispersion(known, found.membership, kernel.expected(types.profiles))
    drawn = found.draw(min(FEWEST_DRAWS, ALL_DRAWS // len(found.source_shares)), np.random.default_rng([seed, 1]))
    trained = train(source, drawn, kernel, dispersion, _never_zero(found.membership.mean(0)))
    probabilities = trained.blend.probabilities(trained.voices.scores(known), np.diff(known.indptr))
    shares = em_shares(probabilities, trained.blend.shares)
    for_target = replace(trained, blend=replace(trained.blend, shares=_never_zero(shares)))
    return Fit(found, drawn, for_source, for_target, shares)


def _never_zero(shares: np.ndarray) -> np.ndarray:
    """A type that this batch lacks may turn up in the next."""
    return normalised(shares + 0.01 / len(shares))
