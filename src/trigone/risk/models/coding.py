"""Conversion of a table of inputs to a numeric matrix, by rules learned from the training patients."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from trigone.cohort.matching import key, keys
from trigone.risk.models.kind import Model


@dataclass(frozen=True)
class Coding:
    """The terms of a model, each centred and scaled.

    A categorical variable has a term for every level except the first. A missing value, or a level not seen in
    training, is replaced by the training mean. A term that is constant in the training patients is dropped.
    """

    variables: list[str]  # by term
    levels: list[str | None]  # by term; None for a number
    centre: list[float]
    spread: list[float]
    categories: dict[str, list[str]]  # the levels that training had, by variable

    @classmethod
    def of(cls, training: pd.DataFrame) -> Self:
        categories = {
            str(name): [str(level) for level in training[name].cat.remove_unused_categories().cat.categories]
            for name in training.select_dtypes("category")
        }
        terms: list[tuple[str, str | None]] = []
        for name in training:
            if name in categories:
                terms += [(name, level) for level in categories[name][1:]]
            else:
                terms.append((name, None))
        values = pd.DataFrame(_values(training, terms, categories))
        centre, spread = values.mean().to_numpy(), values.std(ddof=0).to_numpy()
        kept = np.flatnonzero(spread > 1e-12 * abs(centre))
        variables, levels = [terms[i][0] for i in kept], [terms[i][1] for i in kept]
        return cls(variables, levels, centre[kept].tolist(), spread[kept].tolist(), categories)

    @property
    def terms(self) -> list[str]:
        return [name if level is None else f"{name}={level}" for name, level in self._pairs]

    @property
    def _pairs(self) -> list[tuple[str, str | None]]:
        return list(zip(self.variables, self.levels, strict=True))

    def __call__(self, table: pd.DataFrame) -> np.ndarray:
        """Return the matrix, with a row per patient and a column per term."""
        return np.nan_to_num((_values(table, self._pairs, self.categories) - self.centre) / self.spread)


class CodedModel(Model):
    """A model that is fitted to tables, and stores their `Coding` in its `config`."""

    @cached_property
    def coding(self) -> Coding:
        return Coding(**self.config["coding"])

    @property
    def categories(self) -> dict[str, list[str]]:
        return self.coding.categories

    @property
    def variables(self) -> list[str]:
        return list(dict.fromkeys(self.coding.variables))


def _values(table: pd.DataFrame, terms: list[tuple[str, str | None]], categories: dict[str, list[str]]) -> np.ndarray:
    values = np.empty((len(table), len(terms)))
    numeric = [i for i, (_, level) in enumerate(terms) if level is None]
    values[:, numeric] = table.reindex(columns=[terms[i][0] for i in numeric]).to_numpy(float)
    for name, levels in categories.items():
        found = keys(table[name].astype(object))
        seen = found.isin([key(level) for level in levels])
        for i, (variable, level) in enumerate(terms):
            if variable == name:
                values[:, i] = np.where(seen, found == key(str(level)), np.nan)
    return values
