"""The one interface of every kind of model."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from trigone.core.overlay import Overlay
from trigone.core.progress import Progress, silent
from trigone.risk.model_settings import ModelSettings
from trigone.risk.models.inputs import Inputs
from trigone.risk.models.target import Target

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Job:
    """What a fit may use besides its patients."""

    folds: np.ndarray  # each patient's inner fold, numbered from 0, for tuning
    seed: int = 0  # the same for every model that is fitted to this training part
    device: str = "auto"
    progress: Progress = silent
    scratch: Path | None = None  # an empty folder for checkpoints, or what a killed fit left in it


@dataclass(frozen=True)
class TrainingScores:
    """The training patients' scores. Where `held_out`, the patient had no part in fitting what gave the score.

    The scale of risks, the cut-off and the predicted probabilities all come from these.
    """

    score: np.ndarray
    held_out: np.ndarray


@dataclass(frozen=True)
class Explanation:
    """Why some patients got their scores. Tables are indexed by patient."""

    contributions: pd.DataFrame = field(default_factory=pd.DataFrame)  # each input's part of the score
    variants: pd.DataFrame = field(default_factory=pd.DataFrame)  # scores of altered models, which are assessed too
    overlays: dict[str, Overlay] = field(default_factory=dict)  # by image
    patches: pd.DataFrame = field(default_factory=pd.DataFrame)  # the most attended: image, x_um, y_um, side_um, weight


@dataclass
class Model(ABC):
    """A fitted model. It is wholly given by `config` (fit for JSON) and `arrays`, which name no patient or image.

    A higher score means that the event is likelier, and a patient's score does not depend on who else is scored.
    """

    version: ClassVar[int] = 1  # of what `config` and `arrays` mean

    settings: Any
    config: dict[str, Any]
    arrays: Arrays
    device: str = "auto"

    @classmethod
    @abstractmethod
    def fit(cls, settings: Any, inputs: Inputs, target: Target, job: Job) -> tuple[Self, TrainingScores]:
        """Fit to the patients of `target`, and use no other patient of `inputs` for anything."""

    @abstractmethod
    def predict(self, inputs: Inputs, ids: np.ndarray) -> np.ndarray:
        """The scores of patients who have the inputs that the kind needs."""

    def vote(self, inputs: Inputs, ids: np.ndarray, score: np.ndarray) -> np.ndarray | None:
        """Who is at high risk, if the kind has its own rule in place of a cut-off."""
        return None

    def explain(self, inputs: Inputs, ids: np.ndarray) -> Explanation:
        return Explanation()

    def profile(self, inputs: Inputs, ids: np.ndarray) -> pd.DataFrame:
        """A few values by which a patient can be seen to be unlike the training patients."""
        return inputs.table(ids)

    def tables(self) -> dict[str, pd.DataFrame]:
        """What was fitted, for the report."""
        return {}

    def effects(self) -> dict[str, pd.Series]:
        """For a nomogram, if the score is a sum: each variable's part at its levels, or at the ends of its range."""
        return {}

    @abstractmethod
    def methods(self) -> str:
        """A paragraph for the report and the card. It says so if `arrays` hold patients' values."""

    @classmethod
    def seconds(cls, settings: Any, patients: int, device: str) -> float:
        """About how long one fit takes on this machine, where that can be long."""
        return 0.0


def kind_of(settings: ModelSettings) -> type[Model]:
    return resolve_name(f"trigone.risk.kinds.{settings.implementation}")
