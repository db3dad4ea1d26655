"""What a model predicts from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from trigone.risk.models.kind import Model


@dataclass(frozen=True)
class Image:
    """One image as a tissue map, a feature bag or pixels. It is read when `load` is called."""

    name: str
    load: Callable[[], Any]


@dataclass(frozen=True)
class Inputs:
    """One model's inputs for any number of patients. They hold no outcome."""

    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)  # by input; float or categorical, by patient
    images: Mapping[str, Mapping[str, Sequence[Image]]] = field(default_factory=dict)  # by supply, then by patient
    models: Mapping[str, "Model"] = field(default_factory=dict)  # upstream models, fitted to the same patients
    cache: dict[Any, Any] = field(default_factory=dict)  # for what a kind makes of images; every fold shares it
    tick: Callable[[], None] = lambda: None

    def each(self, supply: str, patient: str) -> Sequence[Image]:
        """A patient's images. Asking for them shows that long work is advancing."""
        self.tick()
        return self.images[supply][patient]

    def table(self, ids: np.ndarray) -> pd.DataFrame:
        """All `tables` side by side, with a row for each of `ids`."""
        parts = [table.reindex(ids) for table in self.tables.values()]
        return pd.concat(parts, axis="columns") if parts else pd.DataFrame(index=ids)
