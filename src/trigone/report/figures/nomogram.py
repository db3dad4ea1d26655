"""A nomogram: one ruler of points, a scale per variable, and the risks that the total stands for."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from trigone.render.canvas import COLOURS, WIDTH, blank, place, short
from trigone.render.formatting import number

HOW_TO_READ = "Read each variable's points on the top scale, add them, and read the risk below the total points."
_LEFT, _ROW = 1.6, 0.42
_LENGTH = WIDTH - _LEFT - 0.45
Marks = Sequence[tuple[float, str]]  # from 0 to 1 along the ruler, with a label


def nomogram_figure(table: pd.DataFrame) -> Figure:
    variables = [(name, rows) for name, rows in table[table["kind"] != "risk"].groupby("scale", sort=False)]
    risks = [(name, rows) for name, rows in table[table["kind"] == "risk"].groupby("scale", sort=False)]
    totals = MaxNLocator(10, steps=[1, 2, 5, 10]).tick_values(0, sum(rows["points"].max() for _, rows in variables))
    count = len(variables) + len(risks) + 2
    figure = blank(_ROW * count + 0.15)
    axes = place(figure, _LEFT, 0.05, _LENGTH, _ROW * count)
    axes.set(xlim=(0, 1), ylim=(count - 0.5, -0.5))
    axes.set_axis_off()
    _scale(axes, 0, "Points", [(at / 100, str(at)) for at in range(0, 101, 10)], "black")
    for y, (name, rows) in enumerate(variables, start=1):
        _scale(axes, y, name, _variable_marks(rows), COLOURS[0])
    _scale(axes, len(variables) + 1, "Total points", [(at / totals[-1], f"{at:g}") for at in totals], "black")
    for y, (name, rows) in enumerate(risks, start=len(variables) + 2):
        marks = [(at / totals[-1], f"{risk:.0%}") for risk, at in zip(rows["value"], rows["points"], strict=True)]
        _scale(axes, y, name, marks, COLOURS[1])
    return figure


def _variable_marks(rows: pd.DataFrame) -> Marks:
    at, values = rows["points"].to_numpy() / 100, rows["value"].tolist()
    if rows["kind"].iloc[0] == "level":
        return [(place, short(level, 18)) for place, level in zip(at, values, strict=True)]
    ticks = MaxNLocator(max(int(np.ptp(at) * 11), 1), steps=[1, 2, 5, 10]).tick_values(*values)
    marks = [(np.interp(tick, values, at), number(tick, 6)) for tick in ticks if values[0] < tick < values[1]]
    inner = [mark for mark in marks if abs(at - mark[0]).min() > 0.05]
    return [(at[0], number(values[0])), *inner, (at[1], number(values[1]))]


def _scale(axes: Axes, y: int, name: str, marks: Marks, ink: str) -> None:
    """Labels go above the line, or below it where they would touch the one before."""
    axes.text(-(_LEFT - 0.05) / _LENGTH, y, short(name, 22), va="center", fontweight="bold")
    marks = sorted(marks)
    free = {-1: -np.inf, 1: -np.inf}  # where the last label ends, above (−1) and below (1) the line
    xs, ys = [marks[0][0], marks[-1][0]], [float(y)] * 2
    for at, label in marks:
        half = (0.028 * (len(label) + label.count("%")) + 0.02) / _LENGTH
        side = -1 if at - half > free[-1] or free[-1] <= free[1] else 1
        middle = max(at, free[side] + half)
        free[side] = middle + half
        xs, ys = [*xs, np.nan, at, at, middle], [*ys, np.nan, y, y + side * 0.07, y + side * 0.11]
        axes.text(middle, y + side * 0.14, label, ha="center", va="bottom" if side < 0 else "top", fontsize=7)
    axes.plot(xs, ys, color=ink, linewidth=0.8, clip_on=False)
