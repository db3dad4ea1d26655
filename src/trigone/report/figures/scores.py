"""ROC curves, AUC over time, calibration and decision curves. Each has a panel per cohort."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from trigone.render.canvas import GREY, colour, dashes, legend_below, legend_room, panels, short, thinned
from trigone.report.figures.survival import time_ticks

CALIBRATION_NOTE = "Patients are grouped into thirds by predicted risk. Bars are 95% confidence intervals."
DECISION_NOTE = "A model has clinical utility at thresholds where its net benefit exceeds that of the other strategies."
_GUIDE: dict = {"color": GREY, "linewidth": 0.6, "linestyle": (0, (3, 2))}
_QUARTERS = [0, 0.25, 0.5, 0.75, 1]


def roc_figure(table: pd.DataFrame, cohorts: Sequence[str]) -> Figure:
    figure, made = _panels(table, cohorts, "biomarker", "1 − specificity", "Sensitivity", square=True)
    for axes, series in made:
        axes.set(xlim=(0, 1), ylim=(0, 1.005), xticks=_QUARTERS, yticks=_QUARTERS)
        axes.plot([0, 1], [0, 1], **_GUIDE)
        handles, labels = [], []
        for look, rows in series:
            points = rows.iloc[thinned(len(rows))]
            handles += axes.plot(1 - points["specificity"], points["sensitivity"], linewidth=1, **look)
            labels.append(f"{_series_label(rows, len(cohorts))}: AUC {rows['auc'].iloc[0]:.2f}")
        legend_below(axes, handles, labels)
    return figure


def auc_figure(table: pd.DataFrame, cohorts: Sequence[str]) -> Figure:
    """AUC over time, with a confidence band for the first biomarker."""
    figure, made = _panels(table, cohorts, "biomarker", "Months", "Time-dependent AUC", square=True)
    end = table["horizon"].max()
    first = table["biomarker"].iloc[0]
    for axes, series in made:
        axes.set(xlim=(0, end), ylim=(min(0.3, table["estimate"].min() - 0.02), 1), xticks=time_ticks(end, 5))
        axes.axhline(0.5, **_GUIDE)
        handles, labels = [], []
        for look, rows in series:
            handles += axes.plot(rows["horizon"], rows["estimate"], marker=".", markersize=2.5, linewidth=1, **look)
            labels.append(_series_label(rows, len(cohorts)))
            if rows["biomarker"].iloc[0] == first:
                axes.fill_between(rows["horizon"], rows["low"], rows["high"], color=look["color"], alpha=0.13, lw=0)
        legend_below(axes, handles, labels)
    return figure


def calibration_figure(table: pd.DataFrame, cohorts: Sequence[str]) -> Figure:
    table = table.assign(series=[f"By {h:g} months" if h > 0 else "Thirds of patients" for h in table["horizon"]])
    figure, made = _panels(table, cohorts, "series", "Predicted risk", "Observed risk", square=True)
    top = min(1.0, np.ceil(table[["predicted", "high"]].max(axis=None) * 10 + 0.1) / 10)
    for axes, series in made:
        axes.set(xlim=(0, top), ylim=(0, top))
        axes.plot([0, 1], [0, 1], **_GUIDE)
        handles, labels = [], []
        for look, rows in series:
            axes.vlines(rows["predicted"], rows["low"], rows["high"], color=look["color"], linewidth=0.7)
            handles += axes.plot(rows["predicted"], rows["observed"], marker="o", markersize=3, linewidth=1, **look)
            labels.append(rows["series"].iloc[0])
        legend_below(axes, handles, labels)
    return figure


def decision_figure(table: pd.DataFrame, cohorts: Sequence[str]) -> Figure:
    figure, made = _panels(table, cohorts, "model", "Threshold probability", "Net benefit", extra=2)
    top = max(table[["net_benefit", "treat_all"]].max(axis=None), 0.01) * 1.08
    end = np.nan_to_num(table["threshold"][table["net_benefit"] > 0].max(), nan=0.5)
    for axes, series in made:
        axes.set(xlim=(0, min(end + 0.1, 1)), ylim=(-top / 6, top))
        handles, labels = [], []
        for look, rows in series:
            handles += axes.plot(rows["threshold"], rows["net_benefit"], zorder=3, **look)
            labels.append(short(rows["model"].iloc[0], 34))
        handles += [
            *axes.plot(rows["threshold"], rows["treat_all"], color=GREY, linewidth=0.8),
            axes.axhline(0, **_GUIDE),
        ]
        legend_below(axes, handles, [*labels, "Treat all", "Treat none"])
    return figure


Series = Iterator[tuple[dict, pd.DataFrame]]


def _panels(
    table: pd.DataFrame, cohorts: Sequence[str], by: str, *labels: str, square: bool = False, extra: int = 0
) -> tuple[Figure, list[tuple[Axes, Series]]]:
    """For each of `cohorts` that has rows: its axes, and the line style and rows of each value of `by`."""
    names = list(table[by].unique())
    shown = [cohort for cohort in cohorts if (table["cohort"] == cohort).any()]
    height = 2.4 if square else 2.0
    if len(shown) not in (1, 2, 4):  # three panels in a row
        height = 1.63
    figure, made = panels(shown, *labels, height=height, below=legend_room(len(names) + extra))

    def series(cohort: str) -> Series:
        for name, rows in table[table["cohort"] == cohort].groupby(by, sort=False):
            yield {"color": colour(names.index(name)), "linestyle": dashes(names.index(name))}, rows

    return figure, [(axes, series(cohort)) for axes, cohort in zip(made, shown, strict=True)]


def _series_label(rows: pd.DataFrame, cohorts: int) -> str:
    """A legend label: "High" or "Low" and the biomarker's name, or a model's name alone."""
    name = short(rows["biomarker"].iloc[0], 34 if cohorts in (1, 2, 4) else 18)
    if "direction" not in rows:
        return name
    return f"Low {name}" if rows["direction"].iloc[0] == "lower" else f"High {name}"
