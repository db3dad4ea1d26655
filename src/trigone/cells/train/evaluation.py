"""Scoring segmented nuclei against outlined ones."""

from dataclasses import astuple, dataclass

import numpy as np

from trigone.core.arrays import Integers


@dataclass(frozen=True)
class Matches:
    """Counts of nuclei, which add up over images."""

    matched: int = 0
    outlined: int = 0
    found: int = 0

    def __add__(self, other: "Matches") -> "Matches":
        return Matches(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    @property
    def f1(self) -> float:
        """The F1 score. It is NaN if no nucleus was outlined and none was found."""
        return 2 * self.matched / (self.outlined + self.found) if self.outlined + self.found else float("nan")


def match_nuclei(outlined: Integers, found: Integers) -> Matches:
    """Count matches. Two nuclei match if their intersection over union exceeds 0.5, so none can match twice.

    Found nuclei that lie mostly in an unannotated area, where `outlined` is negative, are not counted.
    """
    either = (outlined > 0) | (found > 0)
    (true_ids, true_index, true_areas), (found_ids, found_index, found_areas) = (
        np.unique(each[either], return_inverse=True, return_counts=True) for each in (outlined, found)
    )
    pairs, shared = np.unique(true_index * len(found_ids) + found_index, return_counts=True)
    first, second = np.divmod(pairs, len(found_ids))
    agree = (3 * shared > true_areas[first] + found_areas[second]) & (true_ids[first] > 0) & (found_ids[second] > 0)
    unseen = (true_ids[first] < 0) & (2 * shared > found_areas[second]) & (found_ids[second] > 0)
    return Matches(int(agree.sum()), int((true_ids > 0).sum()), int((found_ids > 0).sum() - unseen.sum()))
