"""Kaplan-Meier and cumulative-incidence curves with their numbers at risk."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import ScaledTranslation

from trigone.render.canvas import colour, panels, short, thinned
from trigone.stats import Curve

_LINE = 0.135  # inches per row of numbers at risk


def survival_figure(curves: Mapping[str, Mapping[str, Curve]], y_label: str, notes: Mapping[str, str]) -> Figure:
    """A panel for each key of `curves`, with a curve for each group in it, and that key's text from `notes`."""
    every = [curve for groups in curves.values() for curve in groups.values()]
    rows = max(map(len, curves.values()))
    longest = max(len(short(name, 16)) for groups in curves.values() for name in groups)
    end = max((curve.time[-1] for curve in every if curve.n), default=0) or 1.0
    room = {"below": _LINE * (rows + 1) + 0.04, "left": max(0.58, 0.24 + 0.057 * longest)}
    figure, made = panels(list(curves), "Months", y_label, height=1.85, **room)
    ticks = time_ticks(end, 6 if len(curves) in (1, 2, 4) else 4)
    for axes, (title, groups) in zip(made, curves.items(), strict=True):
        axes.set(xlim=(0, end * 1.02), ylim=(0, 1.02), yticks=[0, 0.25, 0.5, 0.75, 1])
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        for i, curve in enumerate(groups.values()):
            _draw(axes, curve, colour(i))
        _at_risk(axes, groups, ticks)
        _annotate(axes, notes.get(title, ""), list(groups.values()), end)
    return figure


def time_ticks(end: float, most: int) -> np.ndarray:
    """Ticks at round numbers of months or years."""
    step = next((s for s in (0.1, 0.25, 0.5, 1, 2, 3, 6, 12, 24, 36, 48, 60, 120) if end / s < most + 1), 240)
    return np.arange(0, end * 1.0001, step)


def _draw(axes: Axes, curve: Curve, ink: str) -> None:
    if not curve.n:
        return
    steps = np.union1d(np.flatnonzero(curve.events), [len(curve.time) - 1])
    steps = steps[thinned(len(steps))]
    time = np.append(0, curve.time[steps])
    value, low, high = (np.append(curve.start, y[steps]) for y in (curve.estimate, curve.low, curve.high))
    low, high = (np.where(np.isnan(limit), value, limit) for limit in (low, high))
    axes.fill_between(time, low, high, step="post", color=ink, alpha=0.13, linewidth=0)
    axes.step(time, value, where="post", color=ink)
    marks = curve.censored > 0
    if marks.sum() <= 600:
        axes.plot(curve.time[marks], curve.estimate[marks], "|", color=ink, markersize=3.2, markeredgewidth=0.5)


def _at_risk(axes: Axes, groups: Mapping[str, Curve], ticks: np.ndarray) -> None:
    def row(index: int, across: float = 0) -> dict:
        shift = ScaledTranslation(across, -0.5 - _LINE * index, axes.figure.dpi_scale_trans)
        return {"transform": axes.get_xaxis_transform() + shift, "fontsize": 7}

    axes.text(0, 0, "Number at risk", fontweight="bold", **row(0, -0.45))
    for i, (name, curve) in enumerate(groups.items()):
        axes.text(0, 0, short(name, 16), ha="right", color=colour(i), fontweight="bold", **row(i + 1, -0.18))
        for tick, count in zip(ticks, curve.number_at_risk(ticks), strict=True):
            axes.text(tick, 0, str(count), ha="center", **row(i + 1))


def _annotate(axes: Axes, text: str, curves: list[Curve], end: float) -> None:
    """Put `text` where the curves come least near it: at the bottom left, the top right or in between."""
    if not text or not curves[0].start:
        axes.text(0.03, 0.98, text, transform=axes.transAxes, va="top", fontsize=7)
        return
    height = 0.09 * (1 + text.count("\n"))
    spans = [
        [curve.at(end * fraction, extend=True).estimate for fraction in (0.4, 0.6, 1)] for curve in curves if curve.n
    ]
    if all(middle > height + 0.08 for _, middle, _ in spans):
        axes.text(0.03, 0.03, text, transform=axes.transAxes, va="bottom", fontsize=7)
        return

    def clearance(top: float) -> float:
        return min(max(low - top, top - height - high) for high, _, low in spans)

    top = max(np.linspace(0.98, height + 0.03, 16), key=lambda top: min(clearance(top), 0.15))
    axes.text(1, top, text, transform=axes.transAxes, va="top", ha="right", fontsize=7)
