"""A fitted model with all that turns its inputs into predictions, and its stored form."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from trigone.core.errors import ModelError
from trigone.risk.model_settings import MACRO, ModelSettings
from trigone.risk.models.applicability import TrainingRange
from trigone.risk.models.calibration import Calibration, probability_column
from trigone.risk.models.inputs import Inputs
from trigone.risk.models.kind import Arrays, Explanation, Model, kind_of

InputsByModel = Mapping[str, Inputs]
"""The measured inputs of a model and of every model upstream of it, by the model's name."""


def risk_column(model: str) -> str:
    """An upstream model's risk among another's inputs."""
    return f"{model} risk"


@dataclass(frozen=True)
class Fitted:
    name: str
    model: Model
    calibration: Calibration
    typical: TrainingRange
    upstream: Mapping[str, "Fitted"] = field(default_factory=dict)  # by their names in this model's inputs

    def inputs(self, supply: InputsByModel, ids: np.ndarray) -> Inputs:
        """The measured inputs, with upstream models' risks for `ids`."""
        risks = {name: self.upstream[name].risk(supply, ids) for name in self.model.settings.upstream}
        return with_upstream(supply[self.name], risks, self.upstream)

    def risk(self, supply: InputsByModel, ids: np.ndarray) -> pd.Series:
        """NaN for a patient who has none of the inputs."""
        return self.predict(supply, ids, horizons=[])["risk"].reindex(ids)

    def predict(self, supply: InputsByModel, ids: np.ndarray, horizons: Sequence[float] | None = None) -> pd.DataFrame:
        """`risk`, `group` and the probabilities of the event, for those of `ids` who have the inputs."""
        inputs, calibration = self.inputs(supply, ids), self.calibration
        ids = ids[usable(self.model.settings, inputs, ids)]
        score = self.model.predict(inputs, ids) if len(ids) else np.empty(0)
        risk, votes = calibration.risk(score), self.model.vote(inputs, ids, score) if len(ids) else None
        table = {"risk": risk, "group": np.where(risk >= calibration.cutoff if votes is None else votes, "high", "low")}
        wanted: Sequence[float | None] = calibration.horizons if horizons is None else horizons
        for horizon in wanted if calibration.intercept is None else [None]:
            table[probability_column(horizon)] = calibration.probability(risk, horizon)
        return pd.DataFrame(table, pd.Index(ids, object, name="patient"))

    def explain(self, supply: InputsByModel, ids: np.ndarray) -> Explanation:
        """Contributions and variants are on the scale of risks."""
        found, calibration = self.model.explain(self.inputs(supply, ids), ids), self.calibration
        contributions = found.contributions / calibration.spread
        return replace(found, contributions=contributions, variants=calibration.risk(found.variants))

    def flags(self, supply: InputsByModel, ids: np.ndarray) -> pd.Series:
        """For each patient, what is unusual or missing, here or upstream."""
        inputs = self.inputs(supply, ids)
        scored = ids[usable(self.model.settings, inputs, ids)]
        own = self.typical.flags(self.model.profile(inputs, scored)) if len(scored) else {}
        parts = [own, *(each.flags(supply, ids) for each in self.upstream.values())]
        return pd.Series([list(dict.fromkeys(f for part in parts for f in part.get(i, []))) for i in ids], ids, object)

    def lineage(self) -> Iterator["Fitted"]:
        """Every upstream model before those that use it, and then this one. One may occur twice."""
        for each in self.upstream.values():
            yield from each.lineage()
        yield self

    def record(self) -> dict[str, Any]:
        """As JSON, all but the settings, the arrays and the upstream models."""
        record = {"version": self.model.version, "config": self.model.config}
        return record | {"calibration": asdict(self.calibration), "typical": asdict(self.typical)}

    @classmethod
    def restored(
        cls,
        name: str,
        settings: ModelSettings,
        record: Mapping[str, Any],
        arrays: Arrays,
        upstream: Mapping[str, "Fitted"],
        device: str,
    ) -> Self:
        if record["version"] != (kind := kind_of(settings)).version:
            raise ModelError(f"The model {name} was made by a newer Trigone. Upgrade Trigone.")
        model = kind(settings, record["config"], arrays, device)
        return cls(name, model, Calibration(**record["calibration"]), TrainingRange(**record["typical"]), upstream)


def with_upstream(inputs: Inputs, risks: Mapping[str, pd.Series], upstream: Mapping[str, Fitted]) -> Inputs:
    tables = {**inputs.tables, **{name: risk.to_frame(risk_column(name)) for name, risk in risks.items()}}
    return replace(inputs, tables=tables, models={MACRO: upstream[MACRO].model} if MACRO in upstream else {})


def usable(settings: ModelSettings, inputs: Inputs, ids: np.ndarray) -> np.ndarray:
    """Who can be scored: by a network, those with its images, and by any other kind, those with any of its inputs."""
    if settings.image_form:
        return np.array([patient in inputs.images.get(settings.image_form, {}) for patient in ids], bool)
    return inputs.table(ids).notna().any(axis="columns").to_numpy(bool)
