"""Small networks that see a fresh draw of the kernel every time they see a row."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from lecam.learners.lesson import FOLDS, Fitted, Lesson
from lecam.learners.models import Network, softened
from lecam.learners.stack import Batch, Stack, pull_towards, with_constant


def fit_networks(lesson: Lesson, rng: np.random.Generator) -> Fitted:
    """Train a network for each fold, or one for all, keeping the stage at which they did best on held-out rows."""
    n, features = len(lesson.x), lesson.features
    centre, scale = (0.0, 1.0) if lesson.classes else (float(lesson.y.mean()), float(lesson.y.std()) or 1.0)
    inputs = features(lesson.x[:1]).shape[1]
    rotated = n >= max(1000, 100 * inputs)
    batch, steps = _schedule(n, rotated)
    batches = _batches(lesson, lesson.y if lesson.classes else (lesson.y - centre) / scale, batch, rng)
    widths = _widths(n, inputs, lesson.classes)
    stack = Stack(lesson.twins, [inputs + 1, *widths, lesson.classes or 1], rng, rotated)

    rows = rng.permutation(lesson.judged)[:4000]
    held_out = lesson.draw(rows, rng)
    stages = []
    for _ in stack.train(batches, steps, checks=4 if rotated else 10):
        weights, biases = stack.arrays()
        weights[-1], biases[-1] = weights[-1].astype(float) * scale, biases[-1].astype(float) * scale + centre
        network = Network(features, weights, biases)
        fitted = Fitted("network", network, [network.member(k % lesson.twins) for k in range(FOLDS)])
        stages.append((lesson.error(fitted.held_out(held_out, lesson.fold[rows]), rows), fitted))
        least, best = min(stages, key=lambda stage: stage[0])
        if len(stages) > 2 and min(error for error, _ in stages[-2:]) > 1.02 * least and not rotated:
            break
    # The kept model works in double precision, so that a row's answer does not depend on its batch.
    assert isinstance(kept := best.model, Network)
    return replace(best, model=replace(kept, weights=[weight.astype(float) for weight in kept.weights]))


def _widths(rows: int, inputs: int, classes: int) -> list[int]:
    """More classes have more boundaries to hold, and more rows or inputs show finer ones."""
    if classes > 16:
        return [128, 128]
    return [96, 64] if classes > 4 or rows > 10_000 or inputs > 32 else [64, 48]


def _schedule(rows: int, rotated: bool) -> tuple[int, int]:
    """The rows in a batch, and the number of steps."""
    if rotated:
        batch = int(np.clip(rows // 16, 128, 512))
        return batch, int(np.clip(20 * rows / batch, 400, 1600))
    batch = int(np.clip(rows // 64, min(128, rows), 512))
    return batch, int(np.clip(30 * rows / batch, np.clip(2 * rows, 150, 800), 4000))


def _batches(lesson: Lesson, y: np.ndarray, size: int, rng: np.random.Generator) -> Iterator[Batch]:
    """Endless batches, one for each network, none of which holds a row that its network is judged on."""
    n, seen = len(lesson.x), np.stack([lesson.seen_by(k) for k in range(lesson.twins)])
    pool = np.flatnonzero(seen.any(0))
    chance = None if lesson.weights is None else lesson.weights[pool] / lesson.weights[pool].sum()
    count = max(16 * size, min(n, 250_000 // lesson.x.shape[1]))
    while True:
        order = np.resize(rng.permutation(pool), max(count, len(pool)))
        order = order if chance is None else rng.choice(pool, len(order), p=chance)
        for rows in np.array_split(order, len(order) // count):
            x = with_constant(softened(lesson.features(lesson.draw(rows, rng))))
            allowed = [np.flatnonzero(own[rows]) for own in seen]
            length = max(sum(map(len, allowed)) // len(seen) // size, 1)
            picks = np.stack([np.resize(rng.permutation(own), (length, size)) for own in allowed], axis=1)
            for chosen in picks:
                yield x.take(chosen, 0).mT, partial(pull_towards, y[rows[chosen]], squared=lesson.squared)
