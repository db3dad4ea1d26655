"""A frozen risk model's folder: the fitted models, and how their inputs were measured."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError
from safetensors.numpy import load_file, save

from trigone.cohort.settings import ColumnSettings, StageSettings
from trigone.core.errors import ModelError, cause
from trigone.core.settings import describe_problems
from trigone.io.atomic import write_text
from trigone.nn.folder import CONFIG, WEIGHTS, ModelFolder
from trigone.risk.model_settings import AnyModelSettings
from trigone.risk.models.fitted import Fitted
from trigone.risk.models.fitting import contiguous

MEASURING = "measuring"  # the folder of each modality's references


class Part(BaseModel):
    """One of the models in a folder. `columns` are what it takes from each table."""

    settings: AnyModelSettings
    upstream: dict[str, str]  # the part behind each of its upstream inputs
    columns: dict[str, list[str]]
    fit: dict[str, Any]


class Origin(BaseModel):
    """What the study knows of a model, apart from the fit."""

    cohort: str  # one digest of all the development patients' outcomes together
    study: str
    simulated: bool
    measuring: dict[str, dict[str, Any]]  # by modality
    variables: dict[str, ColumnSettings]  # how each clinical variable was read
    tnm: StageSettings | None


class FrozenConfig(Origin):
    """`config.json`."""

    format: Literal[1]
    kind: Literal["risk model"]
    trigone: str
    name: str
    endpoint: str
    timed: bool
    competing: bool
    horizon_months: float | None
    patients: int
    events: int
    parts: dict[str, Part]  # upstream ones first


def parts_of(fitted: Fitted, columns: Mapping[str, Mapping[str, list[str]]]) -> dict[str, Part]:
    return {
        each.name: Part(
            settings=each.model.settings,
            upstream={role: part.name for role, part in each.upstream.items()},
            columns=dict(columns[each.name]),
            fit=each.record(),
        )
        for each in fitted.lineage()
    }


def write_frozen(folder: Path, config: FrozenConfig, fitted: Fitted) -> None:
    arrays = {f"{each.name}/{name}": array for each in fitted.lineage() for name, array in each.model.arrays.items()}
    write_text(folder / CONFIG, json.dumps(config.model_dump(mode="json"), indent=1, ensure_ascii=False))
    (folder / WEIGHTS).write_bytes(save(contiguous(arrays)))


def read_config(path: Path) -> FrozenConfig:
    """It imports no torch."""
    if not path.is_dir():
        raise ModelError(f"{path} is not a folder. A run leaves each frozen model in results/models/<name>.")
    config = ModelFolder(path, path.resolve().name).read_config()
    if config.get("kind") != "risk model":
        raise ModelError(f"{path} is not a risk model. A run leaves each frozen one in results/models/<name>.")
    if config.get("format") != 1:
        raise ModelError(f"The model {path} was made by a newer Trigone. Upgrade Trigone.")
    try:
        return FrozenConfig.model_validate(config)
    except ValidationError as error:
        raise ModelError(f"The model {path} has a faulty {CONFIG}: {'; '.join(describe_problems(error))}.") from error


def read_fitted(path: Path, config: FrozenConfig, device: str) -> Fitted:
    arrays, fitted = load_file(path / WEIGHTS), {}  # type: ignore[var-annotated]
    try:
        for name, part in config.parts.items():
            own = {key.removeprefix(f"{name}/"): array for key, array in arrays.items() if key.startswith(f"{name}/")}
            upstream = {role: fitted[other] for role, other in part.upstream.items()}
            fitted[name] = Fitted.restored(name, part.settings, part.fit, own, upstream, device)
        return fitted[config.name]
    except (KeyError, TypeError) as error:
        raise ModelError(f"The model {path} has a damaged {CONFIG} ({cause(error)}). Copy it again.") from error
