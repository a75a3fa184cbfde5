"""What the report shows of the images."""

from dataclasses import dataclass

import numpy as np
import torch

from lecam.kernels import Chain
from lecam.vision.kernels.base import with_channels
from lecam.vision.kernels.optics import resized
from lecam.vision.pixels import as_pixels
from lecam.vision.problem import ImageProblem
from lecam.vision.simulator import degraded
from lecam.vision.statistics import ring_spectrum

SHOWN, SHOWN_SIDE = 8, 112
MEASURED, MEASURED_PIXELS = 500, 2**24


@dataclass(frozen=True)
class Gallery:
    """A few source, simulated and target images, and each side's mean spectrum at the target's size."""

    pictures: dict[str, np.ndarray]
    frequencies: np.ndarray
    spectra: dict[str, np.ndarray]

    @classmethod
    def of(cls, problem: ImageProblem, kernel: Chain, seed: int) -> "Gallery":
        """Large images show a central part, at a scale that keeps the target's pixels visible."""
        generator, target = torch.Generator().manual_seed(seed), problem.target
        count = np.clip(MEASURED_PIXELS // np.prod(problem.source.size), 2 * SHOWN, MEASURED)
        rows = problem.source.shuffled(seed)[:count]
        sides = {
            "source": problem.source.batches(rows),
            "simulated": (degraded(kernel, x, generator) for x in problem.source.batches(rows)),
            "target": target.batches(target.shuffled(seed)[:count]),
        }
        share, pictures, spectra = min(SHOWN_SIDE / max(target.size), 1), {}, {}
        for name, batches in sides.items():
            shown, powers = list[np.ndarray](), []
            for x in batches:
                frequencies, power = ring_spectrum(resized(x, target.size, "area"))
                powers.append(power)
                top, left = (round(side * (1 - share) / 2) for side in x.shape[2:])
                central = x[: SHOWN - len(shown), :, top : x.shape[2] - top, left : x.shape[3] - left]
                shown += list(as_pixels(with_channels(central, 3)))
            pictures[name], spectra[name] = np.stack(shown), np.vstack(powers).mean(0)
        return cls(pictures, frequencies, spectra)
