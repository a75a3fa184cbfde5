import numpy as np
import pytest
import torch
from pytest import approx
from scipy.optimize import minimize
from scipy.special import expit, logsumexp, xlogy
from sklearn.linear_model import LinearRegression, LogisticRegression

from lecam import shift
from lecam.errors import InputError
from lecam.shift.robust_torch import kl_robust_loss, train_robust


@pytest.fixture
def problem():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(400, 3))
    signal = features @ [3, -2, 0] + rng.logistic(size=400)
    return features * [1, 10, 0.1] + 5, signal


@pytest.mark.parametrize(
    ("radius", "value", "temperature"),
    [
        (0, 0.36, None),
        (0.01, 0.412002191759, 2.64325678984),
        (0.1, 0.529317724056, 0.874714657585),
        (0.5, 0.746308732514, 0.385078789383),
        (2.0, 1.0, None),
    ],
)
def test_reference_risks(radius, value, temperature):
    risk = shift.kl_robust_risk([0, 0.1, 0.2, 0.5, 1], radius)
    assert risk.value == approx(value, abs=1e-7)
    assert risk.temperature == approx(temperature, abs=1e-6)  # The reference minimised a flat function.


def test_weights_are_feasible_and_meet_the_dual():
    rng = np.random.default_rng(0)
    for _ in range(200):
        losses = rng.standard_cauchy(50) * 10 ** rng.uniform(-8, 8)
        radius = 10 ** rng.uniform(-8, 0.55)
        risk = shift.kl_robust_risk(losses, radius)
        dual = risk.temperature * (radius + logsumexp(losses / risk.temperature, b=1 / 50))
        assert xlogy(risk.weights, risk.weights).mean() == approx(radius, rel=1e-5)
        assert (np.mean(risk.weights * losses), dual) == approx((risk.value, risk.value), rel=1e-7)


def test_tied_losses():
    assert shift.kl_robust_risk([2, 2, 2], 0.1).value == 2
    assert shift.kl_robust_risk([0, 1, 1, 0], np.log(2)).weights.tolist() == [0, 2, 2, 0]


@pytest.mark.parametrize("cuts", [[0], [-1, 1]])
def test_radius_zero_is_logistic_regression(problem, cuts):
    features, signal = problem
    labels = np.array(["low", "mid", "high"])[np.digitize(signal, cuts)]
    model = shift.fit_robust_linear(features, labels, 0, penalty=0.01)
    standard = (features - features.mean(axis=0)) / features.std(axis=0)
    ordinary = LogisticRegression(C=1 / (400 * 0.01), tol=1e-9).fit(standard, labels)
    assert model.predict_proba(features) == approx(ordinary.predict_proba(standard), abs=1e-4)
    assert (model.predict(features) == ordinary.predict(standard)).all()


def test_radius_zero_is_least_squares(problem):
    model = shift.fit_robust_linear(*problem, 0, loss="squared")
    assert model.predict(problem[0]) == approx(LinearRegression().fit(*problem).predict(problem[0]), abs=1e-4)


@pytest.mark.parametrize("loss", ["logistic", "squared"])
def test_robust_fit_matches_the_joint_dual(problem, loss):
    features, signal = problem

    def dual(parameters):
        scores, temperature = features @ parameters[:3] + parameters[3], np.exp(parameters[4])
        losses = -np.log(expit(np.sign(signal) * scores)) if loss == "logistic" else (scores - signal) ** 2
        return temperature * (0.1 + logsumexp(losses / temperature, b=1 / 400))

    best = minimize(dual, np.zeros(5))
    model = shift.fit_robust_linear(features, signal > 0 if loss == "logistic" else signal, 0.1, loss=loss)
    assert model.converged
    assert model.risk.value == approx(best.fun, rel=1e-7)
    assert model.coefficients[0] == approx(best.x[:3], abs=1e-3)


def test_a_large_radius_leaves_a_classifier_that_predicts_nothing(problem):
    model = shift.fit_robust_linear(problem[0], problem[1] > 0, 3.0)
    assert model.risk.value == approx(np.log(2), abs=1e-9)
    assert model.predict_proba(problem[0]) == approx(0.5, abs=1e-6)


def test_torch_loss_has_the_right_gradient():
    losses = torch.tensor([0, 0.1, 0.2, 0.5, 1], dtype=torch.float64, requires_grad=True)
    assert kl_robust_loss(losses, 0.1).item() == approx(0.529317724056)
    assert torch.autograd.gradcheck(lambda values: kl_robust_loss(values, 0.1), losses)


def test_torch_training_reaches_the_linear_optimum(problem):
    features, labels = (problem[0] - 5) / [1, 10, 0.1], problem[1] > 0
    module = torch.nn.Linear(3, 1)
    for parameter in module.parameters():
        torch.nn.init.zeros_(parameter)
    inputs, outcomes = torch.tensor(features).float(), torch.tensor(labels).float()[:, None]
    loss = torch.nn.BCEWithLogitsLoss(reduction="none")
    training = train_robust(module, loss, inputs, outcomes, 0.1, batch_size=200, learning_rate=0.05)
    assert training.risk.value == approx(shift.fit_robust_linear(features, labels, 0.1).risk.value, rel=0.005)
    with pytest.raises(InputError, match="one value per row"):
        train_robust(module, torch.nn.BCEWithLogitsLoss(), inputs, outcomes, 0.1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: shift.kl_robust_risk([1, 2], -1), "radius must lie"),
        (lambda: shift.kl_robust_risk([], 1), "non-empty"),
        (lambda: shift.fit_robust_linear(np.eye(2), [1, 1], 0.1), "two classes"),
        (lambda: shift.fit_robust_linear(np.eye(2), [0, 1], 0.1, loss="hinge"), "loss must be"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()
