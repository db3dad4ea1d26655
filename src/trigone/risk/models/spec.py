"""The specification of a model that is to be fitted."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from trigone.core.outcome import Outcome
from trigone.risk.model_settings import CLINICAL, SOURCES, ModelSettings


@dataclass(frozen=True)
class ModelSpec:
    """A model specification. `key` changes with the settings, and with the development cohort's data."""

    name: str
    settings: ModelSettings
    outcome: Outcome
    horizon_months: float | None = None
    upstream: Mapping[str, "ModelSpec"] = field(default_factory=dict)
    key: str = ""

    def lineage(self) -> dict[str, "ModelSpec"]:
        """Return the specifications of all upstream models and then of this model, by name."""
        specs: dict[str, ModelSpec] = {}
        for each in self.upstream.values():
            specs |= each.lineage()
        specs[self.name] = self
        return specs

    @property
    def sources(self) -> tuple[str, ...]:
        """The modalities and tables from which this model and those upstream take their inputs."""
        requests = [request for each in self.lineage().values() for request in each.settings.requests()]
        return tuple(source for source in SOURCES if any(request.source == source for request in requests))

    @property
    def uses_clinical(self) -> bool:
        return any(CLINICAL in each.settings.inputs for each in self.lineage().values())
