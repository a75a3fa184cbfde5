"""Find the simplest recipe that explains the target's statistics."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import product

import numpy as np
from torch import Tensor
from torch.nn import functional

from lecam.vision.kernels import Jpeg
from lecam.vision.kernels.optics import METHODS
from lecam.vision.moments import Fit, Moments
from lecam.vision.recipe import PARTS, RANGES, Recipe

WORTH = 12
"""The fall in chi-squared that earns a setting its place."""
SMOOTH = ("blur", "noise", "shot_noise", "brightness", "contrast", "gamma", "auto_exposure", "colour")
"""The parts that can be fitted starting from no effect."""
JOINT = ("motion_blur", "convolution", "grain")
"""The parts whose settings stay or go together."""
TONE = [name for part in SMOOTH[3:] for name in PARTS[part]]
ROUNDS = 3
NEARLY = 4
"""A fit within this many times the usual limit is good enough to trust its tone."""


def search(moments: Moments, start: Recipe, parts: set[str]) -> list[Recipe]:
    """The best recipe made of these parts, and then others that fit about as well."""
    names = [name for part in SMOOTH if part in parts for name in PARTS[part]]
    basic = [name for name in names if name in ("blur", "noise", *start.values)]
    best = _settled(moments, start, basic)
    gains = names and _cost(moments.stepped(best, moments.slopes(best.recipe, names), names), 2) < best.misfit
    tried = [best]
    if gains or not moments.is_adequate(best):
        tone = _tone(moments.thumbnails(), start, [name for name in names if name in TONE])
        best, *tried = _structured(moments, _settled(moments, replace(start, values=tone), _fine(basic)), names, parts)
    rivals = sorted((fit for fit in tried if fit.misfit < best.misfit + 2 * WORTH), key=_cost)[:2]
    return [_pruned(moments, best.recipe, moments.is_adequate(best, NEARLY)), *(fit.recipe for fit in rivals)]


def _settled(moments: Moments, recipe: Recipe, names: list[str]) -> Fit:
    """Fit, and again with weights that suit the result."""
    return moments.improve(moments.reweigh(moments.improve(moments.reweigh(recipe), names, 6).recipe), names, 4)


def _fine(names: Iterable[str]) -> list[str]:
    return [name for name in dict.fromkeys(names) if name not in TONE]


def _tone(thumbnails: Moments, start: Recipe, names: list[str]) -> dict[str, float]:
    """The tone as thumbnails show it, on which blur, noise and compression have little effect."""
    plain = start.without("jpeg", "quantise")
    recipe = _pruned(thumbnails, _settled(thumbnails, plain, ["blur", "noise", *names]).recipe, True)
    return {name: value for name, value in recipe.values.items() if name in TONE}


def _structured(moments: Moments, held: Fit, names: list[str], parts: set[str]) -> list[Fit]:
    """The best fit, then all that were tried. The tone is held while the structure is sought, or it would be bent
    to imitate what the structure lacks; it is freed only where that makes the fit good."""
    tried, basic = [], [name for name in names if name in ("blur", "noise")]
    for rounds in range(ROUNDS, -1, -1):
        tried.append(freed := moments.improve(held, list(dict.fromkeys([*names, *held.recipe.values])), 6))
        if moments.is_adequate(freed) or not rounds:
            break
        changes = list(_changes(held, moments, parts))
        starts = zip(moments.guesses(held, [recipe for recipe, _ in changes]), changes, strict=True)
        trials = sorted((moments.improve(start, [*basic, *free], 3) for start, (_, free) in starts), key=_cost)
        finalists = [
            moments.improve(moments.measure(trial.recipe), _fine([*names, *trial.recipe.values]), 6)
            for trial in trials[:2]
            if trial.misfit < 2 * min(held.misfit, trials[0].misfit)
        ]
        if not finalists or _cost(winner := min(finalists, key=_cost)) > _cost(held) - 0.2 * held.misfit:
            break
        held = winner
    return [freed if moments.is_adequate(freed, NEARLY) else held, *tried]


def toned(moments: Moments, start: Recipe, target: Tensor) -> Recipe:
    """A start near the target's tones, if small steps would not get there: on another scale, or in negative."""
    sides, level = (moments.sources[1][:500], target[:500]), float(target.mean())
    before, after = (float(functional.avg_pool2d(side, 4).std()) + 1e-6 for side in sides)
    if not 0.4 < after / before < 2.5:
        start = start.having(contrast=float(np.clip(after / before, 1e-3, 300)), brightness=level - start.level)
    skews = [float(((side - side.mean()) ** 3).mean() / (side.std() + 1e-6) ** 3) for side in sides]
    if skews[0] * skews[1] > -0.1:
        return start
    starts = [start, start.having(contrast=-start["contrast"], brightness=level - start.level)]
    fits = moments.guesses(moments.reweigh(start), starts)
    plain, negative = (moments.improve(fit, ["blur", "noise", "gamma", "contrast", "brightness"], 6) for fit in fits)
    return starts[negative.misfit < plain.misfit / 2]


def _cost(fit: Fit, choices: int | None = None) -> float:
    return fit.misfit + WORTH * (fit.recipe.complexity if choices is None else choices)


def _changes(fit: Fit, moments: Moments, parts: set[str]) -> Iterator[tuple[Recipe, list[str]]]:
    """Recipes of another structure, each with the settings to fit first, besides blur and noise."""
    recipe = fit.recipe
    quality = list(recipe.values.keys() & {"quality"})
    if "noise" in parts and not recipe["noise"]:  # clipped pixels can make a little noise look worse than none
        yield recipe.having(noise=0.3 * moments.spread), []
    if "resize" in parts and recipe.scale == 1:
        yield from _resampled(recipe, moments, parts)
    elif "resize" in parts:
        yield from ((replace(recipe, method=method), quality) for method in METHODS if method != recipe.method)
    if "jpeg" in parts and recipe.early and not quality:
        yield recipe.having(quality=60), ["quality"]
    if isinstance(jpeg := recipe.ending.get("jpeg"), Jpeg) and jpeg.subsample:
        yield replace(recipe, ending=recipe.ending | {"jpeg": Jpeg(jpeg.quality, subsample=False)}), []
    if "motion_blur" in parts and "length" not in recipe.values and recipe.scale <= 1:
        yield from ((line, PARTS["motion_blur"]) for line in _likeliest_lines(fit, moments))
    if "grain" in parts and "grain" not in recipe.values and recipe.scale <= 1:
        yield recipe.having(grain=0, shared=0), PARTS["grain"]
        yield recipe.having(grain=0.6, shared=0, noise=max(recipe["noise"], 0.15 * moments.spread)), PARTS["grain"]
    if "convolution" in parts and not recipe.values.keys() & PARTS["convolution"] and recipe.scale <= 1:
        yield recipe.having(**dict.fromkeys(PARTS["convolution"], 0)), PARTS["convolution"]


def _likeliest_lines(fit: Fit, moments: Moments) -> list[Recipe]:
    """A line's spectrum has zeros, which trap a fit that starts far off, so a grid is tried first."""
    lengths = [length for length in (2, 3.5, 5, 7, 10, 14, 20) if length < min(moments.size) / 2]
    lines = [
        fit.recipe.having(blur=0, length=n, angle=angle) for n in lengths for angle in np.arange(0, 180, 22.5).tolist()
    ]
    return [line.recipe for line in sorted(moments.guesses(fit, lines), key=_cost)[:2]]


def _resampled(recipe: Recipe, moments: Moments, parts: set[str]) -> Iterator[tuple[Recipe, list[str]]]:
    """Sensors that are coarser or finer than the target's grid. Resampling hides noise, so that starts higher."""
    sharper = recipe.without("saturation").having(blur=recipe["blur"] / 2)
    louder = sharper.having(noise=max(recipe["noise"], 0.3 * moments.spread) * ("noise" in parts))
    for scale, method in product((1 / 2, 1 / 3, 1 / 4, 2), ("area", "bilinear")):
        if scale * min(moments.size) >= 4 and max(scale, 1) in moments.sources:
            yield (early := replace(louder, scale=scale, method=method, early=True)), []
            if "jpeg" in parts and scale >= 1 / 2:
                yield early.having(quality=60), ["quality"]
            if scale < 1:
                yield replace(sharper, scale=scale, method=method), []


def _pruned(moments: Moments, recipe: Recipe, tone_too: bool) -> Recipe:
    """Drop, one at a time, what does not earn its place. A linear model of the residuals says what to try next."""
    fit, names = moments.reweigh(recipe), list(recipe.values) if tone_too else _fine(recipe.values)
    slopes = dict(zip(names, moments.slopes(recipe, names).T, strict=True)) if names else {}
    groups = {tuple(next((PARTS[part] for part in JOINT if name in PARTS[part]), [name])): None for name in names}

    def free(recipe: Recipe) -> list[str]:
        return [name for name in recipe.values if name in slopes]

    def dropping(group: tuple[str, ...]) -> Fit:
        change = sum(slopes[name] * (RANGES[name].neutral - fit.recipe[name]) for name in group if name != "angle")
        less = Fit(fit.recipe.without(*group), fit.residuals + change)
        rest = free(less.recipe)
        return moments.stepped(less, np.column_stack([slopes[name] for name in rest]), rest) if rest else less

    while groups:
        del groups[group := min(groups, key=lambda group: _cost(dropping(group)))]
        guess, limit = dropping(group), 1.05 * fit.misfit + WORTH
        if guess.misfit < limit + WORTH:
            trial = moments.guesses(fit, [guess.recipe])[0]
            trial = trial if trial.misfit < limit else moments.improve(trial, free(guess.recipe), 2)
            fit = trial if trial.misfit < limit else fit
    for ending in ("clip", "jpeg"):
        if ending in fit.recipe.ending:
            trial = moments.guesses(fit, [fit.recipe.without(ending)])[0]
            fit = trial if trial.misfit < fit.misfit + WORTH else fit
    return moments.improve(moments.measure(fit.recipe), free(fit.recipe), 3).recipe
