"""The style of every figure, its layout in inches, and its files."""

import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

WIDTH = 7.1  # inches: a journal's two columns
DPI = 300
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")  # Okabe and Ito's
GREY = "#6b7280"
_STYLE = {
    "font.size": 7.5,
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "text.parse_math": False,  # "$x$" in a user's name is text
    "text.hinting": "none",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.titlesize": 8.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "xtick.major.size": 2.5,
    "ytick.major.size": 2.5,
    "lines.linewidth": 1.2,
    "legend.frameon": False,
    "legend.fontsize": 7,
    "legend.handlelength": 1.5,
    "legend.labelspacing": 0.3,
    "svg.fonttype": "none",  # text stays editable
    "svg.hashsalt": "trigone",  # so that every run writes the same element identifiers
}


@contextmanager
def style() -> Iterator[None]:
    """Draw and save within this, so that the user's own matplotlib settings change nothing."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")  # the SVG keeps the character
        yield


def short(text: Any, most: int = 30) -> str:
    """A user's text on one line. A long one loses its middle, since names often differ only at the end."""
    line = "".join(c if c.isprintable() else " " for c in str(text))
    return line if len(line) <= most else f"{line[: most - 1 - most // 3]}…{line[-(most // 3) :]}"


def wrapped(text: str, width: int) -> list[str]:
    return textwrap.wrap(short(text, 3 * width - 15), width)


def blank(height: float, width: float = WIDTH) -> Figure:
    """A figure whose `dpi_scale_trans` places things in inches."""
    return Figure((width, height), DPI)


def place(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    """Axes at a position in inches. Fixed layouts draw several times faster than computed ones."""
    across, up = figure.get_size_inches()
    return figure.add_axes((left / across, bottom / up, width / across, height / up))


def write(figure: Figure, x: float, y: float, text: str, **options: Any) -> None:
    """Text whose baseline starts at a position in inches."""
    if text:
        figure.text(x, y, text, transform=figure.dpi_scale_trans, **options)


def panels(
    titles: Sequence[str], x_label: str, y_label: str, *, height: float = 2.0, below: float = 0.0, left: float = 0.58
) -> tuple[Figure, list[Axes]]:
    """One panel per title, up to three in a row, with `below` spare inches under each. A lone panel is half-width."""
    columns = 2 if len(titles) == 4 else min(len(titles), 3)
    rows = -(-len(titles) // columns)
    across, up = WIDTH / max(columns, 2), height + below + 0.72  # inches for each panel
    figure = blank(rows * up, columns * across)
    made = []
    for i, title in enumerate(titles):
        bottom = (rows - 1 - i // columns) * up + below + 0.44
        axes = place(figure, i % columns * across + left, bottom, across - left - 0.16, height)
        axes.set(title=short(title, int(across * 11)), xlabel=x_label, ylabel=y_label)
        axes.xaxis.set_label_coords(0.5, -0.24 / height)
        axes.yaxis.set_label_coords(-0.36 / (across - left - 0.16), 0.5)
        made.append(axes)
    return figure, made


def legend_below(axes: Axes, handles: Sequence[Any], labels: Sequence[str]) -> None:
    """A legend under the x label, which needs `legend_room` spare inches."""
    drop = -0.38 / (axes.get_position().height * axes.figure.bbox.height / DPI)
    axes.legend(handles, labels, loc="upper left", bbox_to_anchor=(-0.04, drop), borderaxespad=0)


def legend_room(entries: int) -> float:
    return 0.135 * entries + 0.04


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def dashes(index: int) -> str:
    """The line style that tells series apart once the colours have run out."""
    return ("-", "--", ":", "-.")[index // len(COLOURS) % 4]


def thinned(length: int, most: int = 1500) -> np.ndarray:
    """Which of a curve's points to draw: all, or as many as can be told apart."""
    return np.unique(np.linspace(0, length - 1, min(length, most)).round().astype(int))


def save(figure: Figure, folder: Path, name: str) -> bytes:
    """Write `name`.png and `name`.svg, and return the SVG."""
    folder.mkdir(exist_ok=True)
    canvas, svg = FigureCanvasAgg(figure), BytesIO()
    canvas.draw()
    picture = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    picture.save(folder / f"{name}.png", dpi=(DPI, DPI), compress_level=1)
    figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    (folder / f"{name}.svg").write_bytes(svg.getvalue())
    return svg.getvalue()
