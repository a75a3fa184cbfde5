"""The search against weighing every pair of haplotypes."""

from itertools import combinations_with_replacement, product

import numpy as np
import pandas as pd
import pytest

from lecam.genomics.hla.alphabet import People, spell
from lecam.genomics.hla.em import exact_prior
from lecam.genomics.hla.leave_out import LeaveOut
from lecam.genomics.hla.pairs import Panel
from lecam.genomics.hla.prior import Contexts, Prior, Weights
from lecam.genomics.hla.problem import read_problem
from lecam.genomics.hla.search import search

STRINGS = [
    "A*01+A*02^B*08+B*44^DRB1*03+DRB1*04",
    "A*02+A*02^B*44+B*44^DRB1*04+DRB1*04",
    "A*02:01+A*02^DRB1*03:01+DRB1*07",
    "B*44:02",
    "A*01:01+A*02:01/A*02:05|A*02:01+A*03:02^B*08+B*44",
    "A*01~B*44+A*02~B*08^DRB1*03+DRB1*07",
    "A*01~DRB1*03+A*02~DRB1*04|A*02:01~DRB1*03+A*02~DRB1*04^B*08+B*44",
    "A*03:02+A*03:02^B*08:01+B*08:01",
]


def fits(text, first, second):
    """An independent reading of a GL string."""

    def has(haplotype, copy):
        return all(any(name in haplotype for name in part.split("/")) for part in copy.split("~"))

    def allows(genotype):
        x, _, y = genotype.partition("+")
        return (has(first, x) and has(second, y)) or (has(first, y) and has(second, x))

    return all(any(map(allows, block.split("|"))) for block in text.split("^"))


@pytest.mark.parametrize("exact", [False, True])
def test_posteriors_equal_brute_force(table, frequencies, exact):
    problem = read_problem(pd.DataFrame({"gl": STRINGS}), table, reference_size=20)
    contexts = Contexts(problem.alphabets, 1)
    panel = problem.reference
    prior = exact_prior(panel, contexts) if exact else Prior(panel, contexts, Weights.initial(contexts))
    everything = np.array(list(product(*(range(alphabet.known) for alphabet in problem.alphabets))))
    chances = np.exp(prior.log_frequency(everything, np.zeros(len(everything), dtype=int)))
    chance = dict(zip(spell(problem.alphabets, everything), chances, strict=True))
    assert chances.sum() == pytest.approx(1)
    if exact:
        assert [chance[name] for name in frequencies.index] == pytest.approx(frequencies.tolist())

    found = search(prior, People.of(problem.typings, problem.alphabets), most=12, floor=1e-12)
    for person, text in enumerate(STRINGS):
        weights = {
            frozenset([x, y]): chance[x] * chance[y] * (1 + (x != y))
            for x, y in combinations_with_replacement([name for name in chance if chance[name] > 1e-99], 2)
            if fits(text, x, y)
        }
        total, own = sum(weights.values()), found.pairs[found.pairs.person == person]
        assert np.exp(found.log_likelihood[person]) == pytest.approx(total)
        assert own.probability * total == pytest.approx(sorted(weights.values(), reverse=True)[:12])
        names = spell(problem.alphabets, own.single).reshape(-1, 2)
        assert own.probability * total == pytest.approx([weights[frozenset(pair)] for pair in names])


def test_leaving_out_equals_a_prior_without_that_owner(table):
    problem = read_problem(pd.DataFrame({"gl": STRINGS}), table)
    rng, contexts, owners = np.random.default_rng(0), Contexts(problem.alphabets, 2), np.arange(30).repeat(3)
    haplotypes, counts = rng.integers(3, size=(90, 3)), rng.random(90)
    weights = Weights(rng.normal(size=(len(contexts.kinds), 3)), rng.random(3))
    index = LeaveOut(Panel(haplotypes, owners % 2, counts, owners, counts), contexts)
    without = Prior(Panel(haplotypes, owners % 2, counts * (owners != 7), owners, counts), contexts, weights)
    assert index.log_frequency(index.others(counts, counts), weights)[owners == 7] == pytest.approx(
        without.log_frequency(haplotypes[owners == 7], np.ones(3, dtype=int))
    )


def test_the_limit_on_steps_drops_only_rare_paths(table, monkeypatch):
    problem = read_problem(pd.DataFrame({"gl": ["DRB1*03+DRB1*07"]}), table)
    people = People.of(problem.typings, problem.alphabets)
    prior = exact_prior(problem.reference, Contexts(problem.alphabets, 1))
    whole = search(prior, people)
    monkeypatch.setattr("lecam.genomics.hla.lattice.MOST_STEPS", 12)
    cut = search(prior, people)
    assert cut.pairs.haplotypes[0].tolist() == whole.pairs.haplotypes[0].tolist()
    assert cut.log_likelihood <= whole.log_likelihood


def test_batches_do_not_change_answers(table, monkeypatch):
    problem = read_problem(pd.DataFrame({"gl": STRINGS * 2}), table)
    contexts, people = Contexts(problem.alphabets, 1), People.of(problem.typings, problem.alphabets)
    prior = Prior(problem.reference, contexts, Weights.initial(contexts))
    together = search(prior, people).pairs
    monkeypatch.setattr("lecam.genomics.hla.search.BATCH_WORK", 1)
    apart = search(prior, people).pairs
    assert apart.person.tolist() == together.person.tolist()
    assert apart.probability == pytest.approx(together.probability)
