"""Images: learn the camera, and train one network for both domains. Here are the kernels, for building cameras."""

from lecam.vision.expressive import Diffusion, ResidualNoise
from lecam.vision.kernels import (
    AutoExposure,
    Blur,
    Brightness,
    Clip,
    Colour,
    Contrast,
    Convolution,
    Gamma,
    Grain,
    Grey,
    ImageKernel,
    Jpeg,
    MotionBlur,
    Noise,
    Quantise,
    Resize,
    ShotNoise,
    Zoom,
)
from lecam.vision.reading import read_images
from lecam.vision.simulator import ImageSimulator

__all__ = [
    "AutoExposure",
    "Blur",
    "Brightness",
    "Clip",
    "Colour",
    "Contrast",
    "Convolution",
    "Diffusion",
    "Gamma",
    "Grain",
    "Grey",
    "ImageKernel",
    "ImageSimulator",
    "Jpeg",
    "MotionBlur",
    "Noise",
    "Quantise",
    "ResidualNoise",
    "Resize",
    "ShotNoise",
    "Zoom",
    "read_images",
]
