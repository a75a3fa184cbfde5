"""The main job for images: fit the camera, train one network for both domains, and assess it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import bdtrc

from lecam.data.findings import Finding
from lecam.kernels import Chain
from lecam.kernels.base import seeded
from lecam.results.labels import with_labels_needed
from lecam.results.record import Record, Settings
from lecam.risk.losses import Loss
from lecam.vision.assessment import Examiner
from lecam.vision.augmenting import is_mirror_safe
from lecam.vision.checkpoints import Checkpoint
from lecam.vision.classifier import Classifier, learner_kind, new_classifier, wrapped
from lecam.vision.devices import device_named
from lecam.vision.fitting import Camera, fit_camera
from lecam.vision.lessons import Joint, Lesson
from lecam.vision.models import Models, Reading, Router, fit_sharpness
from lecam.vision.options import ImageOptions
from lecam.vision.problem import ImageProblem
from lecam.vision.restoring import fit_restorer
from lecam.vision.training import Course, default_epochs, train
from lecam.vision.verdict import Judgement, judge

Progress = Callable[[str], None]
TRAINING_PIXELS = 2**23
"""The most in one batch."""
_REMEDIES = {
    "none": ("source-only", "No change of camera was found, so the network is trained on the source as it is."),
    "class-shares": ("class-shares", "Only the class shares differ, so the probabilities are corrected for them."),
    "sensor": ("simulate", "One network is trained on clean images and on fresh simulations of the target's camera."),
}


@dataclass(frozen=True)
class Adapted:
    """The outcome of a run. Its checkpoint is to be deleted once the result is safe."""

    record: Record
    models: Models
    kernel: Chain
    loss: Loss
    checkpoint: Checkpoint | None


def adapt(problem: ImageProblem, options: ImageOptions, progress: Progress = lambda stage: None) -> Adapted:
    """Run the whole job. The target's labels are not in the problem, and so cannot steer it."""
    loss, seed, classes = options.loss_for(problem.outcome), options.seed, problem.outcome.count
    own = options.source_model and wrapped(options.source_model, problem.sample, classes, problem.source.size)
    network, course = prepare(problem, options)
    progress("Fitting the camera")
    choice = "none" if options.assume == "class-shares" and options.kernel == "auto" else options.kernel
    camera = fit_camera(problem.source, problem.y, problem.target, choice, seed)
    with seeded(seed):
        network.restorer = fit_restorer(problem.sample, camera.kernel, network.prepared)
    flags = _seen_before(network, problem) if course.kind == "own" else []
    checked, lesson = problem.target.shuffled(seed), Lesson(camera.kernel)
    if options.joint:
        taught, checked = np.array_split(checked, 2) if len(checked) > 1 else (checked, checked)
        lesson = Joint(camera.kernel, problem.target, taught)
    checkpoint = _checkpoint(problem, options, network, lesson, course)
    train(network, lesson, course, progress, checkpoint)

    progress("Estimating the risk")
    examiner = Examiner.of(problem, network, camera.kernel, loss, checked, options.alpha, seed)
    reading, losses = _on_source(own or network, problem, loss)
    y = problem.y[problem.held]
    weights = loss.weights(y, (problem.shares / np.bincount(y))[y])
    source_risk, constant_risk = (
        float(np.average(v, weights=weights)) for v in (losses, loss.of_best_constant(y, weights))
    )
    budget = (source_risk + constant_risk) / 2 if options.max_risk is None else float(options.max_risk)
    judgement = judge(examiner, camera, options, budget, flags)
    findings, unadapted = [*problem.findings, *_findings(judgement, camera)], None
    if own:
        clean = np.average(_on_source(network, problem, loss)[1], weights=weights)
        findings.append(_own_model(float(clean)))
        if judgement.evidence.label_free:
            unadapted = examiner.outlook_of(own, reading, camera.kernel, judgement.mismatch.unexplained).risk

    gate = {name: getattr(options, name) for name in ("alpha", "tolerance", "gamma", "assume", "seed")}
    learner = (
        type(options.learner).__name__ if course.kind == "own" else Path(options.learner).name.replace("auto", "small")
    )
    shares = dict(zip(map(str, problem.outcome.classes or ()), examiner.reading.shares.tolist(), strict=True))
    record = Record(
        "classification",
        "label",
        *_REMEDIES[judgement.kind],
        settings=Settings(loss.name, budget, options.max_risk is not None, learner=learner, **gate),
        evidence=judgement.evidence,
        unadapted=unadapted,
        source_risk=source_risk,
        constant_risk=constant_risk,
        simulator=camera.kernel.describe() | {"shares": shares if examiner.reading.offsets.any() else None},
        explanations=[judgement.explanation()],
        by_class=_by_class(problem, np.bincount(y, losses) / np.bincount(y), examiner, judgement),
        repairs={},
        rows={"source": len(problem.source), "target": len(problem.target), "labelled": 0, "held_out": len(y)},
        shift_assumptions=judgement.assumptions(options),
        fit_checks=judgement.checks(options.tolerance),
        fit_findings=findings,
        loss_variation=judgement.outlook.variation,
        field="images",
        one_model=not own,
    )
    router = Router.fit(network, problem.source, problem.target, seed) if len(camera.kernel) else None
    models = Models(network, own, {"source": reading, "target": examiner.reading}, router)
    return Adapted(with_labels_needed(record, loss), models, camera.kernel, loss, checkpoint)


def prepare(problem: ImageProblem, options: ImageOptions) -> tuple[Classifier, Course]:
    """The untrained network, and its course."""
    with seeded(options.seed):
        network = new_classifier(options.learner, problem.sample, problem.outcome.count, options.size)
    network.mirror = (
        is_mirror_safe(problem.source, problem.y, problem.train) if options.mirror is None else options.mirror
    )
    kind = learner_kind(options.learner)
    epochs = options.epochs or default_epochs(len(problem.train), kind)
    largest = int(np.clip(TRAINING_PIXELS // max(map(math.prod, (network.size, problem.source.size))), 2, 128))
    device = device_named(options.device)
    return network, Course(problem.source, problem.y, problem.train, epochs, kind, device, options.seed, largest)


def _checkpoint(
    problem: ImageProblem, options: ImageOptions, network: Classifier, lesson: Lesson, course: Course
) -> Checkpoint | None:
    if options.checkpoints is None:
        return None
    weights = [value.float().numpy() for part in (network.body, lesson) for value in part.state_dict().values()]
    settings = (course.epochs, course.seed, network.size, network.mirror, options.joint, lesson.kernel.describe())
    return Checkpoint(
        Path(options.checkpoints), [problem.source.prints, problem.y, problem.target.prints, *weights, settings]
    )


def _seen_before(network: Classifier, problem: ImageProblem) -> list[Finding]:
    """A module that already knows the classes may have been trained on the images that are meant to test it."""
    y = problem.y[problem.held]
    hits = (network.logits(problem.source.batches(problem.held), "source").argmax(1) == y).sum()
    chance = np.bincount(y).max() / len(y)
    if bdtrc(hits - 1, len(y), (2 * chance + 1) / 3) > 0.01:
        return []
    message = (
        "The learner already knows these classes, so it may have seen the images that would test it, and only target "
        "labels can tell the risk. To keep it for the source and train another for the target, give it as source_model."
    )
    return [Finding("seen_images", message)]


def _on_source(model: Classifier, problem: ImageProblem, loss: Loss) -> tuple[Reading, np.ndarray]:
    """How to read the model on clean images, and its loss on each held-out one."""
    logits, y = model.logits(problem.source.batches(problem.held), "source"), problem.y[problem.held]
    reading = Reading(fit_sharpness(logits, y), 0 * problem.shares, problem.shares, problem.source.size)
    return reading, loss.values(loss.decide(reading.probabilities(logits), problem.shares), y)


def _own_model(clean: float) -> Finding:
    message = (
        "Your source model is kept unchanged for the source. If it was trained on these images, its figures here are "
        f"too kind. The target's network has a risk of {clean:.3g} on clean images."
    )
    return Finding("source_model", message)


def _findings(judgement: Judgement, camera: Camera) -> list[Finding]:
    message = "The simulator shown is the best found, but it does not match the target; do not rely on its figures."
    return (
        [Finding(f"simulator_{judgement.status}", message)] if judgement.status != "fits" and len(camera.kernel) else []
    )


def _by_class(
    problem: ImageProblem, on_source: np.ndarray, examiner: Examiner, judgement: Judgement
) -> list[dict[str, Any]]:
    columns = {"source_share": problem.shares, "source_risk": on_source}
    if judgement.evidence.label_free:
        columns |= {"target_share": examiner.reading.shares, "target_risk": judgement.outlook.by_class}
    return [
        {"class": name, "target_share": None, "target_risk": None}
        | {key: float(values[k]) for key, values in columns.items()}
        for k, name in enumerate(problem.outcome.classes or ())
    ]
