"""The methods that lecam is compared with, each given about the time that lecam's own training takes."""

from collections.abc import Iterator
from dataclasses import replace

from lecam.kernels import Chain
from lecam.kernels.base import seeded
from lecam.vision import cyclegan, invariant
from lecam.vision.classifier import Classifier
from lecam.vision.kernels import Resize
from lecam.vision.lessons import Lesson
from lecam.vision.models import Models, Reading, fit_sharpness
from lecam.vision.options import ImageOptions
from lecam.vision.problem import ImageProblem
from lecam.vision.run import Progress, prepare
from lecam.vision.training import Course, train

WEIGHTS = {"source-only": 0.0, "adabn": 0.0, **invariant.WEIGHTS, "cyclegan": cyclegan.CYCLE}
"""Each method, and the default weight of its penalty."""


def baselines(
    methods: list[str], problem: ImageProblem, options: ImageOptions, progress: Progress = lambda stage: None
) -> Iterator[tuple[str, Models]]:
    """Train each method in turn. AdaBN takes up the source-only network, if that came before it."""
    plain = None
    for method in methods:
        progress(f"Training {method}")
        models = _renormalised(problem, plain) if plain and method == "adabn" else baseline(method, problem, options)
        plain = models.network if method == "source-only" else plain
        yield method, models


def baseline(method: str, problem: ImageProblem, options: ImageOptions, weight: float | None = None) -> Models:
    """Train one method with lecam's network, optimiser and augmentation."""
    network, course = prepare(problem, options)
    weight = WEIGHTS[method] if weight is None else weight
    if method == "cyclegan":
        return _translated(problem, network, course, weight)
    lesson = Lesson(Chain())
    if method in invariant.WEIGHTS:
        with seeded(options.seed):
            lesson = invariant.Invariant(
                method, weight, problem.target, network.look([problem.sample[:2]], "source")[1].shape[1]
            )
        course = replace(course, epochs=course.epochs / (1 + invariant.TARGET_SHARE))
    train(network, lesson, course)
    return _models(problem, network, network) if method == "source-only" else _renormalised(problem, network)


def _renormalised(problem: ImageProblem, network: Classifier) -> Models:
    """Give each domain its own batch normalisation (AdaBN), which helps every invariance method much."""
    sides = (problem.source, problem.train, "source"), (problem.target, problem.target.shuffled(0), "target")
    return _models(problem, *(invariant.normalised_for(network, *side) for side in sides))


def _translated(problem: ImageProblem, network: Classifier, course: Course, weight: float) -> Models:
    """The generators get a third of the time. The network trains on round trips, and sees the target translated."""
    steps = max(round(course.epochs * len(course.rows) / 3 / cyclegan.COST), 1)
    there, back = cyclegan.fit_translators(problem, network, steps, weight, course.seed)
    network.restorer = back
    train(network, Lesson(Chain(Resize(network.size, "bilinear"), there)), replace(course, epochs=course.epochs * 0.6))
    return _renormalised(problem, network)


def _models(problem: ImageProblem, for_source: Classifier, for_target: Classifier) -> Models:
    sharpness = fit_sharpness(
        for_source.logits(problem.source.batches(problem.held), "source"), problem.y[problem.held]
    )
    sides = {"source": problem.source, "target": problem.target}
    readings = {name: Reading(sharpness, 0 * problem.shares, problem.shares, side.size) for name, side in sides.items()}
    return Models(for_target, for_source, readings, None)
