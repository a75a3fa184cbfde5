"""The experiments of Akdemir (2025), rerun beside the published figures.

To add one, list it here and write a module of that name (with underscores) whose `run` returns a
`Reproduction`. Its keyword arguments, annotated with `Option`, become the command's options.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from lecam.errors import InputError
from lecam.reproductions.base import Reproduction, options_of

REPRODUCTIONS = {
    "gaussian": "One noisy dimension in 20: source-only, invariant and Le Cam regression.",
    "sufficiency": "A sufficient statistic simulates the whole sample; others do not.",
    "quantisation": "Deficiency and risk inflation over bin widths from 0.1 to 5.",
    "invariance-trap": "An invariant encoder drops a useful dimension, and loses on the source.",
    "proxy-blindness": "Wide-bandwidth MMD misses a total variation of 0.40; the gate does not.",
    "consistency": "The error of the estimated deficiency as samples grow.",
    "cifar10": "Blurred, noisy CIFAR-10: Le Cam against source-only and the invariance methods.",
    "control-1d": "One noisy sensor: naive, invariant, static and Kalman controllers.",
    "control-2d": "A clean and a noisy sensor: the same four controllers.",
    "hopper": "Hopper through noisy sensors: naive, randomised and Le Cam agents.",
    "hla": "Fifteen HLA haplotypes from low-resolution typings, beside the Bayes-optimal answer.",
}


def runner(name: str) -> Callable[..., Reproduction]:
    """The function behind a reproduction's name."""
    if name not in REPRODUCTIONS:
        raise InputError(f"There is no reproduction {name!r}; choose from {', '.join(REPRODUCTIONS)}.")
    return import_module(f"{__name__}.{name.replace('-', '_')}").run


def reproduce(name: str, *, seed: int = 0, **options: Any) -> Reproduction:
    """Run one reproduction, with options that vary its planted values."""
    run = runner(name)
    known = options_of(run)
    for key, value in options.items():
        if key not in known:
            raise InputError(f"{name} has no option {key!r}; it has {', '.join(known)}.")
        known[key].check(key, value)
    return run(seed=seed, **options)
