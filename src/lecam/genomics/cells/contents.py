"""What a result's model file holds."""

from dataclasses import dataclass

import numpy as np

from lecam.genomics.cells.answers import Answers, Queue
from lecam.genomics.cells.kernel import CountKernel
from lecam.genomics.cells.model import Annotator, Blend, Model, Voices
from lecam.genomics.cells.simulator import CellSimulator, Reading


@dataclass(frozen=True)
class Picture:
    """Simulated and target cells on their three leading principal components, and the target's answers."""

    simulated: np.ndarray
    target: np.ndarray
    answers: np.ndarray


@dataclass(frozen=True)
class Contents:
    """Everything that a result needs besides its record."""

    model: Model
    simulator: CellSimulator
    queue: Queue
    picture: Picture


# The classes' names and fields are part of the saved format.
KINDS = {
    kind.__name__: kind.__module__
    for kind in (
        Contents,
        Model,
        Annotator,
        Voices,
        Blend,
        CellSimulator,
        CountKernel,
        Reading,
        Queue,
        Answers,
        Picture,
    )
}
