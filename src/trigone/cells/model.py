"""Models of nuclei and of epithelium: finding one, and what its configuration must say. Nothing here imports torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, PositiveFloat, ValidationError, model_validator

from trigone.core.errors import ModelError
from trigone.core.settings import Section, describe_problems
from trigone.core.stored import KeyFields
from trigone.nn.folder import CONFIG, HUB_PREFIX, WEIGHTS, ModelFolder, from_hub

Kind = Literal["nuclei", "epithelium"]
SHIPPED = ModelFolder(Path(__file__).parent / "nuclei_model", "trigone-nuclei")
_Width = Annotated[int, Field(ge=1, le=512)]


class CellConfig(Section):
    """`config.json`. An epithelium model names its channels, with the raw value that counts as bright in each."""

    format: Literal[1] = 1
    kind: Kind
    widths: tuple[_Width, _Width, _Width] = (24, 48, 80)
    trained_on: str = "unrecorded data"
    channels: tuple[str, ...] = ()
    bright: tuple[PositiveFloat, ...] = ()

    key_fields: ClassVar[KeyFields] = ("format", "kind", "widths", "trained_on", "channels", "bright")

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.kind == "epithelium" and not 0 < len(self.channels) == len(self.bright):
            raise ValueError("an epithelium model needs channels, and a value of bright for each")
        return self


@dataclass(frozen=True)
class CellModel:
    """A model folder whose configuration has been checked. It holds no network, so it is cheap to pass around."""

    folder: ModelFolder
    config: CellConfig

    key_fields: ClassVar[KeyFields] = ("folder", "config")

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def weights(self) -> Path:
        return self.folder.path / WEIGHTS

    @property
    def trained_on(self) -> str:
        return self.config.trained_on

    @property
    def channels(self) -> tuple[str, ...]:
        """The markers that an epithelium model reads, in order."""
        return self.config.channels

    def files_under(self, folder: str) -> dict[str, Path]:
        """What a copy needs, by each file's name under `folder`."""
        return {f"{folder}/{name}": self.folder.path / name for name in (CONFIG, WEIGHTS)}

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker on another machine has the shipped model in its own installation, not at this one's path."""
        return (find_cell_model, ()) if self.folder is SHIPPED else (CellModel, (self.folder, self.config))

    def __str__(self) -> str:
        return f'"{self.name}", trained on {self.trained_on}'


def find_cell_model(reference: str | Path | None = None, *, base: Path = Path(), kind: Kind = "nuclei") -> CellModel:
    """The model in a folder (relative to `base`) or at `hf:owner/name`. None is the nuclei model that Trigone ships."""
    maker = f"`trigone train cells{' --target epithelium' if kind == 'epithelium' else ''}` makes one."
    if reference is None:
        folder = SHIPPED
    elif (path := base / Path(reference).expanduser()).is_dir():
        folder = ModelFolder(path.resolve(), path.resolve().name)
    elif str(reference).startswith(HUB_PREFIX):
        folder = from_hub(str(reference))
    else:
        raise ModelError(f'The {kind} model "{reference}" is not a folder or an hf:owner/name. {maker}')
    config = folder.read_config()
    if config.get("kind") != kind:
        raise ModelError(f"The model {folder.name} is not a model of {kind}. {maker}")
    try:
        return CellModel(folder, CellConfig.model_validate(config))
    except ValidationError as error:
        problems = "; ".join(describe_problems(error))
        raise ModelError(f"The model {folder.name} has a faulty {CONFIG}: {problems}.") from error
