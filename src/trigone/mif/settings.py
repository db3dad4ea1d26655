"""The `[mif]` section of `study.toml`."""

from trigone.core.settings import Section


class MifSettings(Section):
    pass
