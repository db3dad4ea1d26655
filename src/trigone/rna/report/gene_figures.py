"""Differential expression: the volcano plot, and the bubble chart of gene sets."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from trigone.render.canvas import COLOURS, GREY, WIDTH, blank, place, short, write

LOW, HIGH = COLOURS[:2]
_NAMED = 8  # genes on each side of the volcano
_ROW = 0.175  # inches for a gene set
_LARGEST = 110  # the area of a bubble, in square points


def volcano_figure(genes: pd.DataFrame, fdr: float, min_log2_fold: float) -> Figure:
    """`genes` has a `name`, `log2_fold`, `fdr` and `direction`, with the smallest p first."""
    figure = blank(3.5, 5.4)
    axes = place(figure, 0.55, 0.44, 4.7, 2.75)
    genes = genes.assign(height=-np.log10(genes["fdr"].clip(lower=1e-300)))
    kinds = {"down": (LOW, "Lower in high group"), "": ("#b8bdc6", "Other genes"), "up": (HIGH, "Higher in high group")}
    for direction, (ink, label) in kinds.items():
        own = genes[genes["direction"] == direction]
        look: dict = {"markersize": 2.6 if direction else 2, "markeredgewidth": 0, "zorder": 3 if direction else 2}
        axes.plot(
            own["log2_fold"], own["height"], "o", color=ink, label=f"{label} ({len(own):,})", rasterized=True, **look
        )
    rule: dict = {"color": GREY, "linewidth": 0.5, "linestyle": "--"}
    axes.axhline(-np.log10(fdr), 0.14, 0.86, **rule)  # it stops short of the gene names
    for fold in {-min_log2_fold, min_log2_fold}:
        axes.axvline(fold, **rule)
    reach = max(genes["log2_fold"].abs().max(), min_log2_fold, 0.1)
    top = max(genes["height"].max(), -np.log10(fdr))
    axes.set(xlim=(-1.5 * reach, 1.5 * reach), ylim=(0, 1.06 * top))
    axes.set(xlabel="log2 fold change, high versus low", ylabel="−log10 FDR")
    for direction, side in {"down": -1, "up": 1}.items():
        _name_genes(axes, genes[genes["direction"] == direction].head(_NAMED), side * 1.1 * reach, top)
    axes.legend(
        loc="lower center", bbox_to_anchor=(0.5, 1.01), ncols=3, markerscale=2, handletextpad=0, borderaxespad=0
    )
    return figure


def _name_genes(axes: Axes, genes: pd.DataFrame, x: float, top: float) -> None:
    """Names in a column beyond the points, each as near its gene as its neighbours allow."""
    pitch, ceiling = 0.05 * top, top
    genes = genes.sort_values(["height", "log2_fold"], ascending=False, key=abs)
    for below, (_, gene) in zip(range(len(genes), 0, -1), genes.iterrows(), strict=True):
        y = max(min(gene["height"], ceiling), below * pitch)
        axes.plot([gene["log2_fold"], 0.98 * x], [gene["height"], y], color=GREY, linewidth=0.3, zorder=1)
        look: dict = {"ha": "left" if x > 0 else "right", "va": "center", "style": "italic", "size": 6.5}
        axes.text(x, y, short(gene["name"], 15), **look)
        ceiling = y - pitch


def bubble_figure(ontologies: Mapping[str, pd.DataFrame], fdr: float) -> Figure:
    """A panel for each ontology's terms, which have a `description`, `share`, `hits` and `fdr`."""
    terms = pd.concat(ontologies.values())
    height = max(_ROW * len(terms) + 0.36 * len(ontologies) + 0.4, 2.5)
    figure = blank(height)
    top = height
    made = []
    shade = ScalarMappable(Normalize(0, max(-np.log10(max(terms["fdr"].min(), 1e-300)), 2)), "viridis_r")
    unit = _LARGEST / terms["hits"].max()
    for title, own in ontologies.items():
        top -= 0.36 + _ROW * len(own)
        axes = place(figure, 3.3, top + 0.1, 2.7, _ROW * len(own))
        made.append(axes)
        ink = shade.to_rgba(-np.log10(own["fdr"].clip(lower=1e-300)))
        significant = (own["fdr"] < fdr).to_numpy()
        faces = np.where(significant[:, None], ink, 1.0)
        rows = range(len(own))
        axes.scatter(
            own["share"], rows, unit * own["hits"], faces, edgecolors=GREY, linewidths=0.5, clip_on=False, zorder=3
        )
        axes.set_yticks(rows, [short(text, 62) for text in own["description"]])
        axes.set(title=short(title, 44), xlim=(0, 1.1 * terms["share"].max()), ylim=(len(own) - 0.4, -0.6))
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=None if terms["share"].max() < 0.05 else 0))
        axes.tick_params(labelbottom=len(made) == len(ontologies))
        axes.grid(axis="y", color="#e5e7eb", linewidth=0.5)
    made[-1].set_xlabel("Proportion of differentially expressed genes")
    _bubble_keys(figure, shade, unit, int(terms["hits"].max()))
    return figure


def _bubble_keys(figure: Figure, shade: ScalarMappable, unit: float, most: int) -> None:
    left, top = WIDTH - 0.8, figure.get_figheight() - 0.3
    write(figure, left, top, "−log10 FDR")
    figure.colorbar(shade, place(figure, left, top - 1.0, 0.1, 0.88)).outline.set_linewidth(0.4)
    sizes = sorted({max(round(most * fraction), 1) for fraction in (0.1, 0.5, 1)})
    dots = [Line2D([], [], marker="o", linestyle="", color=GREY, fillstyle="none", ms=(unit * n) ** 0.5) for n in sizes]
    anchor = {"bbox_to_anchor": (left - 0.05, top - 1.15), "bbox_transform": figure.dpi_scale_trans, "borderaxespad": 0}
    figure.legend(dots, map(str, sizes), title="Genes", loc="upper left", labelspacing=0.9, alignment="left", **anchor)
