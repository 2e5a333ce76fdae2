"""What all plots share: their style, their legend and their file formats."""

import io
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from osrbench.errors import OsrbenchError, printable

FORMATS = ("pdf", "png", "svg")
STYLE: dict[Any, Any] = {
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "text.parse_math": False,  # class names stay text
    "svg.fonttype": "none",
    "svg.hashsalt": "osrbench",
    "pdf.fonttype": 42,
    "savefig.dpi": 200,
}
# Okabe and Ito's colours, then more: apart for most colour-blind readers.
COLOURS = (
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9"),
    *("#B5A800", "#D55E00", "#8C510A", "#999999", "#66C2A5"),
)
SIZE = (5.6, 4.4)
"""In inches, without the legend."""
LINE, LINE_HEIGHT = 64, 0.22
"""How many characters fit on a line of the legend, and its height in inches."""


def require_format(name: str) -> None:
    if name not in FORMATS:
        raise OsrbenchError(f"Plots can be saved as pdf, png or svg, not {name!r}.")


def legible(name: str, most: int = 24) -> str:
    name = printable(f" {name}" if name.startswith("_") else name)  # legends skip an underscore
    return name if len(name) <= most else f"{name[: most - 1]}…"


def share_axes(axes: Axes, across: str, upwards: str) -> None:
    """Both run from 0 to 100%."""
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel=across, ylabel=upwards)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))


def render(draw: Callable[[Axes], None], file_format: str) -> bytes:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        if file_format == "svg":
            warnings.filterwarnings("ignore", "Glyph")  # the viewer supplies the fonts
        figure = Figure(SIZE, layout="constrained")
        draw(axes := figure.subplots())
        if labels := axes.get_legend_handles_labels()[1]:
            longest = max(len(line) for label in labels for line in label.splitlines())
            columns = min(max(LINE // (longest + 7), 1), 6)
            figure.legend(
                loc="outside upper center", ncols=columns, columnspacing=1, handlelength=3
            )
            lines = sum(label.count("\n") + 1 for label in labels) / columns
            figure.set_figheight(SIZE[1] + LINE_HEIGHT * lines)
        figure.savefig(stream := io.BytesIO(), format=file_format)
    return stream.getvalue()
