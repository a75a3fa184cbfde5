"""CIFAR-10 through a blurry, noisy camera: lecam against source-only training and the invariance methods."""

import time
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import numpy as np

from lecam.errors import InputError
from lecam.experiments.hierarchy import posterior_gaps
from lecam.kernels import Chain
from lecam.reproductions.base import Option, Reproduction, Row
from lecam.vision import Blur, Clip, ImageSimulator, Noise, comparison, read_images
from lecam.vision.images import Images
from lecam.vision.models import Models
from lecam.vision.options import ImageOptions
from lecam.vision.problem import pose
from lecam.vision.run import adapt

if TYPE_CHECKING:
    from matplotlib.figure import Figure

METHODS = (*comparison.WEIGHTS, "lecam")
PUBLISHED = {"source-only": (81.0, 17.5), "cyclegan": (46.3, 34.7), "lecam": (81.2, 26.5)}
UNLABELLED = 0.4
"""The share of the test images that the methods see, degraded and unlabelled. The rest are scored."""


def run(
    *,
    data: Annotated[
        Path | None, Option("A folder with train*.npz and test.npz, or with the official .bin files.")
    ] = None,
    blur: Annotated[float, Option("The blur, in pixels.", 0, 5)] = 0.5,
    noise: Annotated[float, Option("The noise, where white is 1.", 0, 1)] = 0.1,
    epochs: Annotated[float, Option("Passes over the source, for lecam; the others get equal time.", 0.01, 1000)] = 22,
    methods: Annotated[str, Option("The methods to run, joined by commas.")] = ",".join(METHODS),
    device: Annotated[str, Option("Where to train.")] = "auto",
    seed: int = 0,
) -> Reproduction:
    """Train each method, and score it on clean and degraded copies of images that none has seen."""
    if unknown := set(names := [name.strip() for name in methods.split(",")]) - set(METHODS):
        raise InputError(f"There is no method {unknown.pop()!r}; choose from {', '.join(METHODS)}.")
    options, (source, (clean, y)) = ImageOptions(epochs=epochs, device=device, seed=seed), read_cifar(data)
    poor = ImageSimulator(Chain(Blur(blur), Noise(noise), Clip())).sample(clean, seed + 1)
    seen = round(UNLABELLED * len(y))
    problem, scored = pose(source, poor[:seen], seed)[0], (Images(clean[seen:]), Images(poor[seen:]), y[seen:])
    rows, start = [], time.process_time()
    for name, models in comparison.baselines([name for name in names if name != "lecam"], problem, options):
        rows += _scores(name, models, time.process_time() - start, *scored)
        start = time.process_time()
    if "lecam" in names:
        adapted = adapt(problem, options)
        rows += _scores("lecam", adapted.models, time.process_time() - start, *scored)
        found = {step["kind"]: step.get("std") for step in adapted.record.simulator["steps"]}
        rows += [Row("lecam", kind, found.get(kind, 0), value) for kind, value in (("blur", 0.43), ("noise", 0.12))]
        if (risk := adapted.record.risk.estimate) is not None:
            rows.append(Row("lecam", "estimated_accuracy", 100 * (1 - risk)))
    if (blur, noise) != (0.5, 0.1):
        rows = [Row(row.method, row.metric, row.value) for row in rows]
    return Reproduction(rows, _notes(rows, len(source[1]), seen, len(y) - seen), partial(_draw, rows))


def read_cifar(folder: Path | None) -> list[tuple[np.ndarray, np.ndarray]]:
    """The training and the test images, with their labels."""
    if folder is None:
        raise InputError("Give --data, a folder with CIFAR-10: train*.npz and test.npz, or the official .bin files.")
    for patterns, read in (
        (("train*.npz", "test*.npz"), _read_npz),
        (("data_batch_*.bin", "test_batch.bin"), _read_bin),
    ):
        if all(groups := [sorted(Path(folder).rglob(pattern)) for pattern in patterns]):
            return [tuple(map(np.concatenate, zip(*map(read, files), strict=True))) for files in groups]  # type: ignore[misc]
    raise InputError(f"{folder} has neither train*.npz and test.npz, nor data_batch_*.bin and test_batch.bin.")


def _read_npz(path: Path) -> tuple[np.ndarray, np.ndarray]:
    if (images := read_images(path)).labels is None:
        raise InputError(f"{path} has no array named labels.")
    return images.pixels, images.labels.to_numpy()


def _read_bin(path: Path) -> tuple[np.ndarray, np.ndarray]:
    values = np.fromfile(path, np.uint8)
    if not len(values) or len(values) % 3073 or values[::3073].max() > 9:
        raise InputError(f"{path} is not a CIFAR-10 batch, of records of one label and 3,072 pixels.")
    records = values.reshape(-1, 3073)
    return records[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1), records[:, 0]


def _scores(name: str, models: Models, seconds: float, clean: Images, poor: Images, y: np.ndarray) -> list[Row]:
    posteriors = models.probabilities(clean, "source"), models.probabilities(poor, "target")
    truth, published = np.unique(y, return_inverse=True)[1], PUBLISHED.get(name, (None, None))
    rows = [
        Row(name, f"{kind}_accuracy", 100 * float(np.mean(posterior.argmax(1) == truth)), value)
        for kind, posterior, value in zip(("clean", "degraded"), posteriors, published, strict=True)
    ]
    if models.router:
        for kind, images in (("clean", clean), ("degraded", poor)):
            rows.append(
                Row(
                    name,
                    f"{kind}_routed_rightly",
                    100 * np.mean(models.router.is_target(models.network, images) == (images is poor)),
                )
            )
    return [
        *rows,
        Row(name, "ratio_distortion", float(posterior_gaps(*posteriors)[1].mean())),
        Row(name, "cpu_seconds", seconds),
    ]


def _notes(rows: list[Row], source: int, seen: int, scored: int) -> str:
    clean = {row.method: row.value for row in rows if row.metric == "clean_accuracy"}
    notes = (
        f"Accuracy is in percent, from {source:,} source, {seen:,} unlabelled target and {scored:,} scored images. "
        "ratio_distortion is the mean range, over classes, of the log ratio of a method's posteriors for an image "
        "clean and degraded; 0 would lose nothing. The paper used ResNet-18, and may have degraded its images more."
    )
    if kept := [name for name in ("coral", "mmd", "dann", "cyclegan") if clean.get(name, 0) > max(clean.values()) - 15]:
        notes += f" No collapse on clean images, as published for CycleGAN, is seen for {', '.join(kept)}."
    return notes


def _draw(rows: list[Row], figure: "Figure") -> None:
    values = {(row.method, row.metric): row for row in rows}
    names, (left, right) = list(dict.fromkeys(row.method for row in rows)), figure.subplots(1, 2)
    for k, name in enumerate(names):
        clean, poor = values[name, "clean_accuracy"], values[name, "degraded_accuracy"]
        left.plot(clean.value, poor.value, "o", color=f"C{k}", label=name)
        if clean.published and poor.published:
            left.plot(clean.published, poor.published, "o", color=f"C{k}", fillstyle="none")
    left.set(xlabel="Clean accuracy, %", ylabel="Degraded accuracy, %", title="Ours (full) and published (hollow)")
    left.legend()
    right.barh(
        names, [values[name, "ratio_distortion"].value for name in names], color=[f"C{k}" for k in range(len(names))]
    )
    right.set(xlabel="Nats; less is better", title="Likelihood-ratio distortion")
    right.invert_yaxis()
