"""How closely a distilled model's tissue maps agree with the original model's."""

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

GOOD_PROPORTION, GOOD_KAPPA = 0.95, 0.85
_ENOUGH_CLASSES, _FOUND_PROPORTION = 4, 0.01
_ENOUGH_TILES, _ENOUGH_SLIDES = 1000, 3
_POOR_CLASS, _CLASS_TILES = 0.8, 20


@dataclass(frozen=True)
class Agreement:
    """The agreement between a distilled model and the original model on held-out slides.

    It is measured over the tiles that both models could read, and that at least one does not classify as empty. In
    the names of columns, `teacher` is the original model and `student` is the distilled model.

    Attributes
    ----------
    confusion : pandas.DataFrame
        Counts of tiles, with the original model's classes as rows and the distilled model's as columns.
    by_slide : tuple of float
        For each slide, the proportion of tiles to which both models give the same class.
    shifts : pandas.DataFrame
        A row for each biomarker: the number of `slides`, each model's mean (`teacher`, `student`), and the mean
        (`mean_shift`), mean absolute (`mean_size`) and largest absolute (`largest`) difference between the models.
        A difference is the distilled model's value minus the original model's.
    """

    confusion: pd.DataFrame
    by_slide: tuple[float, ...]
    shifts: pd.DataFrame

    @classmethod
    def of(cls, pairs: Iterable[tuple[TissueMap, TissueMap]]) -> Self:
        """Compare the original and the distilled model's map of each slide, holding one pair at a time."""
        counts, values = [], []
        for pair in pairs:
            classes = pair[0].classes
            labels = np.array([each.labels for each in pair])
            labels[:, (labels == UNREADABLE).any(0)] = UNREADABLE
            is_tissue = (labels[0] != UNREADABLE) & (labels != classes.index(EMPTY)).any(0)
            original, distilled = labels[:, is_tissue]
            pair_counts = np.bincount(original * len(classes) + distilled, minlength=len(classes) ** 2)
            counts.append(pair_counts.reshape(len(classes), -1))
            values.append([list(biomarkers(each, classes, pair[0].stride_um).values()) for each in labels])
        by_slide = tuple(float(each.trace() / each.sum()) for each in counts if each.any())
        confusion = pd.DataFrame(sum(counts), list(classes), list(classes))
        return cls(confusion, by_slide, _biomarker_differences(np.array(values)))

    @property
    def tiles(self) -> int:
        return int(self.confusion.to_numpy().sum())

    @property
    def same_class(self) -> float:
        return float(self.confusion.to_numpy().trace() / self.tiles) if self.tiles else math.nan

    @property
    def kappa(self) -> float:
        """Cohen's kappa. It is NaN if both models give the same one class to every tile."""
        chance = float(self.confusion.sum(axis=0) @ self.confusion.sum(axis=1)) / max(self.tiles, 1) ** 2
        return (self.same_class - chance) / (1 - chance) if chance < 1 else math.nan

    @property
    def classes(self) -> pd.DataFrame:
        """By class: each model's number of tiles, and the proportion of the original's that both agree on."""
        table = pd.DataFrame({"teacher": self.confusion.sum(axis=1), "student": self.confusion.sum(axis=0)})
        return table.assign(kept=np.diag(self.confusion) / table["teacher"])[table.any(axis=1)]

    @property
    def classes_found(self) -> int:
        """The number of classes that the original model gives to at least 1% of the tissue tiles."""
        return int((self.classes["teacher"].drop(EMPTY, errors="ignore") >= _FOUND_PROPORTION * self.tiles).sum())

    @property
    def warnings(self) -> list[str]:
        """Reasons why the distilled model should not replace the original, or why the figures may be optimistic."""
        return list(self._warnings())

    def _warnings(self) -> Iterator[str]:
        if self.same_class < GOOD_PROPORTION or self.kappa < GOOD_KAPPA:
            yield (
                f"Agreement is poor: the aim is the same class on {GOOD_PROPORTION:.0%} of tiles and a kappa of "
                f"{GOOD_KAPPA}. Do not report the distilled model's results as the original model's. More --work, "
                "--steps or slides may help."
            )
        table = self.classes.drop(EMPTY, errors="ignore")
        poor = table.index[(table["teacher"] >= _CLASS_TILES) & (table["kept"] < _POOR_CLASS)]
        if len(poor):
            yield (
                f"The distilled model agrees on under {_POOR_CLASS:.0%} of the tiles that the original model "
                f"classifies as {listed(poor)}."
            )
        if self.classes_found < _ENOUGH_CLASSES:
            yield (
                f"The original model found few classes on the held-out slides ({self.classes_found}), so agreement is "
                "easy to reach and says nothing about the other classes. Give slides with more kinds of tissue."
            )
        if self.tiles < _ENOUGH_TILES or len(self.by_slide) < _ENOUGH_SLIDES:
            yield (
                f"The figures rest on only {counted(self.tiles, 'tile')} of {counted(len(self.by_slide), 'slide')}, "
                "and may be very different on other slides. Give more slides."
            )


def _biomarker_differences(values: np.ndarray) -> pd.DataFrame:
    """The table `Agreement.shifts`. `values` has the axes slide, model and biomarker."""
    original, distilled = (pd.DataFrame(values[:, model], columns=list(DEFINITIONS)) for model in (0, 1))
    difference = distilled - original
    return pd.DataFrame(
        {
            "slides": difference.count(),
            "teacher": original.where(difference.notna()).mean(),
            "student": distilled.where(difference.notna()).mean(),
            "mean_shift": difference.mean(),
            "mean_size": difference.abs().mean(),
            "largest": difference.abs().max(),
        }
    )


def sample_squares(chosen: Mask, stride_um: float, most: int, random: np.random.Generator) -> Mask:
    """Sample about `most` of the `chosen` tiles, as whole squares of the grid on which biomarkers are measured."""
    rows, columns = (indices // square_side(stride_um) for indices in np.nonzero(chosen))
    squares = np.unique(rows * chosen.shape[1] + columns, return_inverse=True)[1]
    draw_order = random.permutation(squares.max() + 1)[squares]
    kept = np.zeros_like(chosen)
    kept[chosen] = draw_order <= np.searchsorted(np.bincount(draw_order).cumsum(), most)
    return kept
