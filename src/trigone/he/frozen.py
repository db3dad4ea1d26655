"""The tissue model and the encoders with which a study's slides are measured, and their part of a frozen model."""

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
    """One way to turn a slide into a bag, which any number of models may share."""

    encoder: Encoder
    patching: Patching
    file: str


def find_tissue_model(context: ModalityContext[HeSettings]) -> TissueModel | None:
    """A frozen model's own where it has one, and otherwise the study's, if it names one."""
    he, recorded = context.settings, context.frozen and context.frozen.record["tissue_model"]
    try:
        own = he.tissue_model and find_model(
            he.tissue_model, base=context.folder, tile_um=he.tile_um, roles=he.roles, download=context.download
        )
    except ModelError:
        if not recorded:
            raise
        own = None
    if not (context.frozen and recorded):
        return own or None
    folder = ModelFolder(context.frozen.folder / "tissue_model", recorded["name"])
    folder.read_config()
    model = TissueModel(folder, TissueConfig.model_validate(recorded["config"]))
    if own and identity(own) != identity(model):
        raise ModelError(
            f'{SETTINGS}: [he] names the tissue model "{he.tissue_model}", which is not the one that measured the risk '
            f"model's training slides (\"{folder.name}\"). Remove tissue_model, and the risk model's own is used."
        )
    return model


def identity(model: TissueModel) -> str:
    return fingerprint([hash_file(path=model.weights), model.tile_um, model.label_classes, model.config.pretrained_cfg])


def find_encodings(context: ModalityContext[HeSettings]) -> dict[str, Encoding]:
    """By the key of the request. The first is kept in features.h5."""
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
        raise ModelError(f"The encoder {encoder.name} has other weights than the one that the model was trained with.")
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
        files |= {f"encoder_{_slug(key)}/{name}": path for name, path in encoder.files.items() if not encoder.gated}
    return FrozenAssets(record, files)


def maps_made_otherwise(summaries: Mapping[str, dict[str, Any]], training: Sequence[dict[str, Any]]) -> Iterator[str]:
    """A problem for each kind of tissue map that was not made as any of a risk model's `training` maps was."""

    def alike(one: dict[str, Any], other: dict[str, Any]) -> bool:
        keys = ["classes", *(["weights"] if one["weights"] and other["weights"] else ["model", "trained_on"])]
        return all(one[k] == other[k] for k in keys) and math.isclose(
            one["stride_um"], other["stride_um"], rel_tol=0.05
        )

    def described(made: dict[str, Any]) -> str:
        weights = f", weights {made['weights'][:8]}" * bool(made["weights"])
        return f'the tissue model "{made["model"]}" ({made["stride_um"]:.0f} µm; {listed(made["classes"])}{weights})'

    others: dict[str, list[str]] = {}
    for name, summary in summaries.items():
        if training and not any(alike(summary["made"], made) for made in training):
            others.setdefault(described(summary["made"]), []).append(name)
    for way, names in others.items():
        yield (
            f"{listed(names, 3)} came from {way}. The risk model was trained on maps from {described(training[0])}. "
            "Measure the slides in the same way."
        )
