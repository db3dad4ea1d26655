"""What the workflows on risk models are given and what they leave. It is light, so that planning loads no network."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from trigone.core.stored import KeyFields
from trigone.io.table import read_text_table
from trigone.risk.model_settings import ModelSettings

FITS = "fits"  # under the results: every fit to a training part, by its recipe's key
PREDICTIONS, REFERENCES, VARIANTS, PATCHES = "predictions.csv", "training_risks.csv", "variants.csv", "patches.csv"
CONTRIBUTIONS = "contributions.csv"
PREDICTION_COLUMNS = ["patient", "endpoint", "model", "cohort", "repeat", "fold", "risk", "group"]


@dataclass(frozen=True)
class ImageFile:
    """One image's file for a network. `source` is the user's own, and `mpp` the pixel size that they gave it."""

    image: str
    patient: str
    path: Path
    digest: str
    source: Path
    mpp: float | None = None
    adjacent: tuple[Path, ...] = field(default=(), compare=False)  # landmarks and a picture; they change no fit

    key_fields: ClassVar[KeyFields] = ("image", "patient", "path", "digest", "source", "mpp")


@dataclass(frozen=True)
class ModelInputs:
    """One model's measured inputs: its tables by input, and its files by supply."""

    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    files: dict[str, list[ImageFile]] = field(default_factory=dict)

    key_fields: ClassVar[KeyFields] = ("tables", "files")

    def of(self, patients: pd.Index) -> "ModelInputs":
        tables = {name: table.reindex(patients) for name, table in self.tables.items()}
        return ModelInputs(
            tables, {kind: [f for f in files if f.patient in patients] for kind, files in self.files.items()}
        )


@dataclass(frozen=True)
class ModelRecord:
    """A model whose results are under `fitted/<name>`, for the report. `summary` is that of `fit_model`."""

    name: str
    settings: ModelSettings
    horizon_months: float | None
    uses_clinical: bool
    digest: str
    summary: dict[str, Any]


def read_predictions(path: Path) -> pd.DataFrame:
    """A table of patients that these workflows wrote. Names of patients and folds stay text."""
    cells = read_text_table(path, expect=["patient"], missing=False).reset_index(drop=True)
    text = {*PREDICTION_COLUMNS, "flags"} - {"risk"}
    return cells.astype({name: float for name in cells if name not in text})
