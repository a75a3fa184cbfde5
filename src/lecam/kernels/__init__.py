"""Markov kernels: the ways in which an instrument degrades a reading."""

from lecam.kernels.base import Chain, ColumnKernel, Kernel, draw
from lecam.kernels.faults import Confusion, Dead, Missing
from lecam.kernels.flow import Flow
from lecam.kernels.noise import CorrelatedNoise, Noise, SignalNoise
from lecam.kernels.response import Crosstalk, GainOffset, Quantise, Saturate, Warp
from lecam.kernels.spectra import Smoothing, WavelengthShift

__all__ = [
    "Chain",
    "ColumnKernel",
    "Confusion",
    "CorrelatedNoise",
    "Crosstalk",
    "Dead",
    "Flow",
    "GainOffset",
    "Kernel",
    "Missing",
    "Noise",
    "Quantise",
    "Saturate",
    "SignalNoise",
    "Smoothing",
    "Warp",
    "WavelengthShift",
    "draw",
]
