"""From a model's files to the inputs that it takes."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from trigone.core.errors import ImageError, InputError
from trigone.modality.requests import PATCH_FEATURES, TISSUE_MAPS
from trigone.risk.models.fitted import InputsByModel
from trigone.risk.models.inputs import Image, Inputs
from trigone.study.models.steps.job import ImageFile, ModelInputs


def load_inputs(given: Mapping[str, ModelInputs], tick: Callable[[], None]) -> InputsByModel:
    """No image is read yet. `tick` is called whenever a model turns to another patient's images."""
    cache: dict[Any, Any] = {}
    inputs = {}
    for name, each in given.items():
        images: dict[str, dict[str, list[Image]]] = {form: {} for form in each.files}
        for form, files in each.files.items():
            for file in files:
                images[form].setdefault(file.patient, []).append(Image(file.image, partial(load, form, file)))
        inputs[name] = Inputs(each.tables, images, cache=cache, tick=tick)
    return inputs


def load(form: str, file: ImageFile) -> Any:
    """A tissue map, a feature bag or an IMC image."""
    mpp = file.mpp if file.path == file.source else None  # Trigone's own files know their scale
    try:
        if form == TISSUE_MAPS:
            from trigone.io.tissue_map import read_tissue_map

            return read_tissue_map(file.path, stride_um=mpp)
        if form == PATCH_FEATURES:
            from trigone.io.feature_files import read_bag

            return read_bag(file.path, mpp=mpp)
        from trigone.io.imc_image import read_imc_image

        return read_imc_image(file.path)
    except ImageError as error:
        raise InputError(f"{error} It could be read when it was measured; run again.") from error
