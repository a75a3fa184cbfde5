import numpy as np
import pandas as pd
import pytest
from scipy import stats

from lecam import InputError
from lecam import experiments as ex
from lecam.experiments import FiniteExperiment

COIN = FiniteExperiment([[0.8, 0.2], [0.5, 0.5], [0.2, 0.8]])
MERGE = [[1, 0], [0, 1], [0, 1]]


def rare(h):
    return [[0.99, 0.01 - h, h], [0.99, h, 0.01 - h]]


@pytest.mark.parametrize(
    ("rows", "kernel", "expected"),
    [
        ([[0.99, 0.01], [0.01, 0.99]], [[1], [1]], (3.91202300543, 4.59511985013, 0.49, 0.01)),
        (rare(1e-4), MERGE, (0.0391202300543, 0.0459511985013, 0.0049, 0.01)),
        (rare(1e-12), MERGE, (0.223327037494, 0.230258509298, 0.004999999999, 1e-10)),
        (rare(0), MERGE, (np.inf, np.inf, 0.005, 0)),
        (
            [[0.4, 0.4, 0.1, 0.1], [0.15, 0.15, 0.35, 0.35]],
            [[1, 0], [1, 0], [0, 1], [0, 1]],
            (0, 0, 0, 2 / 9),
        ),
        ([[0.5, 0.5, 0, 0], [0, 0, 1, 0]], [[1, 0], [1, 0], [0, 1], [0, 1]], (0, 0, 0, 0)),
    ],
)
def test_known_losses(rows, kernel, expected):
    experiment = FiniteExperiment(rows)
    loss = ex.information_loss(experiment, kernel)
    found = loss.distortion.likelihood, loss.distortion.ratio, loss.deficiency.value
    assert found == pytest.approx(expected[:3], abs=1e-7)
    assert experiment.posteriors().min() == pytest.approx(expected[3])
    assert loss.sufficient == (expected[2] == 0)
    assert ex.dominates(experiment, experiment.pushforward(kernel))


def test_sufficient_and_ancillary_statistics():
    assert ex.information_loss(COIN.repeat(3), sum).sufficient
    assert ex.information_loss(COIN.repeat(2), lambda draws: draws[0]).deficiency.value == pytest.approx(2 / 15)
    fair = FiniteExperiment(np.full((3, 2), 0.5))
    assert ex.ancillarity((COIN * fair).induced(lambda pair: pair[1])).value < 1e-9
    assert ex.ancillarity(COIN).value == pytest.approx(0.3)


@pytest.mark.parametrize(("draws", "statistic", "complete"), [(2, sum, True), (2, tuple, False), (3, sum, False)])
def test_completeness(draws, statistic, complete):
    found = ex.completeness(COIN.repeat(draws).induced(statistic))
    assert (found.complete, found.rank, found.smallest_singular_value > 0) == (complete, 3, complete)


@pytest.mark.parametrize("seed", range(60))
def test_the_inequalities_of_the_hierarchy(seed):
    rng = np.random.default_rng(seed)
    states, inputs, outputs = rng.integers(2, 5, 3)
    p, prior = rng.dirichlet(np.full(inputs, rng.choice([1, 20])), states), rng.dirichlet(np.full(states, 9))
    kernel, blur = rng.dirichlet(np.full(outputs, 0.5), inputs), rng.choice([0, 0.02, 1])
    q = (1 - blur) * p @ kernel + blur * rng.dirichlet(np.ones(outputs), states)
    e, f = FiniteExperiment(p), FiniteExperiment(q)
    found, slack = ex.likelihood_distortion(e, kernel, f, prior), 1e-8
    assert found.likelihood - slack <= found.ratio <= 2 * found.likelihood + slack
    bayes = max(ex.bayes_deficiency(*pair, prior).lower for pair in ((e, f), (f, e)))
    assert bayes <= found.ratio / 4 + abs(prior @ (p @ kernel - q)).sum() / 2 + slack
    floor = min(e.posteriors(prior).min(), f.posteriors(prior).min())
    forward, backward = abs(p @ kernel - q).sum(1).max() / 2, ex.deficiency(f, e).upper
    assert found.ratio <= 2 * np.sqrt((forward + backward) * np.log(1 / floor) / floor) + 4 * forward / floor + slack


def two_classes(rows, shifts, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.integers(2, size=rows)
    return rng.normal(size=(rows, len(shifts))) + labels[:, None] * shifts, labels


def test_the_loss_of_a_dropped_column_from_samples():
    x, labels = two_classes(6000, [1, 1.5, 0])
    useful, useless = (ex.estimate_information_loss(x, np.delete(x, j, 1), labels) for j in (1, 2))
    assert useful.distortion.ratio == pytest.approx(stats.foldnorm(0.75, scale=1.5).mean(), rel=0.08)
    assert useful.error_rate_increase == pytest.approx(stats.norm.sf(0.5) - stats.norm.sf(3.25**0.5 / 2), abs=0.025)
    assert useless.distortion.ratio < 0.1 and abs(useless.log_loss_increase) < 0.005


@pytest.mark.parametrize(("sharp", "blunt"), [([2], [0.4]), ([1.2, 1.6, 0], [0, 0.4])])
def test_deficiency_from_labelled_samples(sharp, blunt):
    good, poor = (ex.discretise_samples(*two_classes(5000, s, seed)) for seed, s in enumerate((sharp, blunt)))
    truth = stats.norm.cdf(1) - stats.norm.cdf(0.2)
    found = ex.estimate_deficiency(poor, good, resamples=40)
    assert found.guaranteed[0] < found.interval[0] < truth < found.interval[1] < found.guaranteed[1]
    assert found.interval[1] - found.interval[0] < 0.15 and ex.deficiency(good, poor).value < 0.01


def test_cells_see_interactions_categories_and_gaps():
    rng = np.random.default_rng(0)
    reading, probe = rng.normal(size=1200), rng.choice(["up", "down"], 1200)
    frame = pd.DataFrame({"reading": reading, "probe": probe, "empty": np.nan})
    labels = np.where((reading > 0) == (probe == "up"), "yes", "no")
    assert ex.ancillarity(ex.discretise_samples(frame, labels)).value > 0.45
    assert ex.discretise_samples(probe, labels).outcomes == ("down", "up")
    assert "missing" in ex.discretise_samples(np.where(probe == "up", reading, np.nan), labels).outcomes


def test_noise_does_not_part_equal_instruments():
    rng = np.random.default_rng(0)
    rows = rng.dirichlet(np.ones(8), 4)
    pairs = [map(FiniteExperiment.from_counts, rng.multinomial(50, [rows, rows])) for _ in range(10)]
    found = [ex.estimate_deficiency(*pair, resamples=20) for pair in pairs]
    assert min(f.value for f in found) > 0.03 and sum(f.interval[0] == 0 for f in found) >= 9


def test_a_few_perfect_counts_leave_doubt():
    perfect = FiniteExperiment.from_counts(5 * np.eye(2))
    found = ex.estimate_deficiency(perfect, FiniteExperiment(np.eye(2)), resamples=50)
    assert found.value == 0 and found.interval[1] > 0.2


def test_bad_input_is_refused():
    x, labels = two_classes(100, [1, 1])
    for call in (
        lambda: ex.likelihood_distortion(COIN, np.eye(2), prior=[1, 0, 0]),
        lambda: ex.discretise_samples(x, labels[1:]),
        lambda: ex.discretise_samples(x, x[:, 0]),
        lambda: ex.discretise_samples(x[:15], labels[:15]),
        lambda: ex.discretise_samples(x, np.where(labels, 1, np.nan)),
        lambda: ex.estimate_deficiency(COIN, COIN, alpha=0),
    ):
        with pytest.raises(InputError):
            call()
