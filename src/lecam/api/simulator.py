"""Fit a simulator alone."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from lecam.api.inputs import read_inputs
from lecam.data.kinds import are_images
from lecam.data.problem import Roles
from lecam.simulators.fitting import fit_candidate
from lecam.simulators.matching import DEFAULT_DIVERGENCE


def fit_simulator(
    source: Any,
    target: Any,
    kernel: Any = "auto",
    *,
    label: str | None = None,
    id: Sequence[str] = (),
    ignore: Sequence[str] = (),
    group: str | None = None,
    pairs: tuple[Any, Any] | None = None,
    fit_kernel: bool | None = None,
    divergence: str = DEFAULT_DIVERGENCE,
    max_side: int | None = None,
    seed: int = 0,
) -> Any:
    """Learn the kernel that turns source rows into rows like the target's.

    `kernel` is "auto", parts such as "gain+noise", or a kernel object. With the source's `label`, class shares
    are fitted too, so that a different mix of classes is not mistaken for a different sensor. The simulator is
    not tested against the target here; `diagnose` and `transfer` do that. A kernel object that is fitted is
    matched to the target by the named `divergence`, such as "energy" or "multiscale-mmd".

    Images are given as to `transfer`, labels or not, and read at no more than `max_side` pixels a side.
    """
    if are_images(source, target, label=label, id=id, ignore=ignore, group=group, pairs=pairs, fit_kernel=fit_kernel):
        from lecam.api.images import fit_image_simulator

        return fit_image_simulator(source, target, kernel, seed, max_side)
    names = [f"x{j}" for j in range(source.shape[-1])] if hasattr(source, "dtype") else []  # an array is all features
    problem = read_inputs(source, target, Roles(label, None, id, ignore, names, group), seed, pairs=pairs).problem
    simulator = fit_candidate(problem, kernel, fit_kernel, seed, divergence).simulator(problem)
    return replace(simulator, findings=[*problem.findings, *simulator.findings])
