"""Flags for patients who differ from those on whom a model was trained."""

from dataclasses import dataclass
from typing import Self

import pandas as pd

from trigone.cohort.matching import among
from trigone.core.text import listed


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

    def flags(self, table: pd.DataFrame) -> pd.Series:
        """For each patient, a list of what is unusual or missing."""
        table = table.reindex(columns=[*self.limits, *self.levels])
        limits = pd.DataFrame(self.limits, ["low", "high"], dtype=float)
        numbers = table[list(self.limits)]
        high, low = numbers > limits.loc["high"], numbers < limits.loc["low"]
        new = {name: table[name].notna() & ~among(table[name].astype(object), s) for name, s in self.levels.items()}
        kinds = {
            "far above every training patient in {}": high,
            "far below every training patient in {}": low,
            "a category of {} that no training patient had": pd.DataFrame(new, table.index),
            "no value for {}, so the training mean stands in": table.isna(),
        }
        found: list[list[str]] = [[] for _ in table.index]
        for phrase, where in kinds.items():
            for flags, row in zip(found, where.to_numpy(bool), strict=True):
                if row.any():
                    flags.append(phrase.format(listed(where.columns[row], 4)))
        return pd.Series(found, table.index, object)
