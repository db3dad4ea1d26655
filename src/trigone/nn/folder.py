"""Model folders on disk and on the Hugging Face hub. Nothing here imports torch."""

import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from trigone.core.errors import ModelError, cause

CONFIG, WEIGHTS, CARD = "config.json", "model.safetensors", "README.md"
HUB_PREFIX = "hf:"


@dataclass(frozen=True)
class ModelFolder:
    """A folder with a configuration and weights. `name` is what outputs call it, and is never a path."""

    path: Path
    name: str = field(compare=False)

    def read_config(self) -> dict[str, Any]:
        """The configuration, once both files are known to be there and whole."""
        from safetensors import SafetensorError, safe_open

        for file in (CONFIG, WEIGHTS):
            if not (self.path / file).is_file():
                raise ModelError(f"The model {self.name} has no {file}. A model folder holds {CONFIG} and {WEIGHTS}.")
        try:
            with safe_open(self.path / WEIGHTS, "numpy"):
                return dict(json.loads((self.path / CONFIG).read_bytes()))
        except (SafetensorError, ValueError, TypeError, OSError) as error:
            file = WEIGHTS if isinstance(error, SafetensorError) else CONFIG
            raise ModelError(f"The model {self.name} has a damaged {file} ({cause(error)}). Copy it again.") from error


def without_telemetry() -> None:
    """Call before the hub's client is imported, which is when it reads this setting."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"


def from_hub(reference: str, *, download: bool = True) -> ModelFolder:
    """The local copy of `hf:owner/name[@commit]`, named with its commit.

    A copy that is already here is never refreshed, so a model does not change under a study.
    """
    without_telemetry()
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if not (match := re.fullmatch(rf"{HUB_PREFIX}([\w.-]+/[\w.-]+)(?:@([\w.-]+))?", reference)):
        raise ModelError(f'"{reference}" is not of the form hf:owner/name or hf:owner/name@commit.')
    repository, revision = match.groups()
    try:
        for file in (CONFIG, WEIGHTS):
            found = try_to_load_from_cache(repository, file, revision=revision)
            if not isinstance(found, str):
                if not download:
                    raise ModelError(f"The model {reference} is not downloaded yet. `trigone check` downloads it.")
                found = hf_hub_download(repository, file, revision=revision)
            folder = Path(found).parent
            revision = folder.name
    except ModelError:
        raise
    except Exception as error:  # the client's errors for no network, no such model and no access share no base
        raise ModelError(
            f"The model {reference} could not be downloaded ({cause(error)}). Check its name and the network; on an "
            "offline machine, use a folder made elsewhere with `trigone models fetch`."
        ) from error
    return ModelFolder(folder, f"{HUB_PREFIX}{repository}@{revision}")
