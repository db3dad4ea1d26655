"""The base of every section of `study.toml`."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """Settings that cannot change and that refuse unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True)
