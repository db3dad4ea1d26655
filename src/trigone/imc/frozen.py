"""How a study's IMC images are measured: by its own settings, or by a frozen model's record."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from trigone.cells.model import CellModel, find_cell_model
from trigone.core.errors import InputError, raise_if_problems
from trigone.core.layout import SETTINGS
from trigone.core.stored import StoredChoice
from trigone.core.text import listed
from trigone.imc.markers import marker_key, with_role, with_roles
from trigone.imc.settings import ImcSettings
from trigone.io.cell_tables.formats import has_table_suffix, is_cell_table
from trigone.io.imc.members import on_disk
from trigone.io.imc.panel import Channel, Panel, read_panel
from trigone.io.imc.spillover import read_spillover
from trigone.io.imc.txt import is_imc_txt
from trigone.modality.base import ModalityContext
from trigone.modality.frozen import FrozenMethod, changed_settings
from trigone.modality.image_table import ImageRow
from trigone.modality.requests import PIXELS

FORMAT = 1
CLEANING = {"hot_pixels", "denoised"}  # the settings that change pixels
_SPILLOVER, _CELL_MODEL = "imc_spillover.csv", "imc_cell_model"
_LOCAL = {"panel", "mpp", "spillover", "cell_model", "cells", "umap"}  # the new study's own; not in a frozen record


class CellSource(StoredChoice):
    """Where an image's cells come from."""

    TABLE = "a cell table", "a cell table"
    MASK = "a given mask", "a mask made elsewhere"
    NETWORK = "Trigone's segmentation", "Trigone's segmentation"


@dataclass(frozen=True)
class Method:
    settings: ImcSettings
    seed: int
    cells: bool  # whether cells are found and typed, or images only extracted
    origins: dict[str, CellSource]  # of each image's cells
    panel: Panel  # the markers that every image must have; empty for cell tables without one
    local_panel: Panel  # the panel of the images that name none of their own
    spillover_file: Path | None
    spillover: pd.DataFrame | None
    model: CellModel | None

    def record(self, images: Sequence[str]) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "settings": self.settings.model_dump(exclude=_LOCAL, include=None if self.cells else CLEANING),
            "seed": self.seed,
            "cells": self.cells,
            "origins": sorted({self.origins[name] for name in images}),
            "panel": [asdict(row) for row in self.panel.kept],
            "spillover": self.spillover is not None,
        } | ({"cell_model": self.model.name} if self.model else {})

    def references(self) -> dict[str, Path]:
        files = {_SPILLOVER: self.spillover_file} if self.spillover_file else {}
        return files | (self.model.files_under(_CELL_MODEL) if self.model else {})


def find_method(context: ModalityContext[ImcSettings]) -> Method:
    """The study's or its frozen model's method. Raises an `InputError` or a `ModelError` if it cannot be applied."""
    settings = context.settings
    origins = {name: _origin(row) for name, row in context.images.items()}
    local = _local_panel(context, has_pixels=any(origin != CellSource.TABLE for origin in origins.values()))
    if context.frozen:
        return _frozen_method(context, context.frozen, origins, local)
    only_pixels = {request.form for request in context.all_requests} == {PIXELS}
    cells = not only_pixels if settings.cells is None else settings.cells
    spillover = context.folder / settings.spillover if settings.spillover else None
    panel = with_roles(local)
    model = None
    if cells and CellSource.NETWORK in origins.values():
        if not with_role(panel, "nuclear"):
            raise InputError(
                f"{settings.panel} keeps no nuclear channel, so cells cannot be found. Write 1 for each in a column "
                '"deepcell", and 2 for membrane channels; or give masks.'
            )
        model = find_cell_model(settings.cell_model, base=context.folder)
    matrix = read_spillover(spillover) if spillover else None
    if matrix is not None and panel.rows and not {row.channel for row in panel.rows} & {*matrix.index}:
        raise InputError(
            f"{settings.spillover} has none of the metals of {settings.panel}. Name channels in the form Ir191."
        )
    return Method(settings, context.seed, cells, origins, panel, local, spillover, matrix, model)


def _origin(row: ImageRow) -> CellSource:
    path = row.path
    if path.suffix.lower() == ".txt":
        is_table = is_cell_table(path) and not is_imc_txt(on_disk(path))
    else:
        is_table = has_table_suffix(path)
    if is_table:
        return CellSource.TABLE
    return CellSource.MASK if row.mask else CellSource.NETWORK


def _local_panel(context: ModalityContext[ImcSettings], *, has_pixels: bool) -> Panel:
    settings, rows = context.settings, context.images.values()
    path = context.folder / settings.panel
    named = "panel" in settings.model_fields_set
    if not (has_pixels or named):
        return Panel(())
    if not named and all(row.panel for row in rows):
        path = next(row.panel for row in rows if row.panel)
    if not path.is_file():
        raise InputError(
            f"The IMC images need a panel, and {settings.panel} does not exist. `trigone init` drafts one."
        )
    return read_panel(path)


def _frozen_method(
    context: ModalityContext[ImcSettings], frozen: FrozenMethod, origins: dict[str, CellSource], local: Panel
) -> Method:
    record, own = frozen.record, context.settings
    frozen.require_format(FORMAT, "IMC")
    settings = ImcSettings.model_validate(record["settings"] | {"mpp": own.mpp, "umap": False})
    panel = Panel(tuple(Channel(**row) for row in record["panel"]))
    spillover = frozen.folder / _SPILLOVER if record["spillover"] else None
    matrix = read_spillover(spillover) if spillover else None
    model = None
    if record["cells"] and CellSource.NETWORK in record["origins"]:
        model = _copied_model(frozen)
    method = Method(settings, record["seed"], record["cells"], origins, panel, local, spillover, matrix, model)
    raise_if_problems(_differences(context, record, method))
    return method


def _copied_model(frozen: FrozenMethod) -> CellModel:
    """The copy of the cell model, under the name that it had in training. Some records do not have that name."""
    copy = find_cell_model(frozen.folder / _CELL_MODEL)
    if name := frozen.record.get("cell_model"):
        return copy.called(name)
    shipped = find_cell_model()
    return copy.called(shipped.name if copy.is_same(shipped) else "unnamed")


def _differences(context: ModalityContext[ImcSettings], record: dict[str, Any], method: Method) -> Iterator[str]:
    own = context.settings
    in_training = method.settings.model_dump(mode="json", include=None if method.cells else CLEANING)
    yield from changed_settings("imc", own, in_training, _LOCAL)
    if own.spillover and not read_spillover(context.folder / own.spillover).equals(method.spillover):
        yield f"{SETTINGS}: [imc] spillover differs from the model's. Remove it."
    if (
        own.cell_model
        and method.model
        and not find_cell_model(own.cell_model, base=context.folder).is_same(method.model)
    ):
        yield f"{SETTINGS}: [imc] cell_model differs from the model's. Remove it."
    ours, theirs = ({marker_key(name): name for name in each.markers} for each in (method.local_panel, method.panel))
    if ours and theirs and ours.keys() != theirs.keys():
        faults = []
        if lacks := listed(name for key, name in theirs.items() if key not in ours):
            faults.append(f"lacks {lacks}")
        if adds := listed(name for key, name in ours.items() if key not in theirs):
            faults.append(f"also keeps {adds}")
        yield f"{own.panel} is not the model's panel: it {' and '.join(faults)}. The model needs the same markers."
    others = sorted({*method.origins.values()} - {*record["origins"]})
    if method.cells and others:
        yield (
            f"The model's IMC cells came from {_labels(record['origins'])}, and these would come from "
            f"{_labels(others)}. Give new images in the same form."
        )


def _labels(sources: Sequence[str]) -> str:
    return listed((CellSource(source).label for source in sources), last="or")
