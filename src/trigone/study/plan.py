"""A study's files read, checked and turned into steps."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from trigone.cohort.cohort import Cohort
from trigone.cohort.load import load_cohort
from trigone.core.errors import ImageError, InputError, ModelError
from trigone.he.composition import DEFINITIONS, unmeasurable
from trigone.he.model import TissueModel, find_model
from trigone.io.tissue_map import is_tissue_map
from trigone.study.digests import Digests
from trigone.study.he_steps import map_step, slide_chain
from trigone.study.images import ImageRow, read_images
from trigone.study.runner import Chain
from trigone.study.settings import IMAGES, RESULTS, SETTINGS, read_settings
from trigone.study.step import SLIDE
from trigone.workflows.he_job import SlideJob


@dataclass(frozen=True)
class Chains:
    by_image: dict[str, Chain]
    sources: dict[str, list[Path]]  # the user's files behind each chain
    failed: dict[str, str]  # images for which no chain could be made, and why


class Plan:
    """Reading goes on past a fault, so that `problems` lists them all. With any, nothing may be run."""

    def __init__(self, folder: Path, *, write_splits: bool = False, download: bool = True) -> None:
        self.folder, self.results, self.settings = folder, folder / RESULTS, read_settings(folder)
        self.problems: list[str] = []
        self.notes: list[str] = []
        self.rows: list[ImageRow] = []
        self.model: TissueModel | None = None
        with self._collecting():
            if (folder / IMAGES).exists():
                self.rows, self.notes = read_images(folder / IMAGES)
        self.images = {row.name: row for row in self.rows if not row.left_out}
        self.maps = {name for name, row in self.images.items() if is_tissue_map(row.path)}
        self.cohort = _cohort_of({row.patient for row in self.rows if row.patient})
        with self._collecting():
            self._read_cohort(write_splits and not self.problems)
        with self._collecting():
            self._find_model(download)
        self.problems += [
            f"{IMAGES}, row {row.row}: {row.path.name} is a tissue map, which is used whole. Remove its outline."
            for row in self.images.values()
            if row.name in self.maps and (row.mask or row.region)
        ]

    @contextmanager
    def _collecting(self) -> Iterator[None]:
        try:
            yield
        except (InputError, ModelError) as error:
            self.problems += error.problems if isinstance(error, InputError) else [str(error)]

    def _read_cohort(self, write_splits: bool) -> None:
        settings = self.settings
        if settings.clinical is None:
            if not (self.rows or self.problems):
                raise InputError(f"The study is empty: {SETTINGS} has no [clinical] section, and there is no {IMAGES}.")
            return
        self.cohort = cohort = load_cohort(
            self.folder,
            settings.clinical,
            settings.endpoints,
            settings.features,
            seed=settings.seed,
            write_splits=write_splits,
        )
        self.notes += [*cohort.notes, *self._unmatched()]
        self.problems += settings.analysis.problems(
            [*(DEFINITIONS if self.rows else ()), *cohort.features], cohort.adjust
        )
        if self.images and not any(row.patient in cohort.membership.index for row in self.images.values()):
            raise InputError(
                f'No patient of {IMAGES} (such as "{next(iter(self.images.values())).patient}") is in '
                f'{settings.clinical.table} (which has "{cohort.membership.index[0]}"). Spell them alike.'
            )
        if clashes := [name for name in cohort.features if self.rows and name in DEFINITIONS]:
            raise InputError(f"[features] has {', '.join(clashes)}, which the images give too. Rename the column.")

    def _unmatched(self) -> Iterator[str]:
        known = self.cohort.recorded_patients
        by_spelling = {patient.casefold().lstrip("0"): patient for patient in sorted(known)}
        for row in self.images.values():
            if row.patient not in known:
                alike = by_spelling.get(row.patient.casefold().lstrip("0"))
                hint = f' The table has "{alike}".' if alike else ""
                yield f'{IMAGES}, row {row.row}: "{row.patient}" is not in the clinical table, so is left out.{hint}'
        with_images = {row.patient for row in self.rows}
        if self.rows and (without := [each for each in self.cohort.membership.index if each not in with_images]):
            yield f"{len(without)} patient(s) of the clinical table have no image: {', '.join(without)}."

    def _find_model(self, download: bool) -> None:
        he = self.settings.he
        if len(self.maps) == len(self.images):
            return
        if he.tissue_model is not None:
            self.model = find_model(
                he.tissue_model, base=self.folder, tile_um=he.tile_um, roles=he.roles, download=download
            )
            if missing := unmeasurable(self.model.label_classes):
                self.notes.append(f"The tissue model lacks a class, so {', '.join(missing)} will be missing.")
        elif not self.maps or any(row.path.suffix.lower() not in (".tif", ".tiff") for row in self.images.values()):
            raise InputError(
                f"{SETTINGS}: slides need tissue_model under [he]. There is no default, as no open bladder model "
                "exists: `trigone train tissue` makes one, and `trigone models list` names others."
            )

    def job(self, row: ImageRow) -> SlideJob:
        return SlideJob(row.path, row.mpp, self.settings.he.tissue_mask, row.mask, row.annotations, row.region)

    def chains(self, device: str = "auto") -> Chains:
        chains = Chains({}, {}, {})
        for name, row in self.images.items():
            folder = self.results / "images" / name
            try:
                if name in self.maps:
                    chains.by_image[name] = [map_step(name, row.path, folder, stride_um=row.mpp)]
                    chains.sources[name] = [row.path]
                elif self.model:
                    chains.by_image[name] = chain = slide_chain(name, self.job(row), self.model, folder, device)
                    chains.sources[name] = list(chain[0].files[SLIDE])
                else:
                    raise ImageError(
                        f"{row.path.name} is missing, damaged or no tissue map, and [he] has no tissue_model."
                    )
            except ImageError as error:
                chains.failed[name] = str(error)
        return chains

    def repeats(self, chains: Chains, digests: Digests) -> Iterator[str]:
        """Images that are listed twice: by content where that is known, and otherwise by path."""
        first_with: dict[object, ImageRow] = {}
        for name, paths in chains.sources.items():
            row = self.images[name]
            content = frozenset(digests.known(path) or path.resolve() for path in paths)
            outline = digests.of(row.mask) if row.mask and row.mask.is_file() else None
            other = first_with.setdefault((content, outline, row.region), row)
            if other is not row and any(path.stat().st_size for path in paths):
                whose = (
                    "would count twice"
                    if other.patient == row.patient
                    else f'is under "{other.patient}" and "{row.patient}"'
                )
                yield (
                    f"{IMAGES}, rows {other.row} and {row.row}: the same image ({other.path.name}, {row.path.name}) "
                    f"{whose}. Remove or exclude one."
                )


def _cohort_of(patients: set[str]) -> Cohort:
    """The cohort of a study that has images but no clinical table."""
    nothing = pd.DataFrame(index=pd.Index(sorted(patients), name="patient", dtype=object))
    return Cohort(nothing, pd.Series("all", nothing.index, name="cohort"), "all", {}, nothing)
