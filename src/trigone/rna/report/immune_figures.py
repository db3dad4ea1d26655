"""Heatmaps of immune estimates: by patient and group, and against biomarkers."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from trigone.render.canvas import GREY, WIDTH, blank, place, short, write
from trigone.render.formatting import p_value
from trigone.rna.deconvolution import OTHER
from trigone.rna.report.gene_figures import HIGH, LOW

_ROW, _LEFT = 0.15, 1.65  # inches for a cell type, and for its name
_SIDES = {"low": LOW, "high": HIGH}


class Infiltration(NamedTuple):
    """One method's `ranks` by patient, and its `differences` with a row for each of their columns."""

    ranks: pd.DataFrame
    differences: pd.DataFrame
    unit: str


def infiltration_figure(methods: Mapping[str, Infiltration], groups: pd.Series, fdr: float) -> Figure:
    """For each method, every patient's rank in each cell type, then each group's quartiles, then the FDR."""
    height = sum(_ROW * len(each.differences) + 0.52 for each in methods.values()) + 0.62
    figure = blank(height)
    top = height - 0.2
    shade = ScalarMappable(Normalize(-0.5, 0.5), "PuOr_r")
    members = {side: groups.index[groups == side] for side in _SIDES}
    for title, (ranks, differences, unit) in methods.items():
        write(figure, 0.05, top - 0.06, title, weight="bold", size=8.5)
        tall = _ROW * len(differences)
        top -= tall + 0.52
        left, bottom = _LEFT, top + 0.4
        for side, patients in members.items():
            wide = 3.0 * len(patients) / len(groups)
            axes = place(figure, left, bottom, wide, tall)
            _heat(axes, ranks.reindex(patients).T, shade, names=side == "low")
            _band(figure, left, bottom + tall + 0.04, wide, side, len(patients) if title == next(iter(methods)) else 0)
            left += wide + 0.05
        _quartiles(place(figure, left + 0.12, bottom, 1.6, tall), differences, unit)
        write(figure, WIDTH - 0.08, bottom + tall + 0.04, "FDR", ha="right", weight="bold")
        for row, found in enumerate(differences["fdr"]):
            look = {"ha": "right", "va": "center", "weight": "bold" if found < fdr else "normal"}
            write(figure, WIDTH - 0.08, bottom + tall - _ROW * (row + 0.5), p_value(found), **look)
    _key(figure, shade, _LEFT, 0.42, "Rank among patients", {-0.5: "Lowest", 0: "Median", 0.5: "Highest"})
    lines = [Line2D([], [], color=ink, marker="o", markersize=2.8) for ink in _SIDES.values()]
    anchor = {"bbox_to_anchor": (4.8, 0.08), "bbox_transform": figure.dpi_scale_trans, "borderaxespad": 0}
    figure.legend(lines, ["Low", "High"], title="Median and quartiles", loc="lower left", ncols=2, **anchor)
    return figure


def _band(figure: Figure, left: float, bottom: float, wide: float, side: str, count: int) -> None:
    """A group's colour over its patients, with its name unless `count` is 0."""
    look: dict = {"color": _SIDES[side], "linewidth": 3, "solid_capstyle": "butt"}
    figure.add_artist(Line2D([left, left + wide], [bottom] * 2, transform=figure.dpi_scale_trans, **look))
    x, align = (left, "left") if side == "low" else (left + wide, "right")
    write(figure, x, bottom + 0.06, f"{side.capitalize()} (n = {count:,})" if count else "", ha=align)


def _heat(axes: Axes, table: pd.DataFrame, shade: ScalarMappable, *, names: bool = True) -> None:
    colours = shade.get_cmap().with_extremes(bad="#d1d5db")
    axes.imshow(table.to_numpy(float), colours, Normalize(*shade.get_clim()), aspect="auto", interpolation="nearest")
    axes.set_yticks(range(len(table)), [short(name, 30) if names else "" for name in table.index])
    axes.set_xticks([])
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def _quartiles(axes: Axes, differences: pd.DataFrame, unit: str) -> None:
    for (side, ink), shift in zip(_SIDES.items(), (-0.2, 0.2), strict=True):
        rows = np.arange(len(differences)) + shift
        axes.hlines(rows, differences[f"{side}_q1"], differences[f"{side}_q3"], color=ink, linewidth=1.2)
        axes.plot(differences[f"{side}_median"], rows, "o", color=ink, markersize=2.8, clip_on=False)
    axes.set(ylim=(len(differences) - 0.5, -0.5), yticks=[], xlim=(0, None))
    axes.set_xlabel(unit, labelpad=1.5)
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    if OTHER in set(differences["cell_type"]):  # it is most cells, so on a linear axis the rest would be near 0
        axes.set_xscale("function", functions=(lambda x: np.sign(x) * np.abs(x) ** 0.5, lambda x: x * np.abs(x)))
        ticks = [0, 0.02, 0.1, 0.25, 0.5, 1]
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.set(xlim=(0, 1), xlabel=f"{unit} (√ scale)")
    axes.spines["left"].set_color(GREY)


def _key(figure: Figure, shade: ScalarMappable, left: float, bottom: float, name: str, ticks: dict[float, str]) -> None:
    bar = figure.colorbar(shade, place(figure, left + 0.15, bottom - 0.2, 1.5, 0.08), orientation="horizontal")
    bar.set_ticks(list(ticks), labels=list(ticks.values()))
    bar.outline.set_linewidth(0.4)
    write(figure, left + 0.9, bottom - 0.06, name, ha="center")


def correlation_figure(methods: Mapping[str, tuple[pd.DataFrame, pd.DataFrame]]) -> Figure:
    """For each method, rho and whether it passed the FDR, with cell types down and biomarkers across."""
    markers = [short(name, 26) for name in next(iter(methods.values()))[0].columns]
    head = 0.045 * max(map(len, markers)) + 0.16
    wide = min(0.45 * len(markers), WIDTH - _LEFT - head)
    height = sum(_ROW * len(rho) + 0.24 for rho, _ in methods.values()) + head + 0.4
    figure = blank(height, _LEFT + max(wide + head, 1.9))
    top = height - head + 0.2
    shade = ScalarMappable(Normalize(-1, 1), "RdBu_r")
    for title, (rho, passed) in methods.items():
        write(figure, 0.05, top - 0.19, title, weight="bold", size=8.5)
        top -= _ROW * len(rho) + 0.24
        axes = place(figure, _LEFT, top, wide, _ROW * len(rho))
        _heat(axes, rho, shade)
        for row, column in np.argwhere(passed.to_numpy(bool)):
            value = rho.iloc[row, column]
            text = f"{value:.2f}".replace("-", "−") if len(markers) <= 14 else "•"
            axes.text(column, row, text, ha="center", va="center", size=6, color="w" if abs(value) > 0.6 else "k")
        if title == next(iter(methods)):
            axes.xaxis.tick_top()
            axes.set_xticks(range(len(markers)), markers, rotation=45, ha="left", rotation_mode="anchor")
            axes.tick_params(length=0)
    _key(figure, shade, _LEFT - 0.1, 0.42, "Spearman’s ρ", {-1: "−1", 0: "0", 1: "1"})
    return figure
