"""The H&E images of a study: slides, and tissue maps and feature files made elsewhere."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import tomlkit

from trigone.core.collecting import collect_problems
from trigone.core.errors import ImageError, ModelError, raise_if_problems
from trigone.core.records import ImageRecord
from trigone.core.words import counted
from trigone.he.composition import DEFINITIONS, unmeasurable
from trigone.he.model import TissueModel
from trigone.io.feature_files import is_feature_file
from trigone.io.slides.formats import PICTURE_SUFFIXES, SLIDE_SUFFIXES, slide_files
from trigone.io.tiff_kinds import is_tissue_map
from trigone.nn.folder import CONFIG, WEIGHTS
from trigone.risk.model_settings import ModelSettings
from trigone.study import he_steps
from trigone.study.digests import Digests
from trigone.study.edits import ARTEFACTS
from trigone.study.he_models import Encoding, carry, find_encodings, find_tissue_model
from trigone.study.images import ImageRow
from trigone.study.keys import fingerprint
from trigone.study.modality import Call, Draft, Measurements, Modality, ModalityContext, StepRunner
from trigone.study.settings import EDITS, IMAGES, SETTINGS
from trigone.study.step import State, Step
from trigone.workflows.he_job import CLEARED_MAP, MAP, OVERVIEW, SlideJob


class He(Modality):
    def __init__(self, context: ModalityContext) -> None:
        super().__init__(context)
        self.maps = {name for name, row in context.images.items() if is_tissue_map(row.path)}
        self.bags = {name for name, row in context.images.items() if is_feature_file(row.path)}
        self.biomarker_names = () if self.bags and self.bags == context.images.keys() else tuple(DEFINITIONS)
        self.tissue_mask = context.frozen.record["tissue_mask"] if context.frozen else context.settings.he.tissue_mask
        self.model: TissueModel | None = None
        self.encodings: dict[str, Encoding] = {}
        self._home = context.results / "images"
        with collect_problems(self.problems):
            self._find_models()
        self.problems += [
            f"{IMAGES}, row {row.row}: {row.path.name} is not a slide, so is used whole. Remove its outline."
            for row in context.images.values()
            if (row.name in self.maps or row.name in self.bags) and (row.mask or row.region)
        ]
        self.problems += () if context.frozen else self._unsupplied()
        self.problems += [
            f"{row.path.name} is a feature file, so is used whole. Remove {EDITS}/{ARTEFACTS}/{row.artefacts.name}."
            for row in context.images.values()
            if row.name in self.bags and row.artefacts
        ]

    def _unsupplied(self) -> Iterator[str]:
        """Networks that none of the images can serve."""
        for name, model in self.context.settings.models.items():
            for supply, others, files in (("bags", self.maps, "feature files"), ("maps", self.bags, "tissue maps")):
                if model.supplies[:1] == (supply,) and others and others == self.context.images.keys():
                    yield f"[models.{name}]: {model.kind} needs slides or {files}, and {IMAGES} has neither."

    def _find_models(self) -> None:
        slides = [
            row for row in self.context.images.values() if row.name not in self.maps and row.name not in self.bags
        ]
        if not slides:
            return
        self.model = find_tissue_model(self.context)
        if self.model:
            if missing := unmeasurable(self.model.label_classes):
                self.notes.append(f"The tissue model lacks a class, so {', '.join(missing)} will be missing.")
            self.encodings = find_encodings(self.context)
        elif not self.maps or any(row.path.suffix.lower() not in (".tif", ".tiff") for row in slides):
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
        bags = [] if real else [path for path in files if path.suffix.lower() == ".h5"]
        rows = [{"path": path.relative_to(folder).as_posix()} for path in (*slides, *bags)]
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
        return SlideJob(row.path, row.mpp, self.tissue_mask, row.mask, row.annotations, row.region, row.artefacts)

    def sources(self, row: ImageRow) -> list[Path]:
        if row.name in self.maps or row.name in self.bags:
            return [row.path]
        if not (self.model or self.problems):
            raise ImageError(f"{row.path.name} is missing, damaged or no tissue map, and [he] has no tissue_model.")
        return slide_files(row.path)

    def image_check(self, row: ImageRow) -> Call:
        if row.name in self.bags:
            return "trigone.workflows.measure_bag:check_bag", {"path": row.path, "mpp": row.mpp}
        if row.name in self.maps:
            return "trigone.workflows.check_map:check_map", {"path": row.path, "stride_um": row.mpp}
        return "trigone.workflows.map_tissue:check_slide", {"job": self._job(row), "model": self.model}

    def model_checks(self) -> Iterator[Call]:
        if self.model:
            yield "trigone.workflows.map_tissue:check_model", {"model": self.model}
        for encoding in self.encodings.values():
            yield "trigone.workflows.encode_patches:check_encoder", {"encoder": encoding.encoder}

    def _chain(self, row: ImageRow, device: str, digests: Digests) -> list[Step]:
        folder = self._home / row.name
        if row.name in self.bags:
            return [he_steps.bag_step(row.path, row.mpp, folder)]
        if row.name in self.maps or not self.model:
            return [he_steps.map_step(row.name, row.path, folder, stride_um=row.mpp, artefacts=row.artefacts)]
        job = self._job(row)
        encoding = [he_steps.encoding_step(job, each, folder, device) for each in self.encodings.values()]
        return [*he_steps.slide_chain(row.name, job, self.model, folder, device, digests), *encoding]

    def measure(self, runner: StepRunner, images: Mapping[str, ImageRow], device: str) -> Measurements:
        states = runner.run_images({name: self._chain(row, device, runner.digests) for name, row in images.items()})
        failed = {name: states[name][-1].why for name in images if states[name][-1].kind != "done"}
        summaries = {name: he_steps.summary_of(states[name]) for name in images if name not in failed}
        mapped = {name: summary for name, summary in summaries.items() if name not in self.bags}
        if self.context.frozen:
            raise_if_problems(he_steps.unlike(mapped, self.context.frozen.record["maps"]))
        by_patient: dict[str, list[dict]] = {}
        for name, summary in mapped.items():
            by_patient.setdefault(images[name].patient, []).append(summary)
        pooled = {patient: he_steps.pooled(found) for patient, found in by_patient.items()}
        values: dict[str, Any] = {images[name].patient: {} for name in summaries if name in self.bags}
        values |= {patient: each.biomarkers for patient, each in pooled.items() if each.tissue_cells}
        outlines = any(row.mask or row.annotations for row in images.values())
        methods = he_steps.methods(
            self.model,
            tissue_mask=self.tissue_mask,
            outlines=outlines,
            maps=len(self.maps),
            encodings=self.encodings.values(),
        )
        if marked := sum(bool(images[name].artefacts) for name in mapped):
            methods.append(f"On {counted(marked, 'H&E slide')}, cells that overlap a marked artefact were left out.")
        ways = {str(summary["made"]): summary["made"] for summary in mapped.values()}
        return Measurements(
            pd.DataFrame(list(values.values()), list(values), list(self.biomarker_names or ()), float),
            failed,
            [_record(images[name], summary, states[name]) for name, summary in summaries.items()],
            methods if self.biomarker_names else [],
            dict(DEFINITIONS),
            network_inputs=self._network_inputs(images, summaries),
            record={"tissue_mask": self.tissue_mask, "maps": sorted(ways.values(), key=fingerprint)},
        )

    def _measured_map(self, row: ImageRow) -> Path:
        if row.artefacts:
            return self._home / row.name / CLEARED_MAP
        return row.path if row.name in self.maps else self._home / row.name / MAP

    def _network_inputs(
        self, images: Mapping[str, ImageRow], summaries: Mapping[str, dict]
    ) -> dict[str, dict[str, Path]]:
        with_tissue = [name for name, summary in summaries.items() if summary["quality"].get("tissue_mm2")]
        supplies = {"maps": {name: self._measured_map(images[name]) for name in with_tissue}}
        for supply in {model.supply("bags") for model in self.context.settings.models.values()}:
            supplies[supply] = {name: images[name].path for name in summaries if name in self.bags}
            if encoding := self.encodings.get(supply):
                supplies[supply] |= {n: self._home / n / encoding.file for n in with_tissue if n not in self.maps}
        return supplies

    def carried(
        self, measured: Measurements, parts: Sequence[ModelSettings], digests: Digests
    ) -> tuple[dict[str, Any], dict[str, Path]]:
        record, files = carry(self.model, self.encodings, parts, digests)
        return measured.record | record, files


def _record(row: ImageRow, summary: dict[str, Any], states: Iterable[State]) -> ImageRecord:
    digest, about = fingerprint([state.digest for state in states]), ("model", "trained_on", "quality", "flags")
    picture = f"images/{row.name}/{OVERVIEW}"
    return ImageRecord(row.name, row.patient, "he", picture, digest, **{key: summary[key] for key in about})


def _is_tissue_model(folder: Path) -> bool:
    return (folder / CONFIG).is_file() and b'"label_names"' in (folder / CONFIG).read_bytes()
