"""The compiled models against sums over every path."""

import itertools

import numpy as np
import pytest

from lecam.genomics.array import phasing
from lecam.genomics.array.accuracy import unseen_share
from lecam.genomics.array.copying import CopyingModel
from lecam.genomics.array.neighbours import NOBODY, Neighbours, pack

PANEL = np.array([[0, 1, 1, 0], [0, 1, 0, 1], [1, 1, 0, 0], [0, 1, 0, 0]], np.uint8)
MODEL = CopyingModel(np.arange(5), np.array([0.2, 0.3, 0.9, 0.5]), panel_size=4, mismatch=0.01)
PATHS = np.array(list(itertools.product(range(4), repeat=4)))


def path_chances(haplotype):
    leave = -np.expm1(-MODEL.gaps[1:])
    moves = np.where(np.diff(PATHS) == 0, 1 - leave, 0) + leave / 4
    return moves.prod(axis=1) * np.where(PANEL[np.arange(4), PATHS] == haplotype, 1, MODEL.mismatch).prod(axis=1)


def test_posterior_equals_the_sum_over_paths():
    query = np.array([0, 1, 0, 0], np.uint8)
    neighbours = Neighbours(pack(PANEL), pack(query[:, None]))
    mosaic = neighbours.mosaic(slice(1), states=4, depth=1)
    weights, ended = MODEL.posterior(neighbours.queries, np.array([255], np.uint8), mosaic)
    chances = path_chances(query) / path_chances(query).sum()
    assert weights == pytest.approx(np.array([np.bincount(column, chances) for column in PATHS.T]), abs=1e-5)
    leave = -np.expm1(-MODEL.gaps[1:])
    assert ended[1:] == pytest.approx(chances @ np.where(np.diff(PATHS) == 0, leave / (4 - 3 * leave), 1), abs=1e-5)


def test_phases_are_drawn_with_their_posterior_chances():
    calls, people = np.ones(4, np.uint8), 3000
    chain = phasing.Phaser(
        pack(PANEL), MODEL, np.tile(calls, (people, 1)), np.full(people, NOBODY), np.random.default_rng(0)
    )
    drawn = chain.advance()[0].reshape(-1, 2)
    assert (drawn.sum(axis=1) == 15).all()
    phases = np.unpackbits(np.arange(16, dtype=np.uint8)[:, None], axis=1, count=4, bitorder="little")
    exact = np.array([path_chances(phase).sum() * path_chances(1 - phase).sum() for phase in phases])
    # A share's standard error is under 0.008.
    assert np.bincount(drawn[:, 0], minlength=16) / people == pytest.approx(exact / exact.sum(), abs=0.03)


def test_few_states_hold_the_long_matches_of_a_large_panel_and_never_the_person_left_out():
    panel = pack(np.random.default_rng(0).integers(2, size=(400, 3000), dtype=np.uint8))
    query = np.r_[panel[:25, 77], panel[25:, 2000]][:, None]
    held = Neighbours(panel, query).mosaic(slice(1), states=16, depth=1).haplotypes
    assert (held[:25] == 77).any(axis=1).all() and (held[25:] == 2000).any(axis=1).all()
    assert all(len(set(row)) == 16 for row in held)
    assert not np.isin(
        Neighbours(panel, query).mosaic(slice(1), states=16, depth=1, without=38).haplotypes, [76, 77]
    ).any()


def test_a_hotspot_is_learned_without_a_map():
    rng = np.random.default_rng(0)
    founders = rng.integers(2, size=(60, 30), dtype=np.uint8)
    panel = np.r_[founders[:30, rng.integers(30, size=150)], founders[30:, rng.integers(30, size=150)]]
    gaps = CopyingModel.initial(np.arange(60) * 0.005, 150).learn(pack(panel), rng, trust=0.5).gaps
    assert gaps[29:32].sum() > 0.7 * gaps.sum()


def test_unseen_share_of_variants_matches_a_second_sample():
    rng = np.random.default_rng(0)
    chance = 10 ** rng.uniform(-4, 0, 200_000)
    reference, cohort = rng.binomial(100, chance), rng.binomial(60, chance)
    carriers = np.bincount(reference, minlength=101)
    assert unseen_share(carriers, carriers, 0.6) == pytest.approx(np.mean(reference[cohort > 0] == 0), abs=0.005)
