"""The part of the report that is about images."""

import io
from functools import partial

import numpy as np
from matplotlib.figure import Figure
from matplotlib.image import imsave

from lecam.report.cameras import camera_steps
from lecam.report.html import render
from lecam.report.plot_files import inline_plot, inline_png
from lecam.results.record import Record
from lecam.vision.gallery import Gallery

_LINES = {"source": ("#8b94a1", "-"), "target": ("#1f66c1", "-"), "simulated": ("#d9690d", "--")}


def image_report(record: Record, gallery: Gallery) -> str:
    """The page's HTML."""
    pictures = {name: [_png(image) for image in images] for name, images in gallery.pictures.items()}
    spectra = inline_plot(partial(_draw_spectra, gallery), (7, 2.6))
    return render(record, steps=camera_steps(record.simulator), pictures=pictures, spectra=spectra)


def _png(image: np.ndarray) -> str:
    imsave(file := io.BytesIO(), image, format="png", metadata={"Software": "lecam"})
    return inline_png(file.getvalue())


def _draw_spectra(gallery: Gallery, figure: Figure) -> None:
    axes = figure.subplots()
    for name, (colour, style) in _LINES.items():
        axes.plot(gallery.frequencies, 10 * np.log10(gallery.spectra[name] + 1e-12), style, color=colour, label=name)
    axes.set(xlabel="Frequency, in cycles per target pixel", ylabel="Power, in decibels")
    axes.legend()
