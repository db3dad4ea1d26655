"""What tissue models and patch encoders share: a folder in timm's hub layout. Nothing here imports torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, Field, PositiveFloat

from trigone.core.stored import KeyFields
from trigone.nn.folder import ModelFolder


class NetworkInput(BaseModel):
    """`pretrained_cfg` in a `config.json`."""

    input_size: tuple[Literal[3], Annotated[int, Field(ge=2, le=2048)], int]
    mean: tuple[float, float, float]
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat]

    key_fields: ClassVar[KeyFields] = ("input_size", "mean", "std")


@dataclass(frozen=True)
class StoredNetwork:
    """A folder whose configuration has been checked. It holds no network, so it is cheap to pass around."""

    folder: ModelFolder
    config: Any

    key_fields: ClassVar[KeyFields] = ("folder", "config")

    @property
    def input_px(self) -> int:
        return self.config.pretrained_cfg.input_size[1]

    @property
    def weights(self) -> Path:
        return self.folder.weights
