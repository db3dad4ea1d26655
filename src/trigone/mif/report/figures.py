"""The figure of each marker's threshold on the histogram of its cells."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from trigone.mif.levels import BINS_PER_DOUBLING
from trigone.render.canvas import COLOURS, GREY, panels
from trigone.render.formatting import Row, number


def thresholds_figure(markers: Sequence[Row]) -> Figure:
    """Draw a panel for each row, from its `marker`, `histogram`, `threshold`, `positive` and `cells`."""
    figure, made = panels(
        [row["marker"] for row in markers], "Mean intensity", "Cells, square-root scale", height=1.3, left=0.66
    )
    for axes, row in zip(made, markers, strict=True):
        counts = {int(key): count for key, count in row["histogram"].items()} or {0: 0}
        bins = np.arange(min(counts), max(counts) + 2)
        edges, heights = 2 ** (bins / BINS_PER_DOUBLING), np.array([counts.get(key, 0) for key in bins[:-1]])
        cut = row["threshold"]
        axes.stairs(np.sqrt(heights), edges, fill=True, color=GREY)
        axes.set(xscale="log", ylim=(0, 1.2 * np.sqrt(heights.max()) or 1))
        if cut is not None:
            axes.stairs(np.sqrt(heights * (np.sqrt(edges[1:] * edges[:-1]) >= cut)), edges, fill=True, color=COLOURS[1])
            axes.axvline(max(cut, edges[0]), color="black", linewidth=0.8, ymax=0.86)
        text = "No positive cells" if cut is None else f"≥ {number(cut)}: {row['positive'] / max(row['cells'], 1):.1%}"
        axes.text(1, 1, text, transform=axes.transAxes, ha="right", va="top")
        ticks = np.array(
            [tick for tick in MaxNLocator(3, integer=True).tick_values(0, heights.max()) if tick <= heights.max()]
        )
        ticks = np.unique(np.r_[ticks, ticks[1:2] // 5])
        axes.set_yticks(np.sqrt(ticks), [f"{tick / 1000:g}k" if tick >= 1000 else f"{tick:g}" for tick in ticks])
        axes.xaxis.set_major_locator(LogLocator(subs=(1,) if edges[-1] > 100 * edges[0] else (1, 2, 5)))
        axes.xaxis.set_major_formatter(lambda value, _: number(value))
        axes.xaxis.set_minor_formatter(NullFormatter())
    return figure
