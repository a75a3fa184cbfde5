"""Images: `python -m benchmarks.images PART...`, of fit, chains, digits, gate, tuning and speed."""

import os
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np
import torch
from PIL import Image

import lecam
from benchmarks.cameras import CHAINS, SEEN, blurred, cifar, eight_bit, noisy
from benchmarks.common import DATA
from lecam.kernels import Chain
from lecam.vision import Blur, Clip, Noise, Quantise, comparison, read_images
from lecam.vision.images import Images
from lecam.vision.lessons import Lesson, split
from lecam.vision.options import ImageOptions
from lecam.vision.problem import pose
from lecam.vision.restoring import fit_restorer
from lecam.vision.run import prepare
from lecam.vision.simulator import degraded
from lecam.vision.training import train


def timed(work, *arguments, **options):
    start = time.process_time()
    return work(*arguments, **options), time.process_time() - start


def standard(x, rng):
    return eight_bit(noisy(blurred(x / 255, 0.5), 0.1, rng))


def outcome(result, images, y):
    risk, accuracy = result.risk, np.mean(result.predict(images) == y)
    estimate = (
        "none" if risk.estimate is None else f"{1 - risk.estimate:.3f} ({1 - risk.upper:.3f} to {1 - risk.lower:.3f})"
    )
    mismatch = result.record.explanations[0]["mismatch"]["estimate"]
    gate = f"least allowed {1 - risk.budget:.3f}, {result.verdict}, mismatch {mismatch:.2f}"
    return f"accuracy {accuracy:.3f}, estimate {estimate}, " + gate


def fit():
    """Blur and noise found, over a grid, each from other images."""
    (source, _), (clean, _) = cifar()
    for seed, (blur, noise) in enumerate(product((0.5, 1.0, 1.5), (0.02, 0.1, 0.2))):
        rng = np.random.default_rng(seed)
        target = eight_bit(noisy(blurred(rng.permutation(clean)[:2000] / 255, blur), noise, rng))
        simulator, seconds = timed(lecam.fit_simulator, source, target, seed=seed)
        found = {step["kind"]: step.get("std") for step in simulator.describe()["steps"]}
        errors = f"{found['blur'] / blur - 1:+.1%} {found['noise'] / noise - 1:+.1%}"
        print(blur, noise, errors, f"{seconds:.1f} s", list(found), flush=True)


def chains(epochs=1.5, only=None):
    """The fitted camera against the true one."""
    source, (clean, y) = cifar()
    for name in only or CHAINS:
        camera, truth = CHAINS[name]
        poor = eight_bit(camera(clean / 255, np.random.default_rng(0)))
        simulator, seconds = timed(lecam.fit_simulator, source, poor[:SEEN])
        print(name, f"fitted in {seconds:.0f} s:", [tuple(step.values()) for step in simulator.describe()["steps"]])
        for label, kernel in (("fitted", simulator), ("true", truth)):
            result = lecam.transfer(source, poor[:SEEN], kernel=kernel, epochs=epochs)
            print(" ", label, outcome(result, poor[SEEN:], y[SEEN:]), flush=True)


def digits(epochs=1):
    """MNIST to USPS, at their own sizes. The USPS training images are the target, and its test images are scored."""
    source, target, test = (
        read_images(DATA / "mnist_usps" / f"{n}.npz") for n in ("mnist_train", "usps_train", "usps_test")
    )
    result = lecam.transfer(source, target.pixels, epochs=epochs)
    print("lecam", outcome(result, test, test.labels), flush=True)
    for name, models in comparison.baselines(
        list(comparison.WEIGHTS), pose(source, target)[0], ImageOptions(epochs=epochs)
    ):
        print(name, f"{np.mean(models.probabilities(test, 'target').argmax(1) == test.labels):.3f}", flush=True)


def gate(epochs=2, only=None):
    """Targets that break the assumption, or bend it, with a quarter of the source."""
    (images, labels), (clean, y) = cifar()
    rng, source = np.random.default_rng(0), (images[::4], labels[::4])
    poor, some = standard(clean, rng), rng.random(len(y))
    covered = poor.copy()
    covered[some < 0.3, 8:24, 8:24] = 128
    cases = {
        "no shift": (source, clean, np.full(len(y), True)),
        "other class shares": (source, poor, (y % 2 == 0) | (some < 0.15)),
        "two new classes": (tuple(part[source[1] < 8] for part in source), poor, np.full(len(y), True)),
        "30% covered": (source, covered, np.full(len(y), True)),
        "upside down": (source, poor[:, ::-1], np.full(len(y), True)),
        "noise that varies": (
            source,
            eight_bit(noisy(clean / 255, 0.2 * some[:, None, None, None], rng)),
            np.full(len(y), True),
        ),
    }
    for name in only or cases:
        given, target, kept = cases[name]
        result = lecam.transfer(given, target[kept][:2000], epochs=epochs)
        print(name, outcome(result, target[kept][2000:5000], y[kept][2000:5000]), flush=True)


def tuning(epochs=0.75):
    """The baselines' weights, judged by the labels of the target images, which favours them."""
    source, (clean, y) = cifar()
    problem = pose(source, standard(clean[:SEEN], np.random.default_rng(0)))[0]
    for method, weights in {
        "coral": (0.1, 1, 10),
        "mmd": (0.3, 1, 3),
        "dann": (0.1, 0.3, 1),
        "cyclegan": (3, 10),
    }.items():
        for weight in weights:
            models, seconds = timed(comparison.baseline, method, problem, ImageOptions(epochs=epochs), weight)
            sides = (Images(clean[:2000]), "source"), (Images(problem.target.pixels[:2000]), "target")
            scores = [f"{np.mean(models.probabilities(*side).argmax(1) == y[:2000]):.3f}" for side in sides]
            print(method, weight, *scores, f"{seconds:.0f} s", flush=True)


def speed():
    """The simulation's share of training, kernels beside Pillow's, reading, and the predict command."""
    source, (clean, _) = cifar()
    problem, kernel = (
        pose(source, clean[:100])[0],
        Chain(Blur(0.5), Noise(0.1), Clip(), Quantise()).requires_grad_(False),
    )
    for name, steps in (("source only", Chain()), ("simulated", kernel)) * 2:
        network, course = prepare(problem, ImageOptions(epochs=0.1))
        network.restorer = fit_restorer(problem.sample, steps, network.prepared)
        print(
            f"training, {name}: "
            f"{1000 * timed(train, network, Lesson(steps), course)[1] / course.steps / course.batch:.2f} ms an image"
        )
    batch, rng = problem.sample[:128], np.random.default_rng(0)
    for name, steps in {"blur and noise": kernel, **{name: truth for name, (_, truth) in CHAINS.items()}}.items():
        seconds = timed(
            lambda k=steps: [
                network.prepared(degraded(k, split(batch)[1], torch.Generator()), "target") for _ in range(20)
            ]
        )[1]
        print(f"simulating and restoring, {name}: {1000 * seconds / 20 / len(batch):.3f} ms for each image trained on")
    for name, (camera, truth) in CHAINS.items():
        ours = timed(lecam.vision.ImageSimulator(truth).sample, clean[:2000])[1]
        print(f"2,000 images, {name}: {ours:.2f} s; SciPy and Pillow {timed(camera, clean[:2000] / 255, rng)[1]:.2f} s")
    with tempfile.TemporaryDirectory() as scratch:
        lecam.transfer(
            tuple(part[::20] for part in source), clean[:200], kernel=kernel, epochs=1, output=f"{scratch}/out"
        )
        for count in (10, 5000):
            (folder := Path(scratch, str(count))).mkdir()
            for k in range(count):
                Image.fromarray(clean[k]).save(folder / f"{k}.png")
            plain = timed(lambda f=folder: [np.asarray(Image.open(path)) for path in f.iterdir()])[1]
            start = children_seconds()
            subprocess.run(
                [sys.executable, "-m", "lecam", "predict", f"{scratch}/out", folder], check=True, capture_output=True
            )
            print(
                f"{count} PNG files: read in {timed(read_images, folder)[1]:.2f} s (Pillow alone {plain:.2f} s); "
                f"lecam predict {children_seconds() - start:.1f} s"
            )


def children_seconds():
    return sum(os.times()[2:4])


if __name__ == "__main__":
    for part in sys.argv[1:]:
        {work.__name__: work for work in (fit, chains, digits, gate, tuning, speed)}[part]()
