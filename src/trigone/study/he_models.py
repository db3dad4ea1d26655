"""The tissue model and the encoders with which a study's slides are measured, and their part of a frozen model."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from trigone.core.errors import ModelError
from trigone.he.model import TissueConfig, TissueModel, find_model
from trigone.he.patches import Patching
from trigone.io.hashing import hash_file
from trigone.nn.encoders import Encoder, find_encoder
from trigone.nn.folder import CONFIG, WEIGHTS, ModelFolder
from trigone.risk.model_settings import ModelSettings, UniVisionSettings
from trigone.study.digests import Digests
from trigone.study.keys import fingerprint, stable_key
from trigone.study.modality import ModalityContext
from trigone.study.settings import SETTINGS


@dataclass(frozen=True)
class Encoding:
    """One way to turn a slide into a bag, which any number of models may share."""

    encoder: Encoder
    patching: Patching
    file: str


def find_tissue_model(context: ModalityContext) -> TissueModel | None:
    """A frozen model's own where it has one, and otherwise the study's, if it names one."""
    he, carried = context.settings.he, context.frozen and context.frozen.record["tissue_model"]
    try:
        own = he.tissue_model and find_model(
            he.tissue_model, base=context.folder, tile_um=he.tile_um, roles=he.roles, download=context.download
        )
    except ModelError:
        if not carried:
            raise
        own = None
    if not (context.frozen and carried):
        return own or None
    folder = ModelFolder(context.frozen.folder / "tissue_model", carried["name"])
    folder.read_config()
    model = TissueModel(folder, TissueConfig.model_validate(carried["config"]))
    if own and identity(own) != identity(model):
        raise ModelError(
            f'{SETTINGS}: [he] names the tissue model "{he.tissue_model}", which is not the one that measured the risk '
            f"model's training slides (\"{folder.name}\"). Remove tissue_model, and the risk model's own is used."
        )
    return model


def identity(model: TissueModel) -> str:
    return fingerprint([hash_file(path=model.weights), model.tile_um, model.label_classes, model.config.pretrained_cfg])


def find_encodings(context: ModalityContext) -> dict[str, Encoding]:
    """By supply. The first is kept in features.h5."""
    encodings: dict[str, Encoding] = {}
    for supply, settings in _bag_settings(context.settings.models.values()).items():
        file = f"features_{_slug(supply)}.h5" if encodings or context.frozen else "features.h5"
        patching = Patching(settings.patches, settings.patch_um, settings.stain)
        encodings[supply] = Encoding(_find_encoder(context, supply, settings), patching, file)
    return encodings


def _bag_settings(models: Iterable[ModelSettings]) -> dict[str, UniVisionSettings]:
    return {each.supply("bags"): each for each in models if isinstance(each, UniVisionSettings)}


def _slug(supply: str) -> str:
    return stable_key(supply)[:8]


def _find_encoder(context: ModalityContext, supply: str, settings: UniVisionSettings) -> Encoder:
    if not context.frozen:
        return find_encoder(settings.encoder_reference, base=context.folder, download=context.download)
    if not (carried := context.frozen.record["encoders"].get(_slug(supply))):
        raise ModelError("The model was trained on feature files made elsewhere. Give such files in place of slides.")
    copy = context.frozen.folder / f"encoder_{_slug(supply)}"
    encoder = find_encoder(
        str(copy) if copy.is_dir() else carried["name"], base=context.folder, download=context.download
    )
    if hash_file(path=encoder.weights) != carried["digest"]:
        raise ModelError(f"The encoder {encoder.name} has other weights than the one that the model was trained with.")
    return replace(encoder, folder=replace(encoder.folder, name=carried["name"]))


def carry(
    model: TissueModel | None, encodings: dict[str, Encoding], parts: Iterable[ModelSettings], digests: Digests
) -> tuple[dict[str, Any], dict[str, Path]]:
    """The record and the files for a frozen model of `parts`. A gated encoder is named, and not copied."""
    record: dict[str, Any] = {"tissue_model": None, "encoders": {}}
    files = {}
    if model:
        record["tissue_model"] = {"name": model.folder.name, "config": model.config.model_dump(mode="json")}
        files = {f"tissue_model/{name}": model.folder.path / name for name in (CONFIG, WEIGHTS)}
    for supply in sorted(_bag_settings(parts).keys() & encodings.keys()):
        encoder = encodings[supply].encoder
        record["encoders"][_slug(supply)] = {"name": encoder.name, "digest": digests.of(encoder.weights)}
        files |= {f"encoder_{_slug(supply)}/{name}": path for name, path in encoder.files.items() if not encoder.gated}
    return record, files
