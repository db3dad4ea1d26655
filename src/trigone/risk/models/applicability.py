"""How patients' inputs depart from those on which a model was trained."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from trigone.cohort.matching import among
from trigone.core.text import listed

ABOVE = "far above every training patient in {}"
BELOW = "far below every training patient in {}"
UNSEEN = "a category of {} that no training patient had"
UNSEEN_IN_FOLD = "a category of {} that its fold's training patients lacked, so the training mean stands in"
MISSING = "no value for {}, so the training mean stands in"
_KINDS = ABOVE, BELOW, UNSEEN, UNSEEN_IN_FOLD, MISSING


class Departures:
    """The variables in which each patient departs, by kind of departure. It can collect those of several fits."""

    def __init__(self) -> None:
        self._found: dict[str, dict[str, dict[str, None]]] = {kind: {} for kind in _KINDS}

    def add(self, kind: str, where: pd.DataFrame) -> None:
        """`where` is a mask of patients by variables."""
        mask, names = where.to_numpy(bool), where.columns.to_numpy()
        for row in np.flatnonzero(mask.any(axis=1)):
            self._found[kind].setdefault(where.index[row], {}).update(dict.fromkeys(names[mask[row]]))

    def patients(self, *kinds: str) -> list[str]:
        return sorted({patient for kind in kinds for patient in self._found[kind]})

    def is_missing_in_all(self, variable: str, patients: Iterable[str]) -> bool:
        return all(variable in self._found[MISSING].get(patient, ()) for patient in patients)

    def flags(self) -> dict[str, list[str]]:
        """By patient. One who has an unseen category is not scored, so nothing else is said of their inputs."""
        flags = {}
        for patient in self.patients(*_KINDS):
            kinds = [UNSEEN] if patient in self._found[UNSEEN] else _KINDS
            variables = {kind: self._found[kind].get(patient) for kind in kinds}
            flags[patient] = [kind.format(listed(names, 4)) for kind, names in variables.items() if names]
        return flags


@dataclass(frozen=True)
class TrainingRange:
    """The values seen in training. A number is unusual if it is more than one SD outside the training range."""

    limits: dict[str, list[float]]
    levels: dict[str, list[str]]

    @classmethod
    def of(cls, training: pd.DataFrame) -> Self:
        numbers = training.select_dtypes("number").dropna(axis="columns", how="all")
        margin = numbers.std(ddof=0) + 1e-6
        limits = zip(numbers, (numbers.min() - margin).tolist(), (numbers.max() + margin).tolist(), strict=True)
        levels = training.select_dtypes("category").items()
        return cls(
            {name: [low, high] for name, low, high in limits},
            {str(name): sorted(map(str, values.dropna().unique())) for name, values in levels},
        )

    def compare(self, table: pd.DataFrame, found: Departures) -> None:
        """Add the unusual and missing values of `table` to `found`."""
        table = table.reindex(columns=[*self.limits, *self.levels])
        limits = pd.DataFrame(self.limits, ["low", "high"], dtype=float)
        numbers = table[list(self.limits)]
        found.add(ABOVE, numbers > limits.loc["high"])
        found.add(BELOW, numbers < limits.loc["low"])
        found.add(MISSING, table.isna())


def unseen_categories(table: pd.DataFrame, categories: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    """A mask of the values that are not among their variable's `categories`, for the variables that have any."""
    unseen = {
        name: table[name].notna() & ~among(table[name].astype(object), levels)
        for name, levels in categories.items()
        if levels
    }
    return pd.DataFrame(unseen, table.index)
