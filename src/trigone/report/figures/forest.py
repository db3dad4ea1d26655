"""Forest plots of hazard or odds ratios."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from trigone.render.canvas import GREY, WIDTH, blank, colour, place, short, write
from trigone.render.formatting import Row, interval, p_value, patients_and_events

MOST_LINES = 48  # as many as fit on a page
TRUNCATED_NOTE = "The remaining rows are in the table."
_ROW = 0.165  # inches


@dataclass(frozen=True)
class Line:
    """One result per panel, each with `ratio`, `low`, `high`, `p`, `n`, `events` and `note`. A heading has none."""

    label: str
    results: Sequence[Row | None] = ()
    colour_index: int = 0
    indented: bool = False
    remarks: Sequence[str] = ()  # a heading's text in each panel


def forest_figure(lines: Sequence[Line], titles: Sequence[str], hazards: bool, *, details: bool = True) -> Figure:
    """One or two panels that share their lines and their logarithmic axis. `details` adds counts and p."""
    lines = lines[:MOST_LINES]
    most = 20 if details and len(titles) > 1 else 34  # characters of a label
    margin = 0.22 + 0.06 * max(len(short(line.label, most)) + line.indented for line in lines)
    across = (WIDTH - margin) / len(titles)
    top = 0.46 + _ROW * len(lines)
    plot = across - (2.0 if details else 1.1)
    figure = blank(top + 0.36)
    heights = [top - _ROW * (i + 0.5) - 0.035 for i in range(len(lines))]
    for line, y in zip(lines, heights, strict=True):
        label, weight = (short(line.label, most), "normal") if line.results else (short(line.label, 40), "bold")
        write(figure, 0.05 + 0.1 * line.indented, y, label, weight=weight)
    limits, ticks = _axis([r for line in lines for r in line.results if r and not r["note"]], plot)
    for panel, title in enumerate(titles):
        left, right = margin + panel * across, margin + (panel + 1) * across - 0.13
        axes = place(figure, left, 0.46, plot, _ROW * len(lines))
        _frame(axes, limits, ticks, len(lines), "Hazard ratio" if hazards else "Odds ratio")
        write(figure, left, top + 0.21, short(title, 38), weight="bold", size=8.5)
        heads = "n (events)", f"{'HR' if hazards else 'OR'} (95% CI)", "p"
        _numbers(figure, right, top + 0.05, heads, details, "bold")
        for i, (line, y) in enumerate(zip(lines, heights, strict=True)):
            if line.remarks:
                write(figure, right, y, line.remarks[panel], ha="right", size=6.8, style="italic", color=GREY)
                continue
            result = line.results[panel] if line.results else None
            if result:
                ratio = "not estimable" if result["note"] else interval(result, "ratio")
                _numbers(figure, right, y, (patients_and_events(result), ratio, p_value(result["p"])), details)
                _mark(axes, i, result, limits, colour(line.colour_index))
    return figure


def _numbers(
    figure: Figure, right: float, y: float, texts: Sequence[str], details: bool, weight: str = "normal"
) -> None:
    """Write the counts, the ratio and p, which are `texts`. Without `details`, write only the ratio."""
    columns = list(zip(texts, (1.26, 0.38, 0), strict=True)) if details else [(texts[1], 0)]
    for text, offset in columns:
        write(figure, right - offset, y, text, ha="right", size=6.8, weight=weight)


def _axis(results: Sequence[Row], inches: float) -> tuple[tuple[float, float], list[float]]:
    """Axis limits that cover the confidence intervals (from 1/30 to 30 at most), and ticks with room for labels."""
    low = float(np.clip(min((r["low"] for r in results), default=1) / 1.08, 1 / 30, 0.78))
    high = float(np.clip(max((r["high"] for r in results), default=1) * 1.08, 1.28, 30))
    step = next((s for s in (1.25, 1.5, 2, 4, 10) if np.log(s) / np.log(high / low) * inches > 0.27), 10)
    if 1 / low > high:  # the longer side gets at least one tick
        low = min(low, 0.97 / step)
    else:
        high = max(high, 1.03 * step)
    rising = {1.25: [1.25, 1.6, 2, 2.5, 3.2, 4, 5], 1.5: [1.5, 2.5, 4, 6, 10]}.get(step, [step**k for k in range(1, 5)])
    ticks = [1, *rising, *(float(f"{1 / tick:.2g}") for tick in rising)]
    return (low, high), sorted(tick for tick in ticks if low <= tick <= high)


def _frame(axes: Axes, limits: tuple[float, float], ticks: list[float], count: int, label: str) -> None:
    axes.set_xscale("log")
    axes.set(xlim=limits, ylim=(count - 0.5, -0.5), yticks=[], xlabel=label)
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.spines["left"].set_visible(False)
    axes.axvline(1, color=GREY, linewidth=0.6, linestyle=(0, (3, 2)))


def _mark(axes: Axes, y: int, result: Row, limits: tuple[float, float], ink: str) -> None:
    """Draw an estimate and its confidence interval, with an arrowhead where the interval runs off the axis."""
    if result["note"]:
        return
    low, ratio, high = np.clip([result["low"], result["ratio"], result["high"]], *limits)
    marker = "s" if ratio == result["ratio"] else ""
    axes.plot([low, ratio, high], [y] * 3, color=ink, linewidth=1, marker=marker, markersize=3.2, markevery=[1])
    for end, key, head in ((low, "low", "<"), (high, "high", ">")):
        if end != result[key]:
            axes.plot(end, y, head, color=ink, markersize=2.6, clip_on=False)
