"""A model as it is to be fitted."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from trigone.core.outcome import Outcome
from trigone.risk.model_settings import CLINICAL, ModelSettings


@dataclass(frozen=True)
class ModelSpec:
    """`key` changes whenever the settings, or the development patients' inputs or outcomes, do."""

    name: str
    settings: ModelSettings
    outcome: Outcome
    horizon_months: float | None = None
    upstream: Mapping[str, "ModelSpec"] = field(default_factory=dict)
    key: str = ""

    def lineage(self) -> dict[str, "ModelSpec"]:
        """Every recipe upstream of this one, and then this one, by name."""
        return {name: r for each in self.upstream.values() for name, r in each.lineage().items()} | {self.name: self}

    @property
    def uses_clinical(self) -> bool:
        return any(CLINICAL in each.settings.inputs for each in self.lineage().values())
