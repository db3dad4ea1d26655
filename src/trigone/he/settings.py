"""The `[he]` section of `study.toml`."""

from pydantic import Field

from trigone.core.settings import Section


class HeSettings(Section):
    tissue_model: str | None = None  # not needed where every image is a tissue map already
    tile_um: float | None = Field(default=None, gt=0)
    roles: dict[str, str] = Field(default_factory=dict)
    tissue_mask: bool = True
