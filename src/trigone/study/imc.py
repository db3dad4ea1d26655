"""The IMC images of a study: acquisitions, with or without masks, and cell tables made elsewhere."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from trigone.core.collecting import collect_problems
from trigone.core.errors import ImageError, InputError, raise_if_problems
from trigone.core.records import ImageRecord
from trigone.core.words import listed
from trigone.imc.markers import marker_key, with_role
from trigone.io.imc import steinbock
from trigone.io.imc.annotation import read_annotation
from trigone.io.imc.formats import txt_files_of
from trigone.io.imc.panel import Channel, Panel, read_panel
from trigone.risk.model_settings import ModelSettings
from trigone.study import imc_words
from trigone.study.digests import Digests
from trigone.study.images import ImageRow
from trigone.study.imc_annotation import annotation_path
from trigone.study.imc_cohort import SingleCells, analyse_cells
from trigone.study.imc_drafting import draft_imc
from trigone.study.imc_method import CellSource, find_method
from trigone.study.imc_roster import Roster
from trigone.study.imc_typing import maps_cells
from trigone.study.keys import fingerprint
from trigone.study.modality import Call, Draft, Measurements, Modality, ModalityContext, StepRunner
from trigone.study.settings import IMAGES, SETTINGS
from trigone.study.step import SLIDE, State, Step
from trigone.workflows.imc_job import CELLS, CHANNELS, IMAGE, MASK, NUCLEI, OVERVIEW, ImcJob

_EXTRACT, _CELLS = "trigone.workflows.imc_extract", "trigone.workflows.imc_cells"
_CHECK_MODEL = "trigone.workflows.check_cell_model:check_cell_model"


class Imc(Modality):
    def __init__(self, context: ModalityContext) -> None:
        super().__init__(context)
        self.method = method = find_method(context)
        self._panel_at, self._about = cache(read_panel), cache(steinbock.read_about)
        if not method.cells:
            self.biomarker_names = ()
            return
        if not context.frozen and (path := annotation_path(context.folder)).exists():
            with collect_problems(self.problems):
                read_annotation(path)
        origins = {*method.origins.values()}
        if CellSource.TABLE in origins and (tests := method.settings.interactions).needs_masks:
            self.problems.append(f'{SETTINGS}: the graph "{tests.graph}" needs masks, and cell tables have none.')
        if method.settings.umap and not maps_cells(method.settings) and origins != {CellSource.TABLE}:
            self.notes.append("The UMAP is left out, as it needs umap-learn: pip install 'trigone[imc]'.")

    @classmethod
    def draft(cls, folder: Path, files: Sequence[Path]) -> Draft:
        return draft_imc(folder, files)

    def _is_table(self, row: ImageRow) -> bool:
        return self.method.origins[row.name] == CellSource.TABLE

    def _job(self, row: ImageRow) -> ImcJob:
        method = self.method
        try:
            own = self._panel_at(row.panel) if row.panel else method.local_panel
        except InputError as error:
            raise ImageError(" ".join(error.problems)) from error
        own = Panel(tuple(Channel(each.channel, each.name, each.keep) for each in own.rows))  # all that extraction uses
        export = steinbock.folder_of(row.path)
        fallback = (export and steinbock.pixel_size(self._about(export).get(row.path.name, {}))) or method.settings.mpp
        nuclear, membrane = (with_role(method.panel, role) for role in ("nuclear", "membrane"))
        return ImcJob(row.path, row.region, row.mpp, fallback, own, method.panel.markers, nuclear, membrane)

    def _table(self, row: ImageRow) -> dict[str, Any]:
        return {"path": row.path, "region": row.region, "mpp": self.method.settings.mpp if row.mpp is None else row.mpp}

    def sources(self, row: ImageRow) -> list[Path]:
        if self._is_table(row):
            if not self.method.cells:
                raise ImageError(f"{row.path.name} is a cell table, and the imc-mil model needs the image's pixels.")
            return [row.path]
        self._job(row)
        return [row.path, *txt_files_of(row.path, row.region), *([row.mask] if row.mask and self.method.cells else [])]

    def image_check(self, row: ImageRow) -> Call:
        if self._is_table(row):
            return f"{_CELLS}:check_table", self._table(row)
        return f"{_EXTRACT}:check_image", {"job": self._job(row), "mask": row.mask if self.method.cells else None}

    def model_checks(self) -> Iterable[Call]:
        return [(_CHECK_MODEL, {"model": self.method.model})] if self.method.model else []

    def _chain(self, row: ImageRow, device: str) -> Iterator[Step]:
        method, folder = self.method, self.context.results / "images" / row.name
        # Only an image that has artefacts is keyed by them.
        marked = {"artefacts": row.artefacts} if row.artefacts else {}
        marks = {role: [path] for role, path in marked.items()}
        if self._is_table(row):
            table = {
                "name": row.name,
                **self._table(row),
                "markers": method.panel.markers,
                "denoised": method.settings.denoised,
            }
            yield Step("cells", 1, f"{_CELLS}:import_cells", folder, {SLIDE: [row.path]} | marks, table | marked)
            return
        job, image, files = self._job(row), folder / IMAGE, {SLIDE: [row.path, *txt_files_of(row.path, row.region)]}
        cleaning = {
            "job": job,
            "hot_pixels": method.settings.hot_pixels,
            "denoised": method.settings.denoised,
            "spillover": method.spillover,
        }
        yield Step("image", 2, f"{_EXTRACT}:extract_image", folder, files | marks, cleaning | marked)
        if not method.cells:
            return
        mask, common = row.mask or folder / NUCLEI, {"name": row.name, "image": image}
        if method.model and not row.mask:
            files, function = {"pixels": [image], "weights": [method.model.weights]}, f"{_CELLS}:find_nuclei"
            finding = common | {"nuclear": job.nuclear, "model": method.model}
            yield Step("nuclei", 1, function, folder, files, finding, {"device": device}, runs_network=True)
        growing = {"mask": mask, "membrane": job.membrane, "grow_um": 0 if row.mask else method.settings.grow_um}
        files = {"pixels": [image], "labels": [mask]}
        yield Step("cells", 1, f"{_CELLS}:measure_cells", folder, files, common | growing)

    def measure(self, runner: StepRunner, images: Mapping[str, ImageRow], device: str) -> Measurements:
        method, chains = self.method, {name: list(self._chain(row, device)) for name, row in images.items()}
        image_set = Roster(runner, self.context, images, runner.run_images(chains))
        raise_if_problems(self._repeats(image_set))
        cells = analyse_cells(image_set, method) if method.cells else SingleCells()
        used, patients = image_set.usable, sorted(image_set.by_patient())
        extracted = {name: image_set.states[name][0] for name, row in used.items() if not self._is_table(row)}
        return Measurements(
            pd.DataFrame(
                [cells.biomarkers.get(each, {}) for each in patients], patients, list(cells.definitions), float
            ),
            image_set.failed,
            [self._image_record(row, image_set.states[name]) for name, row in images.items() if name in used],
            imc_words.methods(method, [method.origins[name] for name in used], cells.record),
            cells.definitions,
            cells.report_sections,
            self._network_inputs(list(used), list(extracted)),
            method.record(list(used)) | cells.record,
            method.references() | cells.references,
            [*self._relabelled(extracted), *cells.notes],
        )

    def _repeats(self, image_set: Roster) -> Iterator[str]:
        """One acquisition under two rows, as by its number and its description, or in a zip file and out of it."""
        first_with: dict[str, ImageRow] = {}
        for row in (row for row in image_set.usable.values() if not (self._is_table(row) or row.mask)):
            pixels = image_set.runner.digests.of(self.context.results / "images" / row.name / IMAGE)
            if (other := first_with.setdefault(pixels, row)) is not row:
                yield f"{IMAGES}, rows {other.row} and {row.row}: these are one acquisition. Remove or exclude one."

    def _network_inputs(self, used: Sequence[str], extracted: Sequence[str]) -> dict[str, dict[str, Path]]:
        kinds = {"images": (extracted, self.context.results, IMAGE)}
        if self.method.cells:
            kinds |= {"masks": (extracted, self.context.results, MASK), "cells": (used, self.context.derived, CELLS)}
        return {
            kind: {name: folder / "images" / name / file for name in names}
            for kind, (names, folder, file) in kinds.items()
        }

    def carried(
        self, measured: Measurements, parts: Sequence[ModelSettings], digests: Digests
    ) -> tuple[dict[str, Any], dict[str, Path]]:
        """A model that reads only pixels takes nothing of the cells, so renaming a cluster does not fit it anew."""
        if any("imc" in part.inputs and part.modality != "imc" for part in parts):
            return measured.record, measured.references
        method = replace(self.method, cells=False, model=None)
        return method.record(()), method.references()

    def _image_record(self, row: ImageRow, states: Sequence[State]) -> ImageRecord:
        method, context = self.method, self.context
        folder = Path(os.path.relpath(context.derived, context.results)) if method.cells else Path()
        model = method.model if method.origins[row.name] == CellSource.NETWORK else None
        return ImageRecord(
            row.name,
            row.patient,
            "imc",
            (folder / "images" / row.name / (OVERVIEW if method.cells else CHANNELS)).as_posix(),
            fingerprint([state.digest for state in states]),
            *((model.name, model.trained_on) if model else ("", "")),
            {key: value for state in states for key, value in state.summary.get("quality", {}).items()},
            tuple(flag for state in states for flag in state.summary.get("flags", ())),
        )

    def _relabelled(self, extracted: Mapping[str, State]) -> Iterator[str]:
        """A note on each marker whose channel the instrument's files do not all call the same."""
        for place, marker in enumerate(self.method.panel.markers):
            labels = {
                marker_key(label): label for each in extracted.values() if (label := each.summary["labels"][place])
            }
            if len(labels) > 1:
                yield f"The channel of {marker} is labelled {listed(labels.values())} in different images. Check it."
