"""Find a change of framing from the mean image, which shows it wherever the subjects are centred."""

import numpy as np
import torch
from scipy.optimize import minimize, nnls
from torch import Tensor

from lecam.vision.kernels import Zoom
from lecam.vision.kernels.optics import resized, smoothed

SIDE = 32
MOST_CLASSES = 30


def fit_zoom(source: Tensor, classes: np.ndarray | None, target: Tensor) -> Zoom | None:
    """The zoom that makes some mix of the source's class means most like the target's mean, if it is clearly needed.

    Both are grey thumbnails. Brightness and contrast are left free, and so is a little blur.
    """
    if any(side.mean(0).std() < 0.3 * side.std() + 1e-6 for side in (source, target)):
        return None
    if classes is None or len(np.unique(classes)) > MOST_CLASSES:
        classes = np.zeros(len(source))
    means = torch.stack([source[classes == name].mean(0) for name in np.unique(classes)])
    wanted = _centred(target.mean(0, keepdim=True))[:, 0]

    def unexplained(settings: np.ndarray) -> float:
        moved = resized(_zoom(settings)(means, torch.Generator()), target.shape[2:], "area")
        blurred = smoothed(moved, torch.ones(3) / 3)
        maps = _centred(torch.cat([moved, blurred, smoothed(blurred, torch.ones(5) / 5)]))
        return min(nnls(maps, sign * wanted)[1] for sign in (1, -1)) ** 2 / (wanted @ wanted)

    starts = [np.array([scale, scale, 0, 0]) for scale in np.linspace(-0.7, 0.7, 11)]
    start = min(starts, key=unexplained)
    simplex = np.vstack([start, start + 0.05 * np.eye(4)])
    options = {"initial_simplex": simplex, "xatol": 2e-3, "fatol": 1e-4}
    best = minimize(unexplained, start, method="Nelder-Mead", options=options)
    return _zoom(best.x) if best.fun < min(unexplained(np.zeros(4)) / 2 - 0.02, 0.3) else None


def _zoom(settings: np.ndarray) -> Zoom:
    return Zoom(np.exp(settings[:2]).round(4).tolist(), settings[2:].round(4).tolist()).requires_grad_(False)


def _centred(maps: Tensor) -> np.ndarray:
    columns = maps.flatten(1).T.double().numpy()
    return columns - columns.mean(0)
