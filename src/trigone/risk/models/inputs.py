"""The inputs from which a model predicts."""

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
    images: Mapping[str, Mapping[str, Sequence[Image]]] = field(default_factory=dict)  # by image form, then by patient
    models: Mapping[str, "Model"] = field(default_factory=dict)  # upstream models, fitted to the same patients
    cache: dict[Any, Any] = field(default_factory=dict)  # preprocessed images, shared by all folds
    tick: Callable[[], None] = lambda: None

    def each(self, form: str, patient: str) -> Sequence[Image]:
        """Return a patient's images in the given form, and report that the work is progressing."""
        self.tick()
        return self.images[form][patient]

    def table(self, ids: np.ndarray) -> pd.DataFrame:
        """All `tables` side by side, with a row for each of `ids`."""
        parts = [table.reindex(ids) for table in self.tables.values()]
        return pd.concat(parts, axis="columns") if parts else pd.DataFrame(index=ids)
