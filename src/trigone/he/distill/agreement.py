"""How closely a student's tissue maps follow its teacher's."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from trigone.core.arrays import Mask
from trigone.core.text import counted, listed
from trigone.core.tissue import EMPTY
from trigone.core.tissue_map import UNREADABLE, TissueMap
from trigone.he.composition import DEFINITIONS, biomarkers, square_side

GOOD_SHARE, GOOD_KAPPA = 0.95, 0.85
_ENOUGH_CLASSES, _FOUND_SHARE = 4, 0.01
_ENOUGH_TILES, _ENOUGH_SLIDES = 1000, 3
_POOR_CLASS, _CLASS_TILES = 0.8, 20


@dataclass(frozen=True)
class Agreement:
    """Over tissue tiles: those that both models could read, and that either calls something other than empty."""

    confusion: pd.DataFrame  # tiles, with the teacher's classes as rows and the student's as columns
    by_slide: tuple[float, ...]  # the share with the same class
    shifts: pd.DataFrame  # by biomarker: slides, teacher, student, mean_shift, mean_size, largest

    @classmethod
    def of(cls, pairs: Iterable[tuple[TissueMap, TissueMap]]) -> Self:
        """From the teacher's and the student's map of each slide. No pair is kept."""
        counts, values = [], []
        for pair in pairs:
            classes, labels = pair[0].classes, np.array([each.labels for each in pair])
            labels[:, (labels == UNREADABLE).any(0)] = UNREADABLE
            its, own = labels[:, (labels[0] != UNREADABLE) & (labels != classes.index(EMPTY)).any(0)]
            counts.append(np.bincount(its * len(classes) + own, minlength=len(classes) ** 2).reshape(len(classes), -1))
            values.append([list(biomarkers(each, classes, pair[0].stride_um).values()) for each in labels])
        by_slide = tuple(float(each.trace() / each.sum()) for each in counts if each.any())
        return cls(pd.DataFrame(sum(counts), list(classes), list(classes)), by_slide, _shifts(np.array(values)))

    @property
    def tiles(self) -> int:
        return int(self.confusion.to_numpy().sum())

    @property
    def same_class(self) -> float:
        return float(self.confusion.to_numpy().trace() / self.tiles) if self.tiles else math.nan

    @property
    def kappa(self) -> float:
        """Cohen's. It is NaN where both models give one class throughout."""
        chance = float(self.confusion.sum(axis=0) @ self.confusion.sum(axis=1)) / max(self.tiles, 1) ** 2
        return (self.same_class - chance) / (1 - chance) if chance < 1 else math.nan

    @property
    def classes(self) -> pd.DataFrame:
        """By class: the tiles that each model gives it, and the share of the teacher's that the student keeps."""
        table = pd.DataFrame({"teacher": self.confusion.sum(axis=1), "student": self.confusion.sum(axis=0)})
        return table.assign(kept=np.diag(self.confusion) / table["teacher"])[table.any(axis=1)]

    @property
    def classes_found(self) -> int:
        """The classes that the teacher gives to 1% of the tissue or more."""
        return int((self.classes["teacher"].drop(EMPTY, errors="ignore") >= _FOUND_SHARE * self.tiles).sum())

    @property
    def warnings(self) -> list[str]:
        """Why the student should not be trusted in its teacher's place, or why these figures may flatter it."""
        return list(self._warnings())

    def _warnings(self) -> Iterator[str]:
        if self.same_class < GOOD_SHARE or self.kappa < GOOD_KAPPA:
            yield (
                f"Agreement is poor: the aim is the same class on {GOOD_SHARE:.0%} of tiles and a kappa of "
                f"{GOOD_KAPPA}. Do not report the student's results as the teacher's. More --work, --steps or slides "
                "may help."
            )
        table = self.classes.drop(EMPTY, errors="ignore")
        if len(lost := table.index[(table["teacher"] >= _CLASS_TILES) & (table["kept"] < _POOR_CLASS)]):
            yield f"The student keeps under {_POOR_CLASS:.0%} of the tiles that its teacher calls {listed(lost)}."
        if self.classes_found < _ENOUGH_CLASSES:
            yield (
                f"The teacher found few classes on the held-out slides ({self.classes_found}), so agreement there is "
                "easy and says nothing of the others. Give slides with more kinds of tissue."
            )
        if self.tiles < _ENOUGH_TILES or len(self.by_slide) < _ENOUGH_SLIDES:
            yield (
                f"The figures rest on only {counted(self.tiles, 'tile')} of {counted(len(self.by_slide), 'slide')}, "
                "and may be far off on others. Give more slides."
            )


def _shifts(values: np.ndarray) -> pd.DataFrame:
    """`values` has axes slide, model, biomarker."""
    teacher, student = (pd.DataFrame(values[:, model], columns=list(DEFINITIONS)) for model in (0, 1))
    shift = student - teacher
    columns = {"teacher": teacher.where(shift.notna()), "student": student.where(shift.notna())}
    means = {name: each.mean() for name, each in (columns | {"mean_shift": shift, "mean_size": shift.abs()}).items()}
    return pd.DataFrame({"slides": shift.count(), **means, "largest": shift.abs().max()})


def some_squares(chosen: Mask, stride_um: float, most: int, random: np.random.Generator) -> Mask:
    """About `most` of the `chosen` cells, as whole squares of the grid on which biomarkers are measured."""
    rows, columns = (cells // square_side(stride_um) for cells in np.nonzero(chosen))
    squares = np.unique(rows * chosen.shape[1] + columns, return_inverse=True)[1]
    turn = random.permutation(squares.max() + 1)[squares]
    kept = np.zeros_like(chosen)
    kept[chosen] = turn <= np.searchsorted(np.bincount(turn).cumsum(), most)
    return kept
