"""A job with a known answer: real measurements, seen through a planted degradation."""

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits

from lecam.kernels import Chain, GainOffset, Noise, draw


def demo_tables(seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame, Chain]:
    """The source, the target with its labels, and the planted kernel.

    The data are scikit-learn's handwritten digits (Alpaydin and Kaynak, UCI), read by a 4 by 4 grid of light
    sensors. In the target, half of the sensors are noisy and a quarter are miscalibrated.
    """
    rng, digits = np.random.default_rng(seed), load_digits()
    readings = digits.images.reshape(-1, 4, 2, 4, 2).sum(axis=(2, 4)).reshape(-1, 16)
    names = [f"sensor_{row}{column}" for row in "abcd" for column in range(1, 5)]
    noisy = np.isin(np.arange(16), [1, 2, 5, 6, 9, 10, 13, 14])
    drifted = np.isin(np.arange(16), [2, 5, 10, 13])
    gain = np.where(drifted, rng.choice([0.6, 1.5], 16), 1)
    offset = np.where(drifted, rng.choice([-15.0, 20.0], 16), 0)
    noise = noisy * rng.integers(4, 13, 16)
    kernel = Chain(
        GainOffset(dict(zip(names, gain, strict=True)), dict(zip(names, offset, strict=True))),
        Noise(dict(zip(names, noise, strict=True))),
    )
    first, second = np.array_split(rng.permutation(len(readings)), 2)
    source = pd.DataFrame(readings[first], columns=names).assign(digit=digits.target[first])
    target = pd.DataFrame(draw(kernel, readings[second], rng), columns=names).assign(digit=digits.target[second])
    return source, target, kernel
