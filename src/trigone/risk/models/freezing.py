"""Writing a fitted model to a frozen model's folder, and reading it back."""

import json
from collections.abc import Mapping
from pathlib import Path

from safetensors.numpy import load_file, save

from trigone.core.errors import ModelError, cause
from trigone.io.atomic import write_text
from trigone.nn.folder import CONFIG, WEIGHTS
from trigone.risk.models.fitted import Fitted
from trigone.risk.models.frozen import FrozenConfig, Part
from trigone.risk.models.kept import contiguous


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


def read_fitted(path: Path, config: FrozenConfig, device: str) -> Fitted:
    arrays = load_file(path / WEIGHTS)
    fitted: dict[str, Fitted] = {}
    try:
        for name, part in config.parts.items():
            own = {key.removeprefix(f"{name}/"): array for key, array in arrays.items() if key.startswith(f"{name}/")}
            upstream = {role: fitted[other] for role, other in part.upstream.items()}
            fitted[name] = Fitted.restored(name, part.settings, part.fit, own, upstream, device)
        return fitted[config.name]
    except (KeyError, TypeError) as error:
        raise ModelError(f"The model {path} has a damaged {CONFIG} ({cause(error)}). Copy it again.") from error
