"""Planted cameras, made with SciPy and Pillow rather than with lecam's own kernels, and the images they act on."""

import io

import numpy as np
from PIL import Image, ImageEnhance
from scipy import ndimage

from benchmarks.common import DATA
from lecam.kernels import Chain
from lecam.reproductions.cifar10 import read_cifar
from lecam.vision import (
    AutoExposure,
    Blur,
    Brightness,
    Clip,
    Colour,
    Contrast,
    Convolution,
    Gamma,
    Grain,
    Jpeg,
    Noise,
    Quantise,
    Resize,
    ShotNoise,
)

SEEN = 4000
SMEAR = np.array([[0, 0, 0, 1, 1], [0, 1, 2, 1, 0], [1, 1, 0, 0, 0]])
DISC = 1.0 * (np.hypot(*np.mgrid[-2:3, -2:3]) <= 2)


def cifar():
    """The labelled source, and the clean test images with their labels."""
    return read_cifar(DATA / "cifar10")


def eight_bit(x):
    return (x.clip(0, 1) * 255).round().astype(np.uint8)


def blurred(x, std):
    return ndimage.gaussian_filter(x, (0, std, std, 0))


def noisy(x, std, rng):
    return x + std * rng.normal(size=x.shape)


def with_pillow(x, change):
    return np.array([np.asarray(change(Image.fromarray(image))) for image in eight_bit(x)]) / 255


def compressed(x, quality):
    def change(image):
        image.save(file := io.BytesIO(), "JPEG", quality=quality)
        return Image.open(file)

    return with_pillow(x, change)


def resampled(x, side, method):
    return with_pillow(x, lambda image: image.resize((side, side), method))


def halved(x, rng):
    return compressed(noisy(resampled(blurred(x, 0.5), 16, Image.BOX), 0.1, rng), 50)


def night(x, rng):
    """Defocus, underexposure with a warm cast, photon and read noise, and compression."""
    x = ndimage.convolve(x, DISC[None, :, :, None] / DISC.sum()) ** 1.4 * [0.8, 0.7, 0.55]
    return compressed(noisy(rng.poisson(200 * x) / 200, 0.02, rng), 70)


def webcam(x, rng):
    """Low contrast about each image's own mean, haze, a coarse sensor, and blotchy noise."""
    mean = x.mean((1, 2, 3), keepdims=True)
    x = resampled(resampled(mean + 0.6 * (x - mean) + 0.1, 12, Image.BOX), 32, Image.BICUBIC)
    grain = blurred(rng.normal(size=x.shape), 0.7)
    return x + 0.04 * grain / grain.std()


def conveyor(x, rng):
    """A slanted smear, harsh contrast that clips, noise, and five bits."""
    x = 0.5 + 1.3 * (ndimage.convolve(x, SMEAR[None, :, :, None] / SMEAR.sum()) - 0.5)
    return (31 * noisy(x, 0.06, rng).clip(0, 1)).round() / 31


def faded(x, rng):
    """Washed out and pale, at three quarters of the size, with noise and hard compression."""
    x = with_pillow(x**0.7, lambda image: ImageEnhance.Color(image).enhance(0.5))
    return compressed(noisy(resampled(x, 24, Image.BICUBIC), 0.05, rng), 30)


CHAINS = {
    "halved": (halved, Chain(Blur(0.5), Resize((16, 16)), Noise(0.1), Jpeg(50), Quantise())),
    "night": (
        night,
        Chain(
            Convolution(DISC / DISC.sum()),
            Gamma(1.4),
            Colour((0.8, 0.7, 0.55)),
            ShotNoise(200**-0.5),
            Noise(0.02),
            Jpeg(70),
            Quantise(),
        ),
    ),
    "webcam": (
        webcam,
        Chain(
            Contrast(0.6),
            AutoExposure(1 - 1 / 0.6),
            Brightness(0.1),
            Resize((12, 12)),
            Resize((32, 32), "bicubic"),
            Grain(0.04, 0.7),
            Clip(),
            Quantise(),
        ),
    ),
    "conveyor": (
        conveyor,
        Chain(Convolution(SMEAR / SMEAR.sum()), Contrast(1.3), Noise(0.06), Clip(), Quantise(1 / 31)),
    ),
    "faded": (
        faded,
        Chain(Gamma(0.7), Colour(saturation=0.5), Resize((24, 24), "bicubic"), Noise(0.05), Jpeg(30), Quantise()),
    ),
}
"""Each camera, and the same as a lecam kernel. The last two were not used in development."""
