"""The result for images."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from lecam.api.result import Result
from lecam.data.files import read_table
from lecam.data.findings import Finding, listing
from lecam.data.kinds import holds_images
from lecam.data.names import require
from lecam.data.outcome import Outcome
from lecam.data.trust import Trusted
from lecam.errors import InputError
from lecam.kernels.saving import thaw, thaw_module
from lecam.report.cameras import camera_steps
from lecam.report.terminal import summary
from lecam.results import archive, folder
from lecam.results.labels import Labelled, with_labels
from lecam.results.record import Record
from lecam.risk.losses import Loss
from lecam.vision import kernels
from lecam.vision.gallery import Gallery
from lecam.vision.images import Images
from lecam.vision.labels import listed_images, target_codes
from lecam.vision.models import Models, Reading, Router
from lecam.vision.reading import read_images
from lecam.vision.simulator import ImageSimulator
from lecam.vision.writing import check_image_output, write_images


@dataclass(frozen=True)
class ImageContents:
    """Everything in a result but its record.

    `networks` (lecam's, then the user's or None) and `kernel` are frozen. `order` numbers the target's images as in
    `to_label.csv`, and `answers` are each network's for all of them, so that a filled-in list certifies by itself.
    """

    outcome: Outcome
    loss: Loss
    networks: list[Any]
    readings: dict[str, Reading]
    router: Router | None
    kernel: list[Any]
    own_classes: list[str]
    gallery: Gallery
    source_prints: np.ndarray
    target_prints: np.ndarray
    target_files: list[str] | None
    order: np.ndarray
    answers: list[np.ndarray]

    def decide(self, probabilities: np.ndarray, domain: str) -> np.ndarray:
        """The class codes to answer with."""
        return self.loss.decide(probabilities, self.readings["source" if domain == "mixed" else domain].shares)

    def tabulate(self, images: Images, probabilities: np.ndarray, domain: str) -> pd.DataFrame:
        """Each image's file or number, its label as it was spelt, and the class probabilities."""
        answers = self.outcome.columns(self.decide(probabilities, domain), probabilities)
        return pd.DataFrame(images.identifiers() | answers)


# The class names and their fields are part of the saved format.
_KINDS = {kind.__name__: kind.__module__ for kind in (ImageContents, Outcome, Loss, Reading, Router, Gallery)}


class ImageResult(Result):
    """One network for both cameras, the simulator of the poor one, and what is known of the risk."""

    def __init__(
        self,
        record: Record,
        contents: ImageContents,
        tables: dict[str, pd.DataFrame | Path],
        trusted: Trusted,
        inputs: Iterable[Path] = (),
        models: Models | None = None,
    ) -> None:
        super().__init__(record, tables, inputs)
        self._contents, self._trusted = contents, trusted
        if models is None:
            network, own = (frozen and thaw_module(frozen, trusted) for frozen in contents.networks)
            models = Models(network, own, contents.readings, contents.router)
        self.models = models

    @property
    def classes(self) -> list[Any] | None:
        """The classes, in the order of the probabilities."""
        return self._contents.outcome.classes

    @cached_property
    def simulator(self) -> ImageSimulator:
        """The fitted camera, with `describe()` and `sample(images)`. Calling it makes it a transform."""
        kernel = thaw(self._contents.kernel, self._trusted, kernels.KINDS).requires_grad_(False)
        return ImageSimulator(kernel, self.models.size("source"), self.record.simulator["shares"])

    def read(self, images: Any, domain: str = "target") -> Images:
        """Read images as this domain's were read."""
        return read_images(images, size=self.models.size(domain))

    def predict(self, images: Any, domain: str = "target") -> np.ndarray:
        """Labels for a folder, file or array of images from the "target", the "source", or either ("mixed")."""
        return self._contents.outcome.decode(self._contents.decide(self.predict_proba(images, domain), domain))

    def predict_proba(self, images: Any, domain: str = "target") -> np.ndarray:
        """Class probabilities, in the order of `classes`."""
        return self.models.probabilities(self.read(images, domain), domain)

    def predictions(self, images: Any, domain: str = "target") -> pd.DataFrame:
        """The table that `lecam predict` writes: each image's file or number, `prediction`, and class probabilities."""
        images = self.read(images, domain)
        table = self._contents.tabulate(images, self.predict_proba(images, domain), domain)
        table.attrs["notes"] = [finding.message for finding in images.findings]
        if self.models.seem_from_the_other(images, domain):
            other = "source" if domain == "target" else "target"
            table.attrs["notes"].append(f"These images look like the {other}'s. If they are, use --domain {other}.")
        return table

    def write_simulated(self, images: Any, output: str | os.PathLike[str], seed: int = 0) -> int:
        """Write source images as the poor camera would take them, to an npz file or a new folder; count them."""
        check_image_output(Path(output))
        images = self.read(images, "source")
        write_images(self.simulator.sample(images, seed), images, Path(output))
        return len(images)

    def certify(self, labelled: Any, *, random_sample: bool = False) -> Self:
        """Update the verdict with `to_label.csv`, filled in from the top, or with labelled target images.

        Those must be the top of that list, or declared a `random_sample`. Give all the labels so far, each time.
        """
        contents, findings = self._contents, []
        spelt, prints, answers = self._from_images(labelled) if holds_images(labelled) else self._from_list(labelled)
        if ((y := target_codes(contents.outcome, spelt, "the labels")) < 0).any():
            message = f"The source has no class {listing(spelt[y < 0].unique().tolist())}. Check the spelling."
            findings.append(Finding("unknown_labels", message))
        if (seen := np.isin(prints, contents.source_prints)).any():
            message = f"Labelled images that are in the source cannot certify: {seen.sum():,} are left out."
            findings.append(Finding("labels_trained_on", message))
        y, prints, answers = y[~seen], prints[~seen], [each[~seen] for each in answers]
        is_top = np.array_equal(np.sort(prints), np.sort(contents.target_prints[contents.order[: len(prints)]]))
        labels = Labelled(y, answers[0], answers[-1], prints, prints, random_sample or is_top)
        self.record = with_labels(self.record, contents.loss, labels, findings)
        return self

    def report(self) -> str:
        """The self-contained HTML report."""
        from lecam.report.images import image_report

        return image_report(self.record, self._contents.gallery)

    def __str__(self) -> str:
        return summary(self.record, [", then ".join(steps)] if (steps := camera_steps(self.record.simulator)) else [])

    @classmethod
    def open(cls, path: Path, record: Record, trusted: Trusted) -> Self:
        with folder.reading(path, folder.MODEL):
            contents = archive.unpack((path / folder.MODEL).read_bytes(), _KINDS, [].__getitem__)
            trusted.require(contents.own_classes)
            return cls(record, contents, folder.saved_tables(path), trusted)

    def _write_models(self, draft: Path) -> None:
        (draft / folder.MODEL).write_bytes(archive.pack(self._contents, _KINDS))

    def _from_images(self, labelled: Any) -> tuple[pd.Series, np.ndarray, list[np.ndarray]]:
        """The labels that are filled in, with their images' fingerprints and each network's answers."""
        images = self.read(labelled)
        if images.labels is None:
            raise InputError(f"The images in {images.name} have no labels; put each class in a subfolder of its own.")
        rows = self._filled(images.labels, images.name)
        domains = ("target", "source")[: len(self._contents.answers)]
        answers = [self._contents.decide(self.models.probabilities(images, d, rows), d) for d in domains]
        return images.labels.iloc[rows], images.prints[rows], answers

    def _from_list(self, labelled: Any) -> tuple[pd.Series, np.ndarray, list[np.ndarray]]:
        """The same from `to_label.csv`, or another table of files and labels."""
        table, contents = read_table(labelled, as_text=True), self._contents
        labels = table.frame[require("label", list(table.frame), table.name)]
        filled = self._filled(labels, table.name)
        rows = listed_images(table, filled, contents.target_files, len(contents.target_prints))
        return labels.iloc[filled], contents.target_prints[rows], [answers[rows] for answers in contents.answers]

    def _filled(self, labels: pd.Series, where: str) -> np.ndarray:
        if not len(rows := np.flatnonzero(~np.isnan(target_codes(self._contents.outcome, labels, where)))):
            raise InputError(f"There are no labels in {where}.")
        return rows
