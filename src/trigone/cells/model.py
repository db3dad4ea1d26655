"""Finding a cell model (of nuclei or of epithelium) and checking its configuration. Nothing here imports torch."""

from dataclasses import dataclass, replace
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
    """A model's `config.json`. An epithelium model lists its channels, and the raw value that is bright in each."""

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
        """The files that a frozen model copies, keyed by their names under its subfolder `folder`."""
        return {f"{folder}/{name}": self.folder.path / name for name in (CONFIG, WEIGHTS)}

    def is_same(self, other: "CellModel") -> bool:
        """Whether the two have the same configuration and weights, whatever they are called."""
        return self.config == other.config and self.weights.read_bytes() == other.weights.read_bytes()

    def called(self, name: str) -> Self:
        """The model under another name, such as the one that a frozen model's copy had in training."""
        return replace(self, folder=replace(self.folder, name=name))

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the shipped model without its path, which may differ for a worker on another machine."""
        return (find_cell_model, ()) if self.folder is SHIPPED else (CellModel, (self.folder, self.config))

    def __str__(self) -> str:
        return f'"{self.name}", trained on {self.trained_on}'


def find_cell_model(reference: str | Path | None = None, *, base: Path = Path(), kind: Kind = "nuclei") -> CellModel:
    """Find a cell model and check its configuration, without loading its network.

    Parameters
    ----------
    reference : str or Path, optional
        A model folder, such as one from `trigone train cells`, or "hf:owner/name" on the Hugging Face hub, which is
        downloaded if necessary. The default is the nuclei model that Trigone ships.
    base : Path, default=Path(".")
        The folder from which a relative `reference` starts.
    kind : {"nuclei", "epithelium"}, default="nuclei"
        The kind of model that is expected. Trigone ships no epithelium model.

    Returns
    -------
    CellModel
        The model, with its `name`, what it was `trained_on`, the path of its `weights`, and for an epithelium model the
        `channels` that it reads.

    Raises
    ------
    ModelError
        If the model is missing, damaged or of another kind.
    """
    target = " --target epithelium" if kind == "epithelium" else ""
    advice = f"`trigone train cells{target}` makes one."
    if reference is None:
        folder = SHIPPED
    elif (path := base / Path(reference).expanduser()).is_dir():
        folder = ModelFolder(path.resolve(), path.resolve().name)
    elif str(reference).startswith(HUB_PREFIX):
        folder = from_hub(str(reference))
    else:
        raise ModelError(f'The {kind} model "{reference}" is not a folder or an hf:owner/name. {advice}')
    config = folder.read_config()
    if config.get("kind") != kind:
        raise ModelError(f"The model {folder.name} is not a model of {kind}. {advice}")
    try:
        return CellModel(folder, CellConfig.model_validate(config))
    except ValidationError as error:
        problems = "; ".join(describe_problems(error))
        raise ModelError(f"The model {folder.name} has a faulty {CONFIG}: {problems}.") from error
