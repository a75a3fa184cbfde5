"""The count kernel's distribution, and fits against planted kernels."""

import numpy as np
import pytest
from scipy import stats
from scipy.sparse import csr_array

from lecam.genomics.cells.counts import log_likelihoods, normalised
from lecam.genomics.cells.demo import Tissue
from lecam.genomics.cells.fitting import explain
from lecam.genomics.cells.kernel import CountKernel
from lecam.genomics.cells.selection import MOST_GENES


def explained(source, target):
    y = np.unique(source.obs["cell_type"], return_inverse=True)[1]
    ours, theirs = (csr_array(side.X, dtype=np.float32) for side in (source, target))
    return explain(ours, y, normalised(np.bincount(y)), theirs, seed=0)


def draws(kernel, cell, depth, count=4000):
    cells = csr_array(np.tile(np.float32(cell), (count, 1)))
    return kernel.sample(cells, np.full(count, depth), np.random.default_rng(0)).toarray()


def test_thinning_is_binomial():
    drawn = draws(CountKernel(np.array([1.0, 3.0, 1.0]), np.full(3, 1 / 3)), [40, 20, 0], 20.0)
    assert drawn.mean(0) == pytest.approx([8, 12, 0], abs=0.15)
    assert drawn.var(0) == pytest.approx([40 * 0.2 * 0.8, 20 * 0.6 * 0.4, 0], rel=0.08)


@pytest.mark.parametrize("depth", [2.0, 200.0])  # ambient counts are drawn one by one, or gene by gene
def test_ambient_counts_follow_the_bulk(depth):
    kernel = CountKernel(np.ones(3), np.array([0.1, 0.2, 0.7]), ambient=0.3)
    assert draws(kernel, [900, 0, 0], depth).mean(0) / depth == pytest.approx([0.73, 0.06, 0.21], abs=0.02)


def test_overdispersion_is_the_added_relative_variance():
    drawn = draws(CountKernel(np.ones(200), np.full(200, 0.005), overdispersion=0.4), [1e5] * 200, 2e4, 300)
    assert (drawn.var() - drawn.mean()) / drawn.mean() ** 2 == pytest.approx(0.4, abs=0.02)


def test_equal_depth_and_capture_change_nothing():
    assert (draws(CountKernel(np.ones(3), np.full(3, 1 / 3)), [5, 0, 3], 8.0, 50) == [5, 0, 3]).all()


def test_likelihood_ratios_are_the_negative_binomials():
    cell, profiles = np.array([30, 0, 25]), np.array([[0.5, 0.1, 0.4], [0.2, 0.3, 0.5]])  # 55 is near exp(4)
    exact = stats.nbinom.logpmf(cell, 2, 2 / (2 + np.exp(4) * profiles)).sum(1)
    assert np.diff(log_likelihoods(csr_array(cell[None]), profiles, 0.5)[0]) == pytest.approx(np.diff(exact))


def test_a_planted_kernel_is_found_despite_another_mix():
    tissue, capture = Tissue.random(), np.random.default_rng(1).lognormal(0, 0.7, 300)
    target = tissue.read(800, 1500, shares=[0, 1, 3, 16], capture=capture, overdispersion=0.4, ambient=0.08, seed=1)
    kernel = explained(tissue.read(600, 30_000, shares=[8, 4, 1, 1]), target).kernel
    errors = np.log(kernel.capture / capture)
    assert errors.std() < 0.15  # of a planted 0.7
    assert kernel.overdispersion == pytest.approx(0.4, abs=0.12)
    assert kernel.ambient == pytest.approx(0.08, abs=0.03)


def test_another_mix_alone_is_not_taken_for_capture():
    tissue = Tissue.random()
    source, target = tissue.read(500, 20_000, shares=[9, 9, 1, 1]), tissue.read(500, 1000, shares=[0, 0, 1, 1], seed=1)
    pooled = np.log(normalised(target.X.sum(0).A1) / normalised(source.X.sum(0).A1))
    kernel = explained(source, target).kernel
    assert np.ptp(np.log(kernel.capture)) < 1 < 3 < np.ptp(pooled)
    assert kernel.overdispersion < 0.05


def test_among_many_genes_the_markers_are_kept_and_noise_is_not_ambient():
    tissue = Tissue.random(3, 2 * MOST_GENES)
    found = explained(tissue.read(150, 8000), tissue.read(150, 2000, seed=1))
    assert len(found.genes) == MOST_GENES
    assert np.isin(np.flatnonzero(np.ptp(tissue.levels, axis=0)), found.genes).mean() > 0.95
    assert found.kernel.ambient < 0.05
