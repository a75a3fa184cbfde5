"""A point on a line, read through one noisy sensor."""

from typing import Annotated

from lecam.reproductions.base import Option, Reproduction
from lecam.reproductions.regulation import compare_controllers

PUBLISHED = {
    ("naive", "return"): -48.6,
    ("invariant", "return"): -1290.2,
    ("lecam-static", "return"): -25.3,
    ("lecam-static", "gain"): -0.5,
}


def run(
    *, noise: Annotated[float, Option("The sensor's standard deviation.", 0, 20)] = 1.0, seed: int = 0
) -> Reproduction:
    return compare_controllers([noise], PUBLISHED if noise == 1 else {}, seed)
