"""A point in a plane, read well along x and badly along y."""

from typing import Annotated

import numpy as np

from lecam.errors import InputError
from lecam.reproductions.base import Option, Reproduction
from lecam.reproductions.regulation import compare_controllers

PUBLISHED = {
    ("naive", "return"): -166.92,
    ("invariant", "return"): -1789.37,
    ("lecam-static", "return"): -61.65,
    ("lecam-static", "gain x"): -1,
    ("lecam-static", "gain y"): -0.34,
    ("lecam", "noise x"): 0.15,
    ("lecam", "noise y"): 2.09,
}


def run(
    *,
    noise: Annotated[str, Option("The two sensors' standard deviations, as X,Y; or Y alone.")] = "0.1,2",
    seed: int = 0,
) -> Reproduction:
    try:
        sizes = [
            float(part) for part in (noise.replace(",", " ").split() if isinstance(noise, str) else np.ravel(noise))
        ]
    except (TypeError, ValueError):
        sizes = []
    if len(sizes) not in (1, 2):
        raise InputError(f"noise must be one number, or two as in 0.1,2; not {noise!r}.")
    sizes = [0.1, *sizes][-2:]
    return compare_controllers(sizes, PUBLISHED if sizes == [0.1, 2] else {}, seed)
