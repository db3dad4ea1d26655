"""What the report is told of a model's final fit."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from trigone.risk.model_settings import ModelSettings


@dataclass(frozen=True)
class Fit:
    name: str
    settings: ModelSettings
    note: str  # why it could not be fitted
    methods: str
    tables: dict[str, pd.DataFrame]  # its own account of itself, and "nomogram"
    pictures: list[dict[str, Any]]  # of overlays, by their paths within `folder`
    folder: Path
