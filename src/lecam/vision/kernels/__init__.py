"""The ways in which a camera degrades an image."""

from lecam.vision.kernels.base import ImageKernel
from lecam.vision.kernels.jpeg import Jpeg
from lecam.vision.kernels.noise import Grain, Noise, ShotNoise
from lecam.vision.kernels.optics import Blur, Convolution, MotionBlur, Resize, Zoom
from lecam.vision.kernels.tone import AutoExposure, Brightness, Clip, Colour, Contrast, Gamma, Grey, Quantise

_OPTICS = (Blur, MotionBlur, Convolution, Resize, Zoom)
_TONE = (Brightness, Contrast, AutoExposure, Gamma, Colour, Grey, Clip, Quantise)
KINDS: dict[str, type[ImageKernel]] = {kind.kind: kind for kind in (*_OPTICS, *_TONE, Noise, ShotNoise, Grain, Jpeg)}
