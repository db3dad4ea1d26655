"""Finding a tissue model by folder, hub reference or name, and checking its configuration."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Final, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from trigone.core.errors import ModelError
from trigone.core.settings import describe_problems
from trigone.core.stored import KeyFields
from trigone.core.tissue import CLASSES, class_name, class_names
from trigone.nn.folder import CONFIG, HUB_PREFIX, ModelFolder, from_hub
from trigone.nn.stored import NetworkInput, StoredNetwork

DISTILLED_FORMAT: Final = 2  # some convolutions are kept as factors
PUBLISHED: dict[str, dict[str, Any]] = {
    "kather100k": {
        "source": "hf:1aurent/resnet18.tiatoolbox-kather100k",
        "licence": "CC BY 4.0",
        "label_names": ["BACK", "NORM", "DEB", "TUM", "ADI", "MUC", "MUS", "STR", "LYM"],
        "pretrained_cfg": {"input_size": [3, 224, 224], "mean": [0, 0, 0], "std": [1, 1, 1]},
        "trigone": {"tile_um": 112.0, "trained_on": "colorectal cancer tiles (NCT-CRC-HE-100K), not bladder"},
    }
}


class _Tissue(BaseModel):
    model_config = ConfigDict(extra="forbid")
    format: Literal[1, 2] = 1
    tile_um: float = Field(ge=16, le=2048)
    roles: dict[str, str] = {}
    trained_on: str = "unrecorded data"

    key_fields: ClassVar[KeyFields] = ("format", "tile_um", "roles", "trained_on")


class TissueConfig(BaseModel):
    """`config.json` in timm's hub layout, with Trigone's own section."""

    model_config = ConfigDict(protected_namespaces=())
    architecture: str
    num_classes: int
    label_names: list[str] = Field(min_length=2)
    model_args: dict[str, Any] = {}
    pretrained_cfg: NetworkInput
    trigone: _Tissue

    key_fields: ClassVar[KeyFields] = (
        "architecture",
        "num_classes",
        "label_names",
        "model_args",
        "pretrained_cfg",
        "trigone",
    )

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if len(self.label_names) != self.num_classes:
            raise ValueError(f"num_classes is {self.num_classes}, but there are {len(self.label_names)} label_names")
        if self.pretrained_cfg.input_size[1] != self.pretrained_cfg.input_size[2]:
            raise ValueError("input_size must be square")
        for label, role in self.trigone.roles.items():
            if label not in self.label_names:
                raise ValueError(f'roles names "{label}", which is not among the labels {self.label_names}')
            if class_name(role) not in (*CLASSES, "other"):
                raise ValueError(f'the role of "{label}" is "{role}"; choose from {", ".join(CLASSES)} and other')
        return self


@dataclass(frozen=True)
class TissueModel(StoredNetwork):
    """A classifier of H&E tiles."""

    config: TissueConfig

    @property
    def tile_um(self) -> float:
        return self.config.trigone.tile_um

    @property
    def label_classes(self) -> tuple[str, ...]:
        """The tissue class of each of the network's outputs."""
        return class_names(self.config.label_names, self.config.trigone.roles)

    def with_sorted_roles(self) -> "TissueModel":
        """The same model, whose key does not depend on the order in which the user listed the roles."""
        roles = dict(sorted(self.config.trigone.roles.items()))
        section = self.config.trigone.model_copy(update={"roles": roles})
        return TissueModel(self.folder, self.config.model_copy(update={"trigone": section}))

    def __str__(self) -> str:
        return f'"{self.folder.name}" ({self.config.architecture}), trained on {self.config.trigone.trained_on}'


def find_model(
    reference: str | Path,
    *,
    base: Path = Path(),
    tile_um: float | None = None,
    roles: Mapping[str, str] | None = None,
    download: bool = True,
) -> TissueModel:
    """Find a tissue model and check its configuration. The network itself is loaded by `Classifier`.

    Parameters
    ----------
    reference : str or Path
        A model folder, a Hugging Face reference (`hf:owner/name` or `hf:owner/name@commit`), or a name from
        `trigone models list`.
    base : Path, default the current folder
        The folder from which a relative path starts.
    tile_um : float, optional
        The width of the model's tiles, in µm. It replaces the width in the model's `config.json`, and is required for
        a model made elsewhere that states none.
    roles : mapping of str to str, optional
        The tissue class of each label whose spelling Trigone does not recognise, such as `{"G3": "tumour"}`. It
        replaces the roles in `config.json`.
    download : bool, default True
        Whether to download a hub model that is not on this machine yet. A local copy is never refreshed.

    Returns
    -------
    TissueModel
        The model, with `tile_um` (the tile width in µm), `input_px` (the tile width in the network's pixels),
        `label_classes` (the tissue class of each output), `folder` and `config`.

    Examples
    --------
    >>> from trigone import he
    >>> model = he.find_model("models/tissue", roles={"stroma": "other"})
    """
    reference = str(reference)
    published: dict[str, Any] = {}
    path = base / Path(reference).expanduser()
    if path.is_dir():
        folder = ModelFolder(path.resolve(), path.resolve().name)
    elif reference.startswith(HUB_PREFIX) or reference in PUBLISHED:
        sources = {key: model for name, model in PUBLISHED.items() for key in (name, model["source"])}
        published = sources.get(reference.partition("@")[0], {})
        folder = from_hub(published["source"] if reference in PUBLISHED else reference, download=download)
    else:
        raise ModelError(
            f'The tissue model "{reference}" is not a folder, an hf:owner/name or a name from `trigone models list`. '
            "`trigone train tissue` makes one."
        )
    config = folder.read_config() | published
    overrides = {"tile_um": tile_um, "roles": roles}
    try:
        config["trigone"] = dict(config.get("trigone", {})) | {key: value for key, value in overrides.items() if value}
        if "tile_um" not in config["trigone"]:
            raise ModelError(
                f"The model {folder.name} does not say how wide its tiles are. Give their width in µm with --tile-um, "
                'as tile_um under [he], or as "trigone": {"tile_um": …} in its config.json.'
            )
        return TissueModel(folder, TissueConfig.model_validate(config))
    except (ValueError, TypeError) as error:
        problems = describe_problems(error) if isinstance(error, ValidationError) else ['"trigone" must be an object']
        raise ModelError(f"The model {folder.name} has a faulty {CONFIG}: {'; '.join(problems)}.") from error


def as_tissue_model(model: TissueModel | str | Path) -> TissueModel:
    """Return `model` if it is a `TissueModel`, and otherwise find it by folder, hub reference or name."""
    return model if isinstance(model, TissueModel) else find_model(model)
