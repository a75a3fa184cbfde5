"""Choose the simplest kernel that held-out rows support."""

import torch
from scipy import stats
from torch import Tensor

from lecam.simulators.mixture import BLUR
from lecam.simulators.signatures import have_same_moments
from lecam.simulators.trials import BASIC, EVIDENCE, EXTRAS, Fit, Trials

WORTHWHILE = 0.03
"""The least gain in log-likelihood per row for which a rarer kind of degradation is brought in."""


def simplest(trials: Trials) -> Fit:
    """Start from gain, offset, noise and class shares; add what is missing and drop what is not needed."""
    plain = _without(trials, trials.grow(trials.unchanged, ["shares"]), "shares")
    # Over hundreds of columns, held-out rows' small part in the standardising adds up to false evidence.
    is_calm = len(trials.layout.index) > 1 and have_same_moments(trials.units.x, trials.units.z)
    fit = plain if is_calm else trials.grow(trials.unchanged, [*BASIC, "shares"])
    rows, entries = min(trials.source_rows, len(trials.target)), trials.layout.numbers**2
    extras = [part for part in EXTRAS if part != "crosstalk" or rows >= 2 * entries]
    if is_calm or trials.evidence(fit, plain) < EVIDENCE:
        fit, extras = plain, ["confusion"]
    while extras := [part for part in extras if part not in fit.free and trials.allows(part)]:
        tried = {part: trials.grow(fit, [part], steps=12) for part in extras}
        extras = [part for part in extras if _is_worthwhile(trials, tried[part], fit)]
        grown = [trials.refit(tried[part], steps=80) for part in extras]
        fit = max(
            grown,
            key=lambda richer: trials.gain(richer, plain).mean() - _size(richer) / len(trials.target),
            default=fit,
        )
    return _finish(trials, _trimmed(trials, fit))


def named(trials: Trials) -> Fit:
    """Fit all of the parts that were asked for, and class shares if they are needed."""
    fit = trials.grow(trials.unchanged, [*(part for part in BASIC if part in trials.parts), "shares"])
    if extras := [part for part in EXTRAS if part in trials.parts]:
        fit = trials.grow(fit, extras, steps=120)
    return _finish(trials, _without(trials, fit, "shares"))


def _size(fit: Fit) -> int:
    return sum(int(mask.sum()) for mask in fit.free.values())


def _is_worthwhile(trials: Trials, richer: Fit, fit: Fit) -> bool:
    least = 0 if "confusion" in richer.free.keys() - fit.free.keys() else WORTHWHILE
    return trials.gain(richer, fit).mean() > least and trials.evidence(richer, fit) > EVIDENCE


def _without(trials: Trials, fit: Fit, *parts: str, evidence: float = EVIDENCE) -> Fit:
    """The fit without these parts, unless held-out rows miss them."""
    simpler = fit
    for part in parts:
        simpler = trials.pin(simpler, part) if part in fit.free else simpler
    if simpler is fit:
        return fit
    simpler = trials.refit(simpler, steps=15)
    return simpler if trials.evidence(fit, simpler) < evidence else fit


def _trimmed(trials: Trials, fit: Fit) -> Fit:
    """Remove each part that is not missed. Gain is tried before noise, since noise is the more cautious story."""
    fit = _without(trials, fit, "shares")
    for part in [part for part in EXTRAS if part in fit.free] if len(fit.free.keys() & set(EXTRAS)) > 1 else []:
        fit = _without(trials, fit, part)
    if "crosstalk" not in fit.free:
        fit = _without(trials, fit, "gain", "offset")
        fit = _without(trials, fit, "gain", evidence=0.5)  # where the response has changed, gains seldom stay
    fit = _without(trials, fit, "noise")
    for column in range(len(trials.layout.sizes)):
        if "confusion" in fit.free:
            simpler = trials.pin(fit, "confusion", (trials.layout.owner == column)[:, None])
            fit = simpler if trials.evidence(fit, simpler) < EVIDENCE else fit
    return fit


def _finish(trials: Trials, fit: Fit) -> Fit:
    """Refit on all rows, and leave alone the columns whose own settings are within chance."""
    if not fit.free.keys() & set(BASIC) or "crosstalk" in fit.free:
        return trials.refit(fit, final=True)
    fit = pruned = trials.refit(fit, final=True)
    errors = trials.standard_errors(fit, fit.free)
    gain, offset = (fit.settings[part] - trials.unchanged.settings[part] for part in ("gain", "offset"))
    variance = fit.settings["noise"] ** 2
    same_gain = _within_chance(gain / errors[0])
    if "gain" in fit.free:
        pruned = trials.pin(pruned, "gain", same_gain)
    if "offset" in fit.free:
        pruned = trials.pin(pruned, "offset", same_gain & _within_chance(offset / errors[1]))
    if "noise" in fit.free:
        quiet = _within_chance(variance / errors[2]) | (variance < (BLUR / 2) ** 2)
        stands_in = same_gain & (gain > 0.1)  # a loosely known gain was just pinned, and noise must replace it
        pruned = trials.pin(pruned, "noise", quiet & ~stands_in & ~torch.tensor(trials.units.smeared))
    return trials.refit(pruned, steps=20, final=True)


def _within_chance(scores: Tensor) -> Tensor:
    """Which columns' scores are null. Where most columns have clearly changed, small changes are believed too."""
    null = torch.tensor(stats.false_discovery_control(2 * stats.norm.sf(scores.abs().numpy())) > 0.005)
    return null if null.double().mean() > 0.5 else scores.abs() < 1.5
