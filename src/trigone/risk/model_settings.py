"""A `[models.NAME]` section of `study.toml`."""

from trigone.core.settings import Section


class ModelSettings(Section):
    kind: str
    endpoint: str
    inputs: tuple[str, ...] = ()
