"""The `[imc]` section of `study.toml`."""

from trigone.core.settings import Section


class ImcSettings(Section):
    pass
