"""The `[rna]` section of `study.toml`."""

from trigone.core.settings import Section


class RnaSettings(Section):
    pass
