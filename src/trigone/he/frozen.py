"""Finding a study's tissue model and encoders, and recording them in a frozen model."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from trigone.core.errors import ModelError
from trigone.core.layout import SETTINGS
from trigone.core.text import listed
from trigone.he.model import TissueConfig, TissueModel, find_model
from trigone.he.patches import Patching
from trigone.he.settings import HeSettings
from trigone.io.hashing import hash_file
from trigone.modality.base import ModalityContext
from trigone.modality.frozen import FrozenAssets
from trigone.modality.requests import PatchRequest, Request
from trigone.nn.encoders import Encoder, find_encoder
from trigone.nn.folder import CONFIG, WEIGHTS, ModelFolder
from trigone.pipeline.digests import Digests
from trigone.pipeline.keys import fingerprint, stable_key


@dataclass(frozen=True)
class Encoding:
    """An encoder and patch settings that turn a slide into a feature file. Several risk models may share one."""

    encoder: Encoder
    patching: Patching
    file: str


def find_tissue_model(context: ModalityContext[HeSettings]) -> TissueModel | None:
    """The frozen model's tissue model if it has one, and otherwise the one that the study names, if any."""
    he = context.settings
    recorded = context.frozen.record["tissue_model"] if context.frozen else None
    named = None
    if he.tissue_model:
        try:
            named = find_model(
                he.tissue_model, base=context.folder, tile_um=he.tile_um, roles=he.roles, download=context.download
            )
        except ModelError:
            if not recorded:
                raise
    if not (context.frozen and recorded):
        return named
    folder = ModelFolder(context.frozen.folder / "tissue_model", recorded["name"])
    folder.read_config()
    model = TissueModel(folder, TissueConfig.model_validate(recorded["config"]))
    if named and identity(named) != identity(model):
        raise ModelError(
            f'{SETTINGS}: [he] names the tissue model "{he.tissue_model}", which is not the one that measured the risk '
            f"model's training slides (\"{folder.name}\"). Remove tissue_model to use the risk model's own."
        )
    return model


def identity(model: TissueModel) -> str:
    return fingerprint([hash_file(path=model.weights), model.tile_um, model.label_classes, model.config.pretrained_cfg])


def find_encodings(context: ModalityContext[HeSettings]) -> dict[str, Encoding]:
    """The encodings that the risk models request, by request key. A study keeps the first in features.h5."""
    encodings: dict[str, Encoding] = {}
    for key, patches in patch_requests(context.all_requests).items():
        file = f"features_{_slug(key)}.h5" if encodings or context.frozen else "features.h5"
        patching = Patching(patches.count, patches.patch_um, patches.stain)
        encodings[key] = Encoding(_find_encoder(context, key, patches.encoder), patching, file)
    return encodings


def patch_requests(requests: Iterable[Request]) -> dict[str, PatchRequest]:
    return {request.key: request.patches for request in requests if request.patches}


def _slug(key: str) -> str:
    return stable_key(key)[:8]


def _find_encoder(context: ModalityContext[HeSettings], key: str, reference: str) -> Encoder:
    if not context.frozen:
        return find_encoder(reference, base=context.folder, download=context.download)
    if not (recorded := context.frozen.record["encoders"].get(_slug(key))):
        raise ModelError("The model was trained on feature files made elsewhere. Give such files in place of slides.")
    copy = context.frozen.folder / f"encoder_{_slug(key)}"
    encoder = find_encoder(
        str(copy) if copy.is_dir() else recorded["name"], base=context.folder, download=context.download
    )
    if hash_file(path=encoder.weights) != recorded["digest"]:
        raise ModelError(f"The encoder {encoder.name} does not have the weights that the model was trained with.")
    return replace(encoder, folder=replace(encoder.folder, name=recorded["name"]))


def network_assets(
    model: TissueModel | None, encodings: dict[str, Encoding], requests: Iterable[Request], digests: Digests
) -> FrozenAssets:
    """The tissue model and the requested encoders, for a frozen model. A gated encoder is named, and not copied."""
    record: dict[str, Any] = {"tissue_model": None, "encoders": {}}
    files = {}
    if model:
        record["tissue_model"] = {"name": model.folder.name, "config": model.config.model_dump(mode="json")}
        files = {f"tissue_model/{name}": model.folder.path / name for name in (CONFIG, WEIGHTS)}
    for key in sorted(patch_requests(requests).keys() & encodings.keys()):
        encoder = encodings[key].encoder
        record["encoders"][_slug(key)] = {"name": encoder.name, "digest": digests.of(encoder.weights)}
        if not encoder.gated:
            files |= {f"encoder_{_slug(key)}/{name}": path for name, path in encoder.files.items()}
    return FrozenAssets(record, files)


def mismatched_maps(summaries: Mapping[str, dict[str, Any]], training: Sequence[dict[str, Any]]) -> Iterator[str]:
    """A problem for each kind of tissue map that was made differently from all of a risk model's `training` maps."""

    def alike(one: dict[str, Any], other: dict[str, Any]) -> bool:
        model_keys = ["weights"] if one["weights"] and other["weights"] else ["model", "trained_on"]
        same_model = all(one[key] == other[key] for key in ["classes", *model_keys])
        return same_model and math.isclose(one["stride_um"], other["stride_um"], rel_tol=0.05)

    def described(made: dict[str, Any]) -> str:
        weights = f", weights {made['weights'][:8]}" if made["weights"] else ""
        return f'the tissue model "{made["model"]}" ({made["stride_um"]:.0f} µm; {listed(made["classes"])}{weights})'

    mismatched: dict[str, list[str]] = {}
    for name, summary in summaries.items():
        if training and not any(alike(summary["made"], made) for made in training):
            mismatched.setdefault(described(summary["made"]), []).append(name)
    for origin, names in mismatched.items():
        yield (
            f"{listed(names, 3)} came from {origin}. The risk model was trained on maps from {described(training[0])}. "
            "Measure the slides in the same way."
        )
