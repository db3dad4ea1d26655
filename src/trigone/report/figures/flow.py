"""The flow of patients, from those assessed for eligibility to those in each analysis."""

from collections.abc import Sequence
from dataclasses import dataclass

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle

from trigone.render.canvas import COLOURS, GREY, WIDTH, blank, wrapped, write

_LINE, _PAD, _GAP = 0.14, 0.07, 0.16
_MIDDLE, _SIDE, _SPINE = 3.1, 3.5, 0.25  # inches from the left: where boxes end, side boxes start, and lines run


@dataclass(frozen=True)
class Stage:
    """A box of patients, and beside it a box of exclusions. The first line of each is its title.

    A `branch` is attached to the last box that is not a branch.
    """

    kept: Sequence[str]
    excluded: Sequence[str] = ()
    branch: bool = False


def flow_figure(stages: Sequence[Stage]) -> Figure:
    texts = [(_lines(stage.kept, 46), _lines(stage.excluded, 66)) for stage in stages]
    heights = [2 * _PAD + _LINE * max(map(len, pair)) for pair in texts]
    figure = blank(sum(heights) + _GAP * (len(stages) - 1) + 0.1)
    top = trunk = figure.get_figheight() - 0.05
    for i, (stage, (kept, excluded), height) in enumerate(zip(stages, texts, heights, strict=True)):
        left = 0.5 if stage.branch else 0.05
        level = top - _PAD - _LINE / 2
        if stage.branch:
            _arrow(figure, [_SPINE, _SPINE, left - 0.03], [trunk, level, level], ">")
        elif i:
            _arrow(figure, [_MIDDLE / 2] * 2, [trunk, top + 0.03], "v")
        bottom = _box(figure, left, _MIDDLE, top, kept, "#eef5fa", COLOURS[0])
        if excluded:
            _arrow(figure, [_MIDDLE, _SIDE - 0.03], [level] * 2, ">")
            _box(figure, _SIDE, WIDTH - 0.05, top, excluded, "white", GREY)
        top = top - height - _GAP
        if not stage.branch:
            trunk = bottom
    return figure


def _lines(texts: Sequence[str], width: int) -> list[str]:
    return [line for text in texts for line in wrapped(text, width)]


def _box(figure: Figure, left: float, right: float, top: float, lines: list[str], face: str, edge: str) -> float:
    height = 2 * _PAD + _LINE * len(lines)
    inches = figure.dpi_scale_trans
    figure.add_artist(Rectangle((left, top - height), right - left, height, fc=face, ec=edge, lw=0.7, transform=inches))
    for i, line in enumerate(lines):
        write(figure, left + 0.09, top - _PAD - _LINE * (i + 0.75), line, weight="normal" if i else "bold")
    return top - height


def _arrow(figure: Figure, x: list[float], y: list[float], head: str) -> None:
    look: dict = {"color": GREY, "linewidth": 0.7, "markersize": 3.2, "markevery": [len(x) - 1]}
    figure.add_artist(Line2D(x, y, marker=head, transform=figure.dpi_scale_trans, **look))
