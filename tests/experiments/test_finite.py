import numpy as np
import pandas as pd
import pytest
from scipy import stats

from lecam import InputError
from lecam import experiments as ex
from lecam.experiments import DecisionProblem, FiniteExperiment, saddle


def symmetric(error):
    return FiniteExperiment([[1 - error, error], [error, 1 - error]])


def erasure(rate):
    return FiniteExperiment([[1 - rate, rate, 0], [0, rate, 1 - rate]])


def binomial(draws, chances=(0.2, 0.5, 0.8)):
    return ex.discretise_family(lambda p: stats.binom(draws, p), chances)


def random_experiments(seed, count, states=None, most=7):
    """Often with zero probabilities, and sometimes with a single outcome."""
    rng = np.random.default_rng(seed)
    states = states or rng.integers(2, 5)
    for _ in range(count):
        rows = rng.dirichlet(np.full(rng.integers(1, most), rng.choice([0.2, 1, 5])), states)
        rows[rows < 0.1 / most] = 0
        yield FiniteExperiment(rows / rows.sum(1, keepdims=True))


def assert_certified(found, first, second, prior=None):
    errors = abs(first.pushforward(found.kernel).probabilities - second.probabilities).sum(1) / 2
    assert (errors.max() if prior is None else errors @ prior) == pytest.approx(found.upper, abs=1e-12)
    gap = found.witness.bayes(first).risk - found.witness.bayes(second).risk
    assert found.lower - 1e-12 <= gap <= found.upper + 1e-12
    assert 0 <= found.witness.loss.min() <= found.witness.loss.max() <= 1


THREE = FiniteExperiment([[0.7, 0.2, 0.1], [0.1, 0.8, 0.1], [0.3, 0.3, 0.4]])
# First, second, then (deficiency, Bayes deficiency) forward and in reverse.
KNOWN = [
    (symmetric(0.1), erasure(0.3), (0.07, 0.07), (0.05, 0.05)),
    (symmetric(0.1), erasure(0.2), (0.08, 0.08), (0, 0)),
    (symmetric(0.1), symmetric(0.25), (0, 0), (0.15, 0.15)),
    (binomial(2, (0.3, 0.7)), binomial(3, (0.3, 0.7)), (0.084, 0.084), (0, 0)),
    (binomial(3), binomial(4), (0.0761904761905, 0.07572), (0, 0)),
    (binomial(2), binomial(1).repeat(2), (0, 0), (0, 0)),
    (binomial(1), binomial(1) * binomial(1), (0.133333333333, 0.124), (0, 0)),
    (
        THREE,
        FiniteExperiment([[0.6, 0.4], [0.5, 0.5], [0.05, 0.95]]),
        (0.193333333333, 0.107407407407),
        (0.290909090909, 0.216746411483),
    ),
    (FiniteExperiment(np.ones((3, 1))), THREE, (0.3, 0.3), (0, 0)),
]


@pytest.mark.parametrize(("method", "width"), [("exact", 1e-7), ("iterative", 1e-3)])
@pytest.mark.parametrize(("first", "second", "forward", "reverse"), KNOWN)
def test_known_deficiencies(first, second, forward, reverse, method, width):
    for e, f, values in ((first, second, forward), (second, first, reverse)):
        results = ex.deficiency(e, f, method=method), ex.bayes_deficiency(e, f, method=method)
        uniform = np.full(len(e.parameters), 1 / len(e.parameters))
        for found, value, prior in zip(results, values, (None, uniform), strict=True):
            assert found.lower - 1e-9 <= value <= found.upper + 1e-9
            assert found.converged and found.upper - found.lower <= width
            assert_certified(found, e, f, prior)


@pytest.mark.parametrize(("first", "second", "forward", "reverse"), KNOWN)
def test_distortion_and_blackwell_order(first, second, forward, reverse):
    assert ex.distortion(first, second).value == pytest.approx(max(forward[0], reverse[0]), abs=1e-7)
    orders = [["equivalent", "better"], ["worse", "incomparable"]]
    assert ex.blackwell_order(first, second) == orders[forward[0] > 0][reverse[0] > 0]


@pytest.mark.parametrize("seed", range(15))
def test_the_iterative_bracket_holds_the_exact_value(seed):
    first, second = random_experiments(seed, 2, states=2 + seed % 7, most=40)
    exact, found = (ex.deficiency(first, second, method=method) for method in ("exact", "iterative"))
    assert found.converged and found.lower - 1e-8 <= exact.value <= found.upper + 1e-8
    assert_certified(found, first, second)


def test_a_solver_out_of_work_says_so_and_still_certifies(monkeypatch):
    monkeypatch.setattr(saddle, "MOST_STEPS", 40)
    first, second = random_experiments(3, 2, states=6, most=60)
    found = ex.deficiency(first, second, 1e-9, method="iterative")
    assert not found.converged and found.lower <= ex.deficiency(first, second, method="exact").value <= found.upper
    assert_certified(found, first, second)


def test_a_large_garbling_is_recognised():
    rng = np.random.default_rng(0)
    fine = FiniteExperiment(rng.dirichlet(np.ones(120), 8))
    found = ex.deficiency(fine, fine.pushforward(rng.dirichlet(np.full(90, 0.1), 120)))
    assert found.method == "iterative" and found.lower == 0 and found.upper <= 1e-3


@pytest.mark.parametrize("seed", range(20))
def test_triangle_data_processing_and_bayes_inequalities(seed):
    e, f, g = random_experiments(seed, 3)
    rng, slack = np.random.default_rng(seed), 1e-7
    found = ex.deficiency(e, f)
    assert ex.deficiency(e, g).value <= found.value + ex.deficiency(f, g).value + slack
    worse_e, worse_f = (x.pushforward(rng.dirichlet(np.ones(3), len(x.outcomes))) for x in (e, f))
    assert ex.deficiency(e, worse_f).value - slack <= found.value <= ex.deficiency(worse_e, f).value + slack
    assert ex.deficiency(e.restrict([1, 0]), f.restrict([0, 1])).value <= found.value + slack
    assert ex.dominates(e, worse_e) and ex.dominates(e * f, f)
    prior = rng.dirichlet(np.ones(len(e.parameters)))
    bayes = ex.bayes_deficiency(e, f, prior).value
    assert bayes - slack <= found.value <= (bayes + slack) / prior.min()
    assert ex.bayes_deficiency(e, f, found.witness.prior).value == pytest.approx(found.value, abs=slack)


@pytest.mark.parametrize("seed", range(20))
def test_the_transfer_bound_on_random_decision_problems(seed):
    e, f = random_experiments(seed, 2)
    rng, states = np.random.default_rng(seed), len(e.parameters)
    problem = DecisionProblem(rng.uniform(-3, 7, (states, 4)), rng.dirichlet(np.ones(states)))
    bayes, minimax = (ex.transfer_bound(e, f, problem, minimax=flag) for flag in (False, True))
    assert problem.bayes(e).risk - 1e-9 <= problem.prior @ problem.risks(e, bayes.rule) <= bayes.risk + 1e-9
    best = problem.minimax(e)
    assert best.risk - 1e-7 <= problem.risks(e, minimax.rule).max() <= minimax.risk + 1e-7
    assert DecisionProblem(problem.loss, best.prior).bayes(e).risk == pytest.approx(best.risk, abs=1e-6)


def test_minimax_randomises_where_bayes_does_not():
    test, guess = FiniteExperiment([[1, 0], [0.5, 0.5]]), DecisionProblem(1 - np.eye(2))
    assert guess.bayes(test).risk == pytest.approx(0.25)
    assert guess.minimax(test).risk == pytest.approx(1 / 3)
    np.testing.assert_allclose(guess.minimax(test).rule, [[2 / 3, 1 / 3], [0, 1]], atol=1e-8)


def test_rows_are_matched_by_name():
    table = pd.DataFrame([[90, 10], [30, 70], [5, 5]], ["a", "b", "c"], ["+", "-"])
    first = FiniteExperiment.from_counts(table)
    assert ex.distortion(first, FiniteExperiment.from_counts(table.loc[["b", "c", "a"]])).value < 1e-9
    assert first.to_frame().loc["b", "-"] == 0.7
    with pytest.raises(InputError, match="same true states"):
        ex.deficiency(first, FiniteExperiment.from_counts(table.rename({"c": "d"})))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: FiniteExperiment([[0.5, np.nan]]), "Row 1, column 2.*NaN"),
        (lambda: FiniteExperiment([[0.5, 0.5], [0.5, 0.4]]), "Row 2.*sums to 0.9"),
        (lambda: FiniteExperiment([[0.9, 0.2], [0.1, 0.8]]), "transpose"),
        (lambda: FiniteExperiment([[1.5, -0.5]]), "negative"),
        (lambda: FiniteExperiment([0.5, 0.5]), "rows and columns"),
        (lambda: FiniteExperiment([[1], [0.5, 0.5]]), "table of numbers"),
        (lambda: FiniteExperiment.from_counts([[3, 1], [0, 0]]), "Row 2.*all zero"),
        (lambda: FiniteExperiment.from_counts([[0.5, 0.5]]), "whole numbers"),
        (lambda: THREE.pushforward(np.eye(2)), "each of 3 outcomes"),
        (lambda: THREE.repeat(20), "limit"),
        (lambda: ex.deficiency(THREE, symmetric(0.1)), "same true states"),
        (lambda: ex.deficiency(np.eye(3), THREE), "Wrap a table"),
        (lambda: ex.deficiency(THREE, THREE, tol=-1), "tol"),
        (lambda: ex.deficiency(THREE.repeat(8), THREE.repeat(8)), "limit"),
        (lambda: ex.deficiency(THREE.repeat(7), THREE.repeat(7), method="exact"), "limit"),
        (lambda: ex.bayes_deficiency(THREE, THREE, [0.5, 0.5]), "each of 3"),
        (lambda: DecisionProblem(np.eye(2)).bayes(THREE), "2 rows"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()
