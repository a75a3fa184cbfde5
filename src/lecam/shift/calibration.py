"""Bias-corrected temperature scaling of class probabilities."""

from dataclasses import dataclass, field

import numpy as np

_MAX_STEPS = 50
# A weak pull towards no correction, which keeps the fit finite when the classifier makes no mistakes.
_RIDGE = 0.01


@dataclass(frozen=True, eq=False)
class Calibration:
    """The map p -> softmax(sharpness·log p + biases).

    `influence`, (rows, 1 + classes), is each fitted row's first-order effect on the sharpness and the biases.
    """

    sharpness: float
    biases: np.ndarray
    is_informative: bool
    influence: np.ndarray = field(repr=False)

    def apply(self, probabilities: np.ndarray) -> np.ndarray:
        """Calibrate probabilities, (rows, classes)."""
        return _softmax(self.sharpness * log_probabilities(probabilities).T + self.biases[:, None]).T


def log_probabilities(probabilities: np.ndarray) -> np.ndarray:
    """Take logarithms that stay finite at 0, laid out class by class for speed."""
    return np.log(np.maximum(probabilities, 1e-12, order="F"))


def fit_calibration(probabilities: np.ndarray, labels: np.ndarray) -> Calibration:
    """Maximise the likelihood of the labels, given as column positions, by damped Newton steps."""
    logs = log_probabilities(probabilities).T
    truth = labels, np.arange(len(labels))
    counts, true_logs = np.bincount(labels, minlength=len(logs)), logs[truth]
    start = np.r_[1.0, np.zeros(len(logs))]

    def evaluate(parameters: np.ndarray) -> tuple[np.ndarray, float]:
        fitted = _softmax(parameters[0] * logs + parameters[1:, None])
        return fitted, _RIDGE * np.sum((parameters - start) ** 2) / 2 - np.log(fitted[truth] + 1e-300).sum()

    parameters = start
    fitted, loss = evaluate(parameters)
    for _ in range(_MAX_STEPS):
        expected_logs = np.einsum("ij,ij->j", fitted, logs)
        spread = logs - expected_logs
        totals, cross = fitted.sum(axis=1), np.einsum("ij,ij->i", fitted, spread)
        hessian = np.diag(np.r_[np.einsum("ij,ij,ij->", fitted, spread, spread), totals] + _RIDGE)
        hessian[1:, 1:] -= fitted @ fitted.T
        hessian[0, 1:] = hessian[1:, 0] = cross
        ascent = np.r_[np.sum(true_logs - expected_logs), counts - totals] - _RIDGE * (parameters - start)
        step = np.linalg.solve(hessian, ascent)
        if step @ ascent < 1e-4:  # In nats: far inside the sampling error.
            break
        while (trial := evaluate(parameters + step))[1] > loss and np.abs(step).max() > 1e-12:
            step /= 2
        parameters, (fitted, loss) = parameters + step, trial
    scores = np.vstack([true_logs - expected_logs, -fitted])
    scores[1:][truth] += 1
    # Likelihood-ratio test, at about the 1% level, against predicting the class shares for every row.
    is_informative = -counts @ np.log(counts / len(labels)) - loss > 3.3
    return Calibration(float(parameters[0]), parameters[1:], bool(is_informative), scores.T @ np.linalg.inv(hessian))


def _softmax(logits: np.ndarray) -> np.ndarray:
    """Normalise (classes, rows) in place."""
    logits -= logits.max(axis=0)
    np.exp(logits, out=logits)
    logits /= logits.sum(axis=0)
    return logits
