"""Draw a figure into a file, without pyplot's global state, and with text shown as it is."""

import base64
import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from lecam.errors import InputError

STYLE: Any = {
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
    "legend.frameon": False,
}


def check_plot_path(path: str | os.PathLike[str]) -> None:
    """Refuse, before the work starts, a path that cannot take a picture."""
    if Path(path).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"The plot's name must end in .png, .svg or .pdf, unlike {path}.")
    if not Path(path).parent.is_dir():
        raise InputError(f"The folder for the plot, {Path(path).parent}, does not exist.")


@contextmanager
def plot_file(path: str | os.PathLike[str], size: tuple[float, float]) -> Iterator[Figure]:
    """Give a figure of this size in inches, and save it at the end of the block."""
    check_plot_path(path)
    with _figure(path, size) as figure:
        yield figure


def inline_plot(draw: Callable[[Figure], None], size: tuple[float, float]) -> str:
    """What `draw` puts on a figure, as the `src` of an image in a report."""
    with _figure(picture := io.BytesIO(), size) as figure:
        draw(figure)
    return inline_png(picture.getvalue())


def inline_png(data: bytes) -> str:
    """A PNG file as the `src` of an image in a report."""
    return f"data:image/png;base64,{base64.b64encode(data).decode()}"


@contextmanager
def _figure(path: Any, size: tuple[float, float]) -> Iterator[Figure]:
    with matplotlib.rc_context(STYLE):
        figure = Figure(size, dpi=130, layout="constrained")
        yield figure
        for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
            if axis.get_scale() == "log":  # whose own labels are mathtext
                axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
                axis.set_major_formatter("{x:g}")
                axis.set_minor_formatter("")
        figure.savefig(path)
