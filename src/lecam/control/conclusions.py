"""From the fits to the logs and to their twin: the simplest sensors, their uncertainty, and rival explanations."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from lecam.control.estimation import Estimate, refine, sensor_parameters
from lecam.control.sensor_model import SensorModel
from lecam.control.symptoms import DOUBT

MODEL_ERROR = 0.005
"""A learned, nonlinear model pins no gain more closely than this, nor an offset as a share of its state's spread."""


def conclude(real: Estimate, fake: Estimate) -> tuple[SensorModel, np.ndarray, np.ndarray]:
    """Correct the fit by its error on the twin, and keep only the gains and offsets that the logs call for."""
    free, response, variance = sensor_parameters(real.model), real.model.response, real.model.noise**2
    covariance, variance_error = real.newton(free)[1], real.noise_step()[1]
    if not real.dynamics.linear:
        bias, variance_bias = fake.model.response - response, fake.model.noise**2 - variance
        response, variance = response - bias, variance - variance_bias
        unseen = MODEL_ERROR * np.r_[np.ones(len(variance)), real.dynamics.scale][free]
        covariance = covariance + fake.newton(free)[1] + np.diag((DOUBT * bias[free]) ** 2 + unseen**2)
        variance_error = np.sqrt(variance_error**2 + fake.noise_step()[1] ** 2 + (DOUBT * variance_bias) ** 2)
    response[free] = _simplest(response[free], covariance)
    heard = variance > np.maximum(variance_error, real.dynamics.floor)
    return replace(real.model.with_response(response), noise=np.sqrt(variance * heard)), covariance, variance_error


def _simplest(values: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Set the least significant value to zero, and adjust the others to that, until all that are left stand out."""
    values, kept, least = values.copy(), np.ones(len(values), dtype=bool), -ndtri(0.005 / len(values))
    while kept.any():
        scores = np.where(kept, np.abs(values) / np.sqrt(np.diag(covariance).clip(1e-300)), np.inf)
        if scores[j := scores.argmin()] > least:
            break
        along = covariance[j] / covariance[j, j]
        values, covariance, kept[j] = values - along * values[j], covariance - np.outer(along, covariance[j]), False
    return values * kept


def weak_actuator(real: Estimate, fake: Estimate, model: SensorModel) -> SensorModel | None:
    """The explanation by the actuators, if the logs no longer call for some sensor's gain once those are free."""
    free = np.r_[sensor_parameters(model), 2 * len(model.gain) + np.arange(len(model.actuator))]
    (step, covariance), (twin_step, twin_covariance) = real.newton(free), fake.newton(free)
    bias = (fake.model.response - real.model.response)[free] + twin_step
    covariance = 2 * (covariance + twin_covariance + np.diag(DOUBT * bias) ** 2)  # in doubt, keep the rival
    gains = np.flatnonzero(model.gain[model.live] != 1)
    if not len(gains):
        return None
    needed = _simplest((real.model.response[free] + step - bias)[gains], covariance[np.ix_(gains, gains)])
    if not len(needless := free[gains[needed == 0]]):
        return None
    start = replace(model, gain=np.where(np.isin(np.arange(len(model.gain)), needless), 1, model.gain))
    return refine(real.track, real.dynamics, start, real.slack, free=np.setdiff1d(free, needless), rounds=10).model


def other_starts(real: Estimate, model: SensorModel) -> SensorModel | None:
    """The sensors without the offsets that show only in where the episodes begin, if there are any."""
    if not (offsets := (model.offset != 0) & model.live).any():
        return None
    anywhere = replace(real.dynamics, start_covariance=np.diag(100 * real.dynamics.scale**2))
    covariance = refine(real.track, anywhere, model, real.slack, rounds=1).newton(sensor_parameters(model))[1]
    offsets[model.live] &= model.offset[model.live] ** 2 < 16 * np.diag(covariance)[model.live.sum() :]
    return replace(model, offset=np.where(offsets, 0, model.offset)) if offsets.any() else None
