"""The blend: a weighted average of remedies, for shifts that no single explanation fits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lecam.baselines.geometry import Gap, clarity
from lecam.baselines.moments import Scale
from lecam.baselines.neighbours import Neighbours
from lecam.baselines.views import (
    MIN_CELLS,
    View,
    recentred_view,
    scaled_view,
    share_matched_view,
    standard_view,
)
from lecam.errors import InputError
from lecam.learners.models import Model

MAX_ANCHORS = 2000  # rows a side among which distances are measured, and rows scored at a time
MIN_NOISY_ROWS = 2000  # a smaller source is repeated, with fresh noise, up to this many rows
MIN_WEIGHT = 0.02  # a lighter member is not worth training or keeping
EXTRA_SHARE = 0.5  # the weight of the extra members, beside 1 for the rest, when nothing is familiar

Train = Callable[[np.ndarray, np.ndarray], Model]


@dataclass(frozen=True)
class Member:
    """A model, its weight in the blend, and how it reads a row (None: as it comes)."""

    name: str
    weight: float
    model: Model
    view: View | None = None

    def scores(self, X: np.ndarray) -> np.ndarray:
        """Score target rows."""
        return self.model.scores(X if self.view is None else self.view(X))


@dataclass(frozen=True)
class Blend:
    """A weighted average of members' scores, smoothed over neighbouring target rows if there are enough."""

    members: list[Member]
    numeric: np.ndarray
    neighbours: Neighbours | None = None

    def scores(self, X: np.ndarray) -> np.ndarray:
        """Class probabilities, (n, classes), or predictions, (n, 1). Each row is scored on its own."""
        starts = range(0, max(len(X), 1), MAX_ANCHORS)
        return np.concatenate([self._score_block(X[start : start + MAX_ANCHORS]) for start in starts])

    def describe(self) -> list[str]:
        """Name the members, with their weights, in plain words."""
        lines = [f"{member.name} ({member.weight:.0%})" for member in self.members]
        return lines if self.neighbours is None else [*lines, "smoothed over neighbouring target rows"]

    def _score_block(self, X: np.ndarray) -> np.ndarray:
        scores = np.sum([member.weight * member.scores(X) for member in self.members], axis=0)
        return scores if self.neighbours is None else self.neighbours.smooth(X[:, self.numeric], scores)


def fit_blend(
    train: Train,
    source: np.ndarray,
    y: np.ndarray,
    target: np.ndarray,
    *,
    n_classes: int,
    numeric: np.ndarray,
    source_model: Model | None = None,
    extra: Sequence[Model] = (),
    seed: int = 0,
) -> Blend:
    """Blend the source model with remedies for noise and drift, each weighted by the evidence for it.

    Rows are in the data's own units and may hold NaN; columns outside the mask `numeric` hold category
    codes, and are never changed. `y` holds class codes, or numbers if `n_classes` is 0. `train(X, y)` fits
    the learner; it is called at most twice, and once more without `source_model`. `extra` are further
    trained models, which score target rows as they come.
    """
    numeric = np.asarray(numeric, dtype=bool)
    _check(source, y, target, numeric)
    plain = Member("the source model", 1.0, train(source, y) if source_model is None else source_model)
    if not numeric.any() or len(target) < MIN_CELLS:
        return Blend([plain], numeric)

    rng = np.random.default_rng(seed)
    anchors = rng.permutation(len(source))[:MAX_ANCHORS]
    target = target[rng.permutation(len(target))[:MAX_ANCHORS]]
    view = standard_view(source, numeric, tame=n_classes > 0)
    gap = Gap.between(view.points(source[anchors]), view.points(target))
    if n_classes:
        y = y.astype(np.intp)
        tamed = Member("trained with heavy tails drawn in", 1.0, train(view(source), y), view)
        members = _class_members(plain, tamed, view, gap, source[anchors], y[anchors], target)
    else:
        members = _number_members(plain, view, gap, source, target)
    rest = 1 - sum(member.weight for member in members)
    if rest >= MIN_WEIGHT:
        model = train(*_with_noise(view(source), y, numeric, gap.residuals, rng))
        members.append(Member("trained with the target's departures as noise", rest, model, view))
    share = EXTRA_SHARE * (1 - gap.familiar)
    members += [Member("trained on a simulator", share / len(extra), model) for model in extra]

    blend = Blend(_normalised(members), numeric)
    if not n_classes:
        return blend
    return replace(blend, neighbours=Neighbours.fit(target[:, numeric], blend.scores(target)))


def _class_members(
    plain: Member, tamed: Member, view: View, gap: Gap, source: np.ndarray, y: np.ndarray, target: np.ndarray
) -> list[Member]:
    """Share the displaced part of the gap among three readings of the target, by how clear each makes it."""
    scaled = scaled_view(view, target, Scale(np.zeros_like(view.gain), np.ones_like(view.gain)))
    matched = share_matched_view(view, source, y, target, tamed.model.scores)
    points = view.points(source)
    merit = np.array(
        [
            clarity(points, y, reading.points(target), tamed.model.scores(reading(target)).argmax(axis=1))
            for reading in (view, scaled, matched)
        ]
    )
    merit = merit**2 + 1e-12
    as_read, by_scaling, by_matching = (gap.displaced * merit / merit.sum()).tolist()
    return [
        replace(plain, weight=(gap.familiar + as_read) / 2),
        replace(tamed, weight=(gap.familiar + as_read) / 2),
        Member("target scaled to the source", by_scaling, tamed.model, scaled),
        Member("target scaled to the source at the target's class shares", by_matching, tamed.model, matched),
    ]


def _number_members(plain: Member, view: View, gap: Gap, source: np.ndarray, target: np.ndarray) -> list[Member]:
    """With no classes to tell an offset from another population, hedge.

    The displaced part of the gap goes in thirds: two to these readings, and one is left to count as noise.
    """
    scale = Scale.of(source[:, view.numeric])

    def in_source_units(standard: View) -> View:
        return replace(standard, gain=standard.gain * scale.spread, offset=scale.restore(standard.offset))

    scaled = scaled_view(in_source_units(view), target, scale)
    recentred = in_source_units(recentred_view(view, source, target))
    return [
        replace(plain, weight=gap.familiar),
        Member("target scaled to the source", gap.displaced / 3, plain.model, scaled),
        Member("target moved back where the source varies little", gap.displaced / 3, plain.model, recentred),
    ]


def _with_noise(
    X: np.ndarray, y: np.ndarray, numeric: np.ndarray, residuals: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    rows = np.tile(np.arange(len(X)), max(1, MIN_NOISY_ROWS // len(X)))
    noisy = X[rows]
    noisy[:, numeric] += rng.choice(residuals, len(rows)) * rng.choice([-1, 1], (len(rows), 1))
    return noisy, y[rows]


def _normalised(members: list[Member]) -> list[Member]:
    kept = [member for member in members if member.weight >= MIN_WEIGHT]
    total = sum(member.weight for member in kept)
    return [replace(member, weight=float(member.weight / total)) for member in kept]


def _check(source: np.ndarray, y: np.ndarray, target: np.ndarray, numeric: np.ndarray) -> None:
    if source.ndim != 2 or target.ndim != 2 or not source.shape[1] == target.shape[1] == len(numeric):
        raise InputError(
            f"The source {source.shape}, the target {target.shape} and numeric {numeric.shape} "
            "must have the same columns."
        )
    if len(y) != len(source):
        raise InputError(f"The source has {len(source)} rows but {len(y)} labels.")
    if np.isinf(source).any() or np.isinf(target).any():
        raise InputError("The rows hold infinite values; mark unknown cells as NaN.")
