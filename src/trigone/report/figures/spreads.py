"""Small panels of values: group medians with confidence intervals, and histograms of image quality."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from trigone.render.canvas import COLOURS, colour, panels, short
from trigone.render.formatting import number


def medians_figure(table: pd.DataFrame, markers: Sequence[str], cohorts: Sequence[str]) -> Figure:
    """A panel per biomarker, from the rows of a table of comparisons."""
    sides = ("versus", "group") if table["group"].nunique() == 1 else ("group",)
    levels = [level for side in sides for level in table[side].unique()]
    slanted = len(levels) * max(len(short(level, 16)) for level in levels) > 28
    spare = 0.35 if slanted else 0.0  # inches below each panel
    if len(cohorts) > 1:
        spare += 0.05
    figure, made = panels(markers, "", "", height=1.4, below=spare - 0.12, left=0.68)
    for axes, marker in zip(made, markers, strict=True):
        rows = table[table["biomarker"] == marker]
        for i, cohort in enumerate(cohorts):
            offset = (i - (len(cohorts) - 1) / 2) * min(0.16, 0.7 / len(cohorts))
            for side in sides:
                _points(axes, rows[rows["cohort"] == cohort], side, levels, offset, colour(i))
        slant: dict = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
        axes.set_xticks(range(len(levels)), [short(level, 16) for level in levels], **slant)
        centre = "Median" if rows["centre"].iloc[0] == "median" else "Proportion"
        axes.set(xlim=(-0.6, len(levels) - 0.4), ylabel=f"{centre} (95% CI)")
        axes.yaxis.set_label_coords(-0.5 / (axes.get_position().width * figure.get_figwidth()), 0.5)
        _plain_ticks(axes.yaxis)
    if len(cohorts) > 1:
        handles = [Line2D([], [], color=colour(i), marker="o", markersize=3.5) for i in range(len(cohorts))]
        labels = [short(cohort, 18) for cohort in cohorts]
        figure.legend(handles, labels, loc="lower center", ncols=len(cohorts), borderaxespad=0, columnspacing=1)
    return figure


def _points(axes: Axes, rows: pd.DataFrame, side: str, levels: list[str], offset: float, ink: str) -> None:
    x = [levels.index(level) + offset for level in rows[side]]
    axes.vlines(x, rows[f"{side}_low"], rows[f"{side}_high"], color=ink, linewidth=1)
    axes.plot(x, rows[f"{side}_centre"], "o", color=ink, markersize=3.5)


def histograms_figure(table: pd.DataFrame) -> Figure:
    """A panel per column, each of which must vary."""
    figure, made = panels([""] * len(table.columns), "", "Images", height=1.15)
    for axes, (name, values) in zip(made, table.items(), strict=True):
        axes.stairs(*np.histogram(values.dropna(), bins=24), fill=True, color=COLOURS[0])
        axes.set_xlabel(short(name, 36))
        axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
        _plain_ticks(axes.xaxis)
    return figure


def _plain_ticks(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(lambda value, _: number(value, 5))
