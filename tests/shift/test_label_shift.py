import numpy as np
import pytest
from pytest import approx
from scipy.special import softmax

from lecam import shift
from lecam.errors import InputError

SOURCE = np.array([0.5, 0.3, 0.2])
TARGET = np.array([0.1, 0.3, 0.6])
NEARLY_BLIND = [[0.51, 0.49], [0.49, 0.51]]


def draw(rng, shares, rows, separation=2.0):
    """Draw labels, and the exact source posteriors of Gaussian classes."""
    labels = rng.choice(3, rows, p=shares)
    x = separation * np.eye(3)[labels] + rng.normal(size=(rows, 3))
    return softmax(separation * x + np.log(SOURCE), axis=1), labels


def miscalibrated(probabilities):
    return softmax(2 * np.log(probabilities) + [1, 0, -1], axis=1)


def by_em(source, labels, target):
    return shift.calibrated_em(miscalibrated(source), labels, miscalibrated(target))


def by_bbse(source, labels, target):
    return shift.bbse(source.argmax(axis=1), labels, target.argmax(axis=1))


@pytest.mark.parametrize(
    ("confusion", "frequencies", "solution", "singular_value", "shares"),
    [
        ([[0.9, 0.2], [0.1, 0.8]], [0.41, 0.59], [0.3, 0.7], 0.693355435288, [0.3, 0.7]),
        (
            [[0.8, 0.1, 0.1], [0.15, 0.7, 0.2], [0.05, 0.2, 0.7]],
            [0.24, 0.34, 0.42],
            [0.2, 0.3, 0.5],
            0.496077372932,
            [0.2, 0.3, 0.5],
        ),
        (NEARLY_BLIND, [0.496, 0.504], [0.3, 0.7], 0.02, [0.3, 0.7]),
        (NEARLY_BLIND, [0.486, 0.514], [-0.2, 1.2], 0.02, [0, 1]),
    ],
)
def test_reference_inversions(confusion, frequencies, solution, singular_value, shares):
    inversion = shift.invert_confusion(confusion, frequencies)
    assert inversion.unconstrained == approx(solution, abs=1e-7)
    assert inversion.shares == approx(shares, abs=1e-7)
    assert inversion.smallest_singular_value == approx(singular_value, abs=1e-7)
    assert inversion.in_simplex == (solution == shares)


def test_em_agrees_with_the_textbook_iteration():
    probabilities, _ = draw(np.random.default_rng(0), TARGET, 500)
    shares = SOURCE
    for _ in range(300):
        shares = shift.adjust(probabilities, SOURCE, shares).mean(axis=0)
    assert shift.em_shares(probabilities, SOURCE) == approx(shares, abs=1e-7)


def test_em_reaches_the_maximum_on_hard_problems():
    rng = np.random.default_rng(0)
    for _ in range(150):
        classes, rows, sharpness = rng.integers(2, 30), rng.integers(1, 200), 10 ** rng.uniform(-2, 2.5)
        source = rng.dirichlet(np.ones(classes))
        logits = sharpness * (rng.normal(size=(rows, classes)) + rng.normal(size=classes))
        probabilities = softmax(logits + np.log(source), axis=1)
        likelihoods = probabilities / source
        shares = shift.em_shares(probabilities, source)
        assert shares.min() >= 0 and shares.sum() == approx(1)
        assert (likelihoods.T / (likelihoods @ shares)).mean(axis=1).max() < 1 + 1e-6


def test_em_at_the_extremes():
    assert shift.em_shares(np.eye(3)[[0, 0, 0, 2]], SOURCE) == approx([0.75, 0, 0.25])
    assert shift.em_shares(np.tile(SOURCE, (9, 1)), SOURCE) == approx(SOURCE)
    assert shift.em_shares([[1, 0, 0], [0, 0, 1]], [0.9, 0, 0.1]) == approx([0.5, 0, 0.5])


def test_adjust_is_bayes_rule():
    assert shift.adjust([[0.5, 0.5], [0.8, 0.2]], [0.8, 0.2], [0.5, 0.5]) == approx(np.array([[0.2, 0.8], [0.5, 0.5]]))
    assert shift.adjust([[1, 0]], [0.5, 0.5], [0, 1]).tolist() == [[0, 1]]


def test_calibration_undoes_temperature_and_bias():
    rng = np.random.default_rng(0)
    (source, labels), (target, _) = draw(rng, SOURCE, 20_000), draw(rng, TARGET, 20_000)
    result = by_em(source, np.array(["a", "b", "c"])[labels], target)
    assert result.classes.tolist() == ["a", "b", "c"]
    assert result.calibration.sharpness == approx(0.5, abs=0.02)
    assert result.shares == approx(TARGET, abs=0.015)
    assert np.abs(result.correct(miscalibrated(target)) - shift.adjust(target, SOURCE, TARGET)).mean() < 0.01


@pytest.mark.parametrize("estimate", [by_em, by_bbse])
@pytest.mark.parametrize(("source_rows", "target_rows"), [(400, 3000), (3000, 400)])
def test_intervals_cover_without_being_wide(estimate, source_rows, target_rows):
    rng = np.random.default_rng(0)
    results = [estimate(*draw(rng, SOURCE, source_rows), draw(rng, TARGET, target_rows)[0]) for _ in range(300)]
    lower, shares, upper = (np.array([getattr(r, part) for r in results]) for part in ("lower", "shares", "upper"))
    assert ((lower <= TARGET) & (upper >= TARGET)).mean(axis=0).min() > 0.912  # 0.95 less 3 standard errors.
    assert (upper - lower).mean(axis=0) == approx(3.92 * shares.std(axis=0), rel=0.15)


@pytest.mark.parametrize("estimate", [by_em, by_bbse])
@pytest.mark.parametrize("separation", [2.0, 8.0])
def test_class_absent_from_the_target(estimate, separation):
    rng = np.random.default_rng(0)
    result = estimate(*draw(rng, SOURCE, 2000, separation), draw(rng, [0, 0.5, 0.5], 2000, separation)[0])
    assert result.lower[0] == 0 < result.upper[0] < 0.04


@pytest.mark.parametrize("estimate", [shift.calibrated_em, by_bbse])
def test_a_blind_classifier_is_refused(estimate):
    rng = np.random.default_rng(0)
    source, labels = draw(rng, SOURCE, 1000)
    with pytest.raises(shift.Refusal):
        estimate(source, rng.permutation(labels), source)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: shift.em_shares([[0.5, 0.9]], [0.5, 0.5]), "row 0 sums to 1.4"),
        (lambda: shift.em_shares([[0.5, 0.5]], SOURCE), "2 columns, but there are 3"),
        (lambda: shift.adjust([[0.5, 0.5]], [30, 70], [0.5, 0.5]), "must sum to 1"),
        (lambda: shift.invert_confusion([[0.9, 0.1], [0.2, 0.8]], [0.5, 0.5]), "each column"),
        (lambda: shift.invert_confusion([[1, 1], [0, 0]], [1, 0]), "singular"),
        (lambda: shift.bbse([0, 1], [0, 1], [2]), r"\[2\] are predicted"),
        (lambda: shift.bbse([0, 1], [0, np.nan], [1]), "none missing"),
        (lambda: shift.bbse([0, 1], ["0", "1"], [1]), "one type"),
        (lambda: shift.calibrated_em([[1.0]], [0], [[1.0]]), "two classes"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_measurements_are_not_taken_for_classes():
    with pytest.raises(InputError, match="limit is 5,000 classes"):
        shift.bbse(*[np.arange(6000) / 7] * 3)
