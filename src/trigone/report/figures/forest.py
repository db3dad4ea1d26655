"""Forest plots of hazard or odds ratios."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from trigone.report.figures.canvas import GREY, WIDTH, blank, colour, place, short, write
from trigone.report.words import Row, interval, p_value, patients_and_events

_ROW = 0.165  # inches
_TEXT = 2.0  # inches beside each panel for its numbers


@dataclass(frozen=True)
class Line:
    """One result per panel, each with `ratio`, `low`, `high`, `p`, `n` and `events`. A heading has none."""

    label: str
    results: Sequence[Row | None] = ()
    ink: int = 0
    indented: bool = False
    remarks: Sequence[str] = ()  # a heading's text in each panel


def forest_figure(lines: Sequence[Line], titles: Sequence[str], measure: str) -> Figure:
    """One or two panels that share their lines and their logarithmic axis."""
    most = 24 if len(titles) > 1 else 44
    margin = 0.2 + 0.056 * max(len(short(line.label, most)) + 2 * line.indented for line in lines)
    across, top = (WIDTH - margin) / len(titles), 0.46 + _ROW * len(lines)
    figure = blank(top + 0.36)
    heights = [top - _ROW * (i + 0.5) - 0.035 for i in range(len(lines))]
    for line, y in zip(lines, heights, strict=True):
        weight = "normal" if line.results else "bold"
        write(figure, 0.05 + 0.1 * line.indented, y, short(line.label, most if line.results else 44), weight=weight)
    limits = _limits([result for line in lines for result in line.results if result and not result["note"]])
    for panel, title in enumerate(titles):
        left, right = margin + panel * across, margin + (panel + 1) * across - 0.1
        axes = place(figure, left, 0.46, across - _TEXT, _ROW * len(lines))
        _frame(axes, limits, len(lines), measure, across - _TEXT)
        write(figure, left, top + 0.21, short(title, 36), weight="bold", size=8.5)
        _numbers(figure, right, top + 0.05, ("n (events)", f"{abbreviated(measure)} (95% CI)", "p"), weight="bold")
        for i, (line, y) in enumerate(zip(lines, heights, strict=True)):
            if line.remarks:
                write(figure, right, y, line.remarks[panel], ha="right", size=6.8, style="italic", color=GREY)
            elif line.results and (result := line.results[panel]):
                ratio = "not estimable" if result["note"] else interval(result, "ratio")
                _numbers(figure, right, y, (patients_and_events(result), ratio, p_value(result["p"])))
                _mark(axes, i, result, limits, colour(line.ink))
    return figure


def abbreviated(measure: str) -> str:
    return "OR" if "odds" in measure.lower() else "HR"


def _numbers(figure: Figure, right: float, y: float, texts: Sequence[str], weight: str = "normal") -> None:
    for text, offset in zip(texts, (1.29, 0.39, 0), strict=True):
        write(figure, right - offset, y, text, ha="right", size=6.8, weight=weight)


def _limits(results: Sequence[Row]) -> tuple[float, float]:
    low, high = min((r["low"] for r in results), default=1), max((r["high"] for r in results), default=1)
    return float(np.clip(low / 1.08, 1 / 30, 0.75)), float(np.clip(high * 1.08, 1.35, 30))


def _frame(axes: Axes, limits: tuple[float, float], count: int, measure: str, inches: float) -> None:
    span = np.log10(limits[1] / limits[0])
    ladders = ([0.5, 0.8, 1, 1.25, 2], [0.06, 0.125, 0.25, 0.5, 1, 2, 4, 8, 16], [0.05, 0.25, 1, 4, 20], [0.1, 1, 10])
    fitting = (t for t in ladders[int(span > 0.8) :] if np.diff(np.log10(t)).min() / span * inches > 0.22)
    ticks = [tick for tick in next(fitting, ladders[-1]) if limits[0] <= tick <= limits[1]]
    axes.set(xscale="log", xlim=limits, ylim=(count - 0.5, -0.5), yticks=[], xlabel=measure)
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.spines["left"].set_visible(False)
    axes.axvline(1, color=GREY, linewidth=0.6, linestyle=(0, (3, 2)))


def _mark(axes: Axes, y: int, result: Row, limits: tuple[float, float], ink: str) -> None:
    """The interval and its estimate, with an arrowhead where it runs off the axis."""
    if result["note"]:
        return
    points = np.clip([result["low"], result["ratio"], result["high"]], *limits)
    square = {"marker": "s", "markersize": 3.2, "markevery": [1]} if points[1] == result["ratio"] else {}
    axes.plot(points, [y] * 3, color=ink, linewidth=1, **square)
    for end, beyond, head in (
        (limits[0], result["low"] < limits[0], "<"),
        (limits[1], result["high"] > limits[1], ">"),
    ):
        if beyond:
            axes.plot(end, y, head, color=ink, markersize=2.6, clip_on=False)
