"""Turning a table's columns into the terms of a regression, with R's treatment coding."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from trigone.core.errors import InputError
from trigone.stats.arrays import Values, categories, numbers, refuse_shuffled

Table: TypeAlias = pd.DataFrame | Mapping[str, Values]
_NUMERIC = {"floating", "integer", "mixed-integer-float", "boolean", "decimal", "empty", "datetime64", "timedelta64"}


class Variable(NamedTuple):
    """A covariate. A categorical one has `levels`, of which the first is the reference."""

    name: str
    levels: tuple = ()

    @property
    def terms(self) -> list[str]:
        """One name per coefficient. A variable with a single level keeps a term, to be reported as constant."""
        return [f"{self.name}={level}" for level in self.levels[1:]] or [self.name]

    def rows(self, values: np.ndarray) -> np.ndarray:
        """One row per term, from numbers or from level numbers."""
        return values == np.arange(1, max(len(self.levels), 2))[:, None] if self.levels else values[None]

    def read(self, table: Table) -> np.ndarray:
        """This variable in other patients' `table`. A level that the model never saw counts as missing."""
        if not self.levels:
            return numbers(column(table, self.name), self.name)
        codes, levels = categories(column(table, self.name))
        renumbered = np.array([*(self.levels.index(x) if x in self.levels else np.nan for x in levels), np.nan])
        return renumbered[np.nan_to_num(codes, nan=-1).astype(int)]


def column(table: Table, which: str | Values) -> Values:
    """The column that `which` names, or `which` itself where it holds the values."""
    if not isinstance(which, str):
        refuse_shuffled(table, which)
        return which
    try:
        return table[which]
    except KeyError:
        raise InputError(f'The table has no column "{which}". It has: {", ".join(map(str, table))}.') from None


def covariate(table: Table, name: str) -> tuple[np.ndarray, tuple]:
    """A column as numbers with no levels, or, if it is categorical or text, as level numbers with its levels."""
    values = column(table, name)
    if (isinstance(values, np.ndarray) and values.dtype.kind in "fiub") or pd.api.types.infer_dtype(values) in _NUMERIC:
        return numbers(values, name), ()
    return categories(values)


def observed(name: str, values: np.ndarray, levels: tuple) -> tuple[Variable, np.ndarray]:
    """The variable and its values, once the levels that nobody has are dropped."""
    if not levels or not len(values):
        return Variable(name, levels), values
    present = np.flatnonzero(np.bincount(values.astype(int)))
    return Variable(name, tuple(levels[i] for i in present)), present.searchsorted(values)


def matrix(variables: Sequence[Variable], values: Sequence[np.ndarray]) -> np.ndarray:
    """The design, with a row per term and a column per patient."""
    return np.concatenate([variable.rows(x) for variable, x in zip(variables, values, strict=True)], dtype=float)
