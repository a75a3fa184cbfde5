"""Other kernels that the unlabelled rows cannot rule out. The risk interval has to cover them all."""

from collections.abc import Callable

import torch
from torch import Tensor

from lecam.simulators.trials import BASIC, EVIDENCE, Fit, Trials

WEAKER = "less gain and more noise"
TEMPERED = "less change in the class shares"
STRONGER = "more gain and less noise"


def rivals(trials: Trials, fit: Fit) -> dict[str, Fit]:
    """The rivals of a fit, by what sets each apart."""
    found = _unseen(trials, fit)
    if "shares" in fit.free:
        found[TEMPERED] = _farthest(trials, fit, lambda distance: _tempered(trials, fit, distance / 10))
    if not fit.free.keys() - {"shares"}:
        return found
    found["the error of the fit"] = _mirrored(trials, fit)
    if {"gain", "noise"} <= set(trials.parts) and (doubt := _gain_doubt(trials, fit)).any():
        found[WEAKER] = _farthest(trials, fit, lambda distance: _traded(trials, fit, -distance * doubt))
        found[STRONGER] = _farthest(trials, fit, lambda distance: _traded(trials, fit, distance * doubt))
    if "crosstalk" in fit.free and trials.evidence(fit, other := _restarted(trials, fit)) < EVIDENCE:
        found["other crosstalk"] = other
    return found


def _unseen(trials: Trials, fit: Fit) -> dict[str, Fit]:
    """Noise and offsets too slight to detect, which a precise model may still feel."""
    found, inexact = {}, ~_is_exact(trials, fit)
    if "noise" in trials.parts and (quiet := inexact & (fit.settings["noise"] == 0)).any():
        errors, variance = trials.standard_errors(fit, ["noise", *fit.free])[2] * quiet, fit.settings["noise"] ** 2
        found["slight noise"] = _farthest(trials, fit, lambda far: fit.changed(noise=(variance + far * errors).sqrt()))
    if "offset" in trials.parts and (still := inexact & ~fit.free.get("offset", inexact & False)).any():
        found["slight offsets"] = trials.refit(Fit(fit.settings, fit.free | {"offset": still}), steps=10, final=True)
    return found


def _tempered(trials: Trials, fit: Fit, part: float) -> Fit:
    """Move the class shares this part of the way back to the source's, and let the kernel make up for it."""
    shares = fit.settings["shares"].softmax(0).lerp(trials.unchanged.settings["shares"].exp(), min(part, 1))
    free = {name: mask for name, mask in fit.free.items() if name in BASIC}
    return Fit(trials.refit(Fit(fit.settings | {"shares": shares.log()}, free), steps=4, final=True).settings, fit.free)


def _is_exact(trials: Trials, fit: Fit) -> Tensor:
    """The columns whose repeated values show that they have no noise at all."""
    return torch.tensor(trials.units.keeps_repeats) & (fit.settings["noise"] == 0)


def _mirrored(trials: Trials, fit: Fit) -> Fit:
    """Refitting to rows simulated from the fit shows its error; the truth may lie as far the other way."""
    chosen = trials.rng.choice(len(trials.control), len(trials.target), p=trials.control_weights(fit))
    again = trials.likelihood.maximise(fit.settings, fit.free, trials.simulate(fit, chosen), steps=15)
    mirrored = {name: 2 * value - again[name] for name, value in fit.settings.items() if name != "shares"}
    mirrored["noise"] = (2 * fit.settings["noise"] ** 2 - again["noise"] ** 2).clamp_min(0).sqrt()
    return fit.changed(**mirrored)


def _gain_doubt(trials: Trials, fit: Fit) -> Tensor:
    """Each column's relative uncertainty in how much of its variation is signal; 0 where its values are exact."""
    if not trials.layout.numbers:
        return fit.settings["gain"]
    errors = trials.standard_errors(fit, [*BASIC, *fit.free])[0]
    return errors / fit.settings["gain"].abs().clamp_min(0.1) * ~_is_exact(trials, fit)


def _traded(trials: Trials, fit: Fit, change: Tensor) -> Fit:
    """Scale each column's signal by 1 + change, and move its noise so that its mean and variance stay."""
    settings = fit.settings
    plain = {name: settings[name] for name in settings.keys() - {"signal_noise", "correlated_noise"}}
    mixture = trials.likelihood.target_mixture(plain)
    weights, means = mixture.weights, mixture.means.flatten(1)[:, : len(change)]
    variances = mixture.covariances.diagonal(dim1=-2, dim2=-1).flatten(1)[:, : len(change)]
    mean, noise = weights @ means, settings["noise"] ** 2
    signal = (weights @ ((means - mean) ** 2 + variances) - noise).clamp_min(1e-6)
    factor = torch.minimum((1 + change).clamp_min(0), (1 + noise / signal).sqrt())
    fit = fit.changed(
        gain=factor * settings["gain"],
        offset=mean + factor * (settings["offset"] - mean),
        noise=(noise + (1 - factor**2) * signal).clamp_min(0).sqrt(),
    )
    return fit.changed(crosstalk=factor[:, None] * settings["crosstalk"]) if "crosstalk" in settings else fit


def _farthest(trials: Trials, fit: Fit, path: Callable[[float], Fit]) -> Fit:
    """The last kernel on a path from the fit, in steps of roughly a standard error, that the target does not reject."""
    survivor = path(0.5)
    for distance in (1, 1.5, 2, 3, 5, 8, 16, 64):
        if trials.evidence(fit, rival := path(distance), all_rows=True) > EVIDENCE:
            break
        survivor = rival
    return survivor


def _restarted(trials: Trials, fit: Fit) -> Fit:
    """Refit after turning the source in a way that keeps its covariance, which only its shape can undo."""
    rows = trials.units.source_rows(trials.control.x)[:, : trials.layout.numbers].nan_to_num()
    root = torch.linalg.cholesky(rows.T @ rows / len(rows) + 0.01 * torch.eye(rows.shape[1]))
    twist = torch.randn(root.shape, generator=trials.generator).double() * 0.4 / len(root) ** 0.5
    matrix = torch.diag(fit.settings["gain"]) + fit.settings["crosstalk"]
    matrix = matrix @ root @ torch.matrix_exp(twist - twist.T) @ root.inverse()
    turned = fit.changed(gain=matrix.diagonal().clone(), crosstalk=matrix.clone().fill_diagonal_(0))
    return trials.refit(turned, steps=60, final=True)
