"""The H&E images of a study: slides, and tissue maps made elsewhere."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import pandas as pd
import tomlkit

from trigone.core.errors import ImageError, ModelError
from trigone.core.records import ImageRecord
from trigone.he.composition import DEFINITIONS, unmeasurable
from trigone.he.model import TissueModel, find_model
from trigone.io.slides.formats import PICTURE_SUFFIXES, SLIDE_SUFFIXES, slide_files
from trigone.io.tissue_map import is_tissue_map
from trigone.nn.folder import CONFIG, WEIGHTS
from trigone.study import he_steps
from trigone.study.images import ImageRow
from trigone.study.modality import Brief, Call, Draft, Measured, Modality, Work
from trigone.study.settings import IMAGES, SETTINGS
from trigone.study.step import Step, fingerprint
from trigone.workflows.he_job import MAP, OVERVIEW, SlideJob


class He(Modality):
    biomarker_names = tuple(DEFINITIONS)

    def __init__(self, brief: Brief) -> None:
        super().__init__(brief)
        self.settings = brief.settings.he
        self.maps = {name for name, row in brief.images.items() if is_tissue_map(row.path)}
        self.model: TissueModel | None = None
        try:
            self._find_model()
        except ModelError as error:
            self.problems.append(str(error))
        self.problems += [
            f"{IMAGES}, row {row.row}: {row.path.name} is a tissue map, which is used whole. Remove its outline."
            for row in brief.images.values()
            if row.name in self.maps and (row.mask or row.region)
        ]

    def _find_model(self) -> None:
        he, brief = self.settings, self.brief
        if len(self.maps) == len(brief.images):
            return
        if he.tissue_model is not None:
            self.model = find_model(
                he.tissue_model, base=brief.folder, tile_um=he.tile_um, roles=he.roles, download=brief.download
            )
            if missing := unmeasurable(self.model.label_classes):
                self.notes.append(f"The tissue model lacks a class, so {', '.join(missing)} will be missing.")
        elif not self.maps or any(row.path.suffix.lower() not in (".tif", ".tiff") for row in brief.images.values()):
            raise ModelError(
                f"{SETTINGS}: slides need tissue_model under [he]. There is no default, as no open bladder model "
                "exists: `trigone train tissue` makes one, and `trigone models list` names others."
            )

    @classmethod
    def draft(cls, folder: Path, files: Sequence[Path]) -> Draft:
        slides: list[Path] = []
        claimed: set[Path] = set()
        for path in files:
            if path.suffix.lower() in SLIDE_SUFFIXES and path not in claimed and path.is_file():
                slides.append(path)
                claimed.update(slide_files(path))  # one row stands for all the files of a slide
        real = [path for path in slides if path.suffix.lower() not in PICTURE_SUFFIXES]
        rows = [{"path": path.relative_to(folder).as_posix()} for path in slides]
        models = [path.parent for path in files if path.name == WEIGHTS and _is_tissue_model(path.parent)]
        if len(models) == 1:
            name = tomlkit.string(models[0].relative_to(folder).as_posix()).as_string()
            return Draft(rows, claimed, f"[he]\ntissue_model = {name}")
        if not models and all(map(is_tissue_map, real)):
            return Draft(rows, claimed)
        toml = '[he]\n# TO DO: a folder, hf:owner/name, or a name from `trigone models list`\n# tissue_model = ""'
        return Draft(
            rows, claimed, toml, notes=[f"Name a tissue model in {SETTINGS}; `trigone train tissue` makes one."]
        )

    def _job(self, row: ImageRow) -> SlideJob:
        return SlideJob(row.path, row.mpp, self.settings.tissue_mask, row.mask, row.annotations, row.region)

    def sources(self, row: ImageRow) -> list[Path]:
        if row.name in self.maps:
            return [row.path]
        if not (self.model or self.problems):
            raise ImageError(f"{row.path.name} is missing, damaged or no tissue map, and [he] has no tissue_model.")
        return slide_files(row.path)

    def opening(self, row: ImageRow) -> Call:
        if row.name in self.maps:
            return "trigone.workflows.measure_map:check_map", {"path": row.path, "stride_um": row.mpp}
        return "trigone.workflows.map_tissue:check_slide", {"job": self._job(row), "model": self.model}

    def loading(self) -> Iterable[Call]:
        return [("trigone.workflows.map_tissue:check_model", {"model": self.model})] if self.model else []

    def _chain(self, row: ImageRow, device: str) -> list[Step]:
        folder = self.brief.results / "images" / row.name
        if row.name in self.maps or not self.model:
            return [he_steps.map_step(row.name, row.path, folder, stride_um=row.mpp)]
        return he_steps.slide_chain(row.name, self._job(row), self.model, folder, device)

    def measure(self, work: Work, images: Mapping[str, ImageRow], device: str) -> Measured:
        states = work.run_images({name: self._chain(row, device) for name, row in images.items()})
        failed = {name: states[name][-1].why for name in images if states[name][-1].kind != "done"}
        summaries = {name: he_steps.summary_of(states[name]) for name in images if name not in failed}
        by_patient: dict[str, list[dict]] = {}
        for name, summary in summaries.items():
            by_patient.setdefault(images[name].patient, []).append(summary)
        pooled = {patient: he_steps.pooled(found) for patient, found in by_patient.items()}
        values = {patient: each.biomarkers for patient, each in pooled.items() if each.tissue_cells}
        records = [
            ImageRecord(
                name,
                images[name].patient,
                "he",
                picture=f"images/{name}/{OVERVIEW}",
                digest=fingerprint([state.digest for state in states[name]]),
                **{key: summary[key] for key in ("model", "trained_on", "quality", "flags")},
            )
            for name, summary in summaries.items()
        ]
        outlines = any(row.mask or row.annotations for row in images.values())
        maps = {
            name: images[name].path if name in self.maps else self.brief.results / "images" / name / MAP
            for name in summaries
        }
        return Measured(
            pd.DataFrame(list(values.values()), list(values), list(DEFINITIONS), float),
            failed,
            records,
            he_steps.methods(self.model, tissue_mask=self.settings.tissue_mask, outlines=outlines, maps=len(self.maps)),
            dict(DEFINITIONS),
            supplies={"maps": maps},
        )


def _is_tissue_model(folder: Path) -> bool:
    return (folder / CONFIG).is_file() and b'"label_names"' in (folder / CONFIG).read_bytes()
