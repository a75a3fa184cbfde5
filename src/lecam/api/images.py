"""The main job and the simulator alone, for images."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from torch import nn

from lecam.adaptation.comparison import scored
from lecam.api.image_result import ImageContents, ImageResult
from lecam.data.findings import Finding, listing
from lecam.data.names import codes, text
from lecam.data.trust import Trusted
from lecam.errors import InputError
from lecam.kernels.base import seeded
from lecam.kernels.saving import freeze, freeze_module, own_classes
from lecam.results import archive, folder
from lecam.vision.classifier import learner_kind
from lecam.vision.comparison import WEIGHTS, baselines
from lecam.vision.fitting import fit_camera
from lecam.vision.gallery import Gallery
from lecam.vision.images import Images
from lecam.vision.kernels import KINDS
from lecam.vision.labels import classes_of, target_codes
from lecam.vision.networks import pretrained
from lecam.vision.options import ImageOptions
from lecam.vision.problem import ImageProblem, pose
from lecam.vision.reading import read_images
from lecam.vision.run import Adapted, adapt
from lecam.vision.simulator import ImageSimulator
from lecam.vision.sizes import MAX_SIDE

MOST_TO_LABEL = 20_000


def transfer_images(
    source: Any,
    target: Any,
    output: str | os.PathLike[str] | None,
    overwrite: bool,
    random_sample: bool,
    progress: Callable[[str], None],
    options: dict[str, Any],
) -> ImageResult:
    """See `lecam.transfer`."""
    settings = _settings(options)
    inputs = folder.paths_among([source, target, settings.kernel, settings.learner, settings.loss])
    if output is not None:
        folder.check_destination(Path(output), overwrite, inputs)
        settings = replace(settings, checkpoints=settings.checkpoints or Path(output).absolute().parent)
        _check_savable(settings.learner, settings.source_model, settings.kernel)
    progress("Reading the images")
    problem, labelled = pose(source, target, settings.seed, settings.max_side)
    has_labels = _has_labels(problem, labelled)
    adapted = adapt(problem, settings, progress)
    progress("Writing the report")
    result = _assemble(problem, adapted, settings.seed, inputs)
    if has_labels:
        result.certify(labelled, random_sample=random_sample)
    if output is not None:
        result.save(output, overwrite=overwrite)
    if adapted.checkpoint:
        adapted.checkpoint.path.unlink(missing_ok=True)
    return result


def compare_images(source: Any, target: Any, progress: Callable[[str], None], options: dict[str, Any]) -> pd.DataFrame:
    """See `lecam.compare`."""
    settings = _settings(options)
    progress("Reading the images")
    problem, labelled = pose(source, target, settings.seed, settings.max_side)
    y = target_codes(problem.outcome, labelled.labels, labelled.name) if _has_labels(problem, labelled) else None
    adapted = adapt(problem, settings, progress)
    trained = dict(baselines(list(WEIGHTS), problem, settings, progress)) | {"lecam": adapted.models}
    answers = {
        name: adapted.loss.decide(models.probabilities(problem.target, "target"), models.readings["target"].shares)
        for name, models in trained.items()
    }
    return scored(answers, adapted.record, adapted.loss, y, problem.target.prints)


def fit_image_simulator(source: Any, target: Any, kernel: Any, seed: int, max_side: int | None) -> ImageSimulator:
    """See `lecam.fit_simulator`."""
    source, target = (read_images(side, max_side=max_side or MAX_SIDE) for side in (source, target))
    has_classes = source.labels is not None and source.labels.nunique() > 1
    camera = fit_camera(source, classes_of(source)[1] if has_classes else None, target, kernel, seed)
    return ImageSimulator(camera.kernel, source.size, None, [*source.findings, *target.findings])


def _settings(options: dict[str, Any]) -> ImageOptions:
    """The options, with any pretrained weights tried before the images are read."""
    settings = ImageOptions.of(options)
    if learner_kind(settings.learner) == "pretrained":
        with seeded(settings.seed):
            pretrained(settings.learner, 2)
    return settings


def _check_savable(*choices: Any) -> None:
    for module in (choice for choice in choices if isinstance(choice, nn.Module)):
        try:
            archive.pack(freeze_module(module), {})
        except (InputError, TypeError) as error:
            raise InputError(f"The {type(module).__name__} cannot be saved: {error}.") from error


def _has_labels(problem: ImageProblem, target: Images) -> bool:
    """Subfolders that are not named after any class, such as days, are not labels."""
    if target.labels is None:
        return False
    if np.isfinite(codes(target.labels, [text(name) for name in problem.outcome.classes or ()])).any():
        return True
    names = listing(target.labels.dropna().unique().tolist(), 3)
    message = f"None of the target's subfolders or labels ({names}) is a class. It counts as unlabelled."
    problem.findings.append(Finding("not_labels", message))
    return False


def _assemble(problem: ImageProblem, adapted: Adapted, seed: int, inputs: list[Path]) -> ImageResult:
    models, target = adapted.models, problem.target
    modules = nn.ModuleList(filter(None, [models.network, models.source_model, adapted.kernel]))
    probabilities = {
        domain: models.probabilities(target, domain) for domain in ("target", "source")[: 1 + bool(models.source_model)]
    }
    order = np.random.default_rng([seed, 1]).permutation(np.flatnonzero(~np.isin(target.prints, problem.source.prints)))
    contents = ImageContents(
        problem.outcome,
        adapted.loss,
        [model and freeze_module(model) for model in (models.network, models.source_model)],
        models.readings,
        models.router,
        freeze(adapted.kernel, KINDS),
        sorted(own_classes(modules)),
        Gallery.of(problem, adapted.kernel, seed),
        np.unique(problem.source.prints),
        target.prints,
        target.files,
        order,
        [adapted.loss.decide(p, models.readings[domain].shares) for domain, p in probabilities.items()],
    )
    waiting = order[:MOST_TO_LABEL]
    files = {"file": np.array(target.files)[waiting]} if target.files else {}
    tables: dict[str, pd.DataFrame | Path] = {
        folder.PREDICTIONS: contents.tabulate(target, probabilities["target"], "target"),
        folder.TO_LABEL: pd.DataFrame({"target_row": waiting + 1} | files | {"label": None}),
    }
    return ImageResult(
        adapted.record, contents, tables, Trusted(type(part) for part in modules.modules()), inputs, models
    )
