"""The blend for a numeric outcome measured by two spectrometers. Importing it imports torch."""

from dataclasses import replace

import numpy as np

from lecam.baselines.blend import Blend, Member, Train
from lecam.baselines.moments import Scale
from lecam.baselines.views import MIN_CELLS, View, scaled_view
from lecam.kernels import draw
from lecam.learners.models import Model
from lecam.simulators.spectra import fit_spectral

MAX_COPIES = 20
MAX_CELLS = 2_000_000


def fit_spectral_blend(
    train: Train,
    source: np.ndarray,
    y: np.ndarray,
    target: np.ndarray,
    *,
    source_model: Model | None = None,
    seed: int = 0,
) -> Blend:
    """Average per-domain centring, per-domain scaling and a model trained on simulated target spectra.

    It assumes that both instruments saw one population. Spectra as read get no weight, because a
    calibration magnifies offsets far smaller than the distances between specimens.
    """
    model = train(source, y) if source_model is None else source_model
    numeric = np.ones(source.shape[1], dtype=bool)
    if len(target) < MIN_CELLS:
        return Blend([Member("the source model", 1.0, model)], numeric)
    kernel = fit_spectral(source, target)
    rows = np.tile(np.arange(len(source)), np.clip(MAX_CELLS // source.size, 1, MAX_COPIES))
    scale = Scale.of(source)
    as_read = View(numeric, scale.centre, np.ones_like(scale.centre), np.zeros_like(scale.centre))
    scaled = scaled_view(as_read, target, scale)
    centred = replace(as_read, fill=scaled.fill, offset=scale.centre - scaled.fill)
    members = [
        Member("target centred on the source", 1 / 3, model, centred),
        Member("target scaled to the source", 1 / 3, model, scaled),
        Member("trained on simulated spectra", 1 / 3, train(draw(kernel, source[rows], seed), y[rows])),
    ]
    return Blend(members, numeric)
