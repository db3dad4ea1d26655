"""What a study asks of each kind of image. A new kind subclasses `Modality`, and is named in `modality_class`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Protocol

import pandas as pd

from trigone.core.records import ImageRecord, ReportSection
from trigone.risk.model_settings import ModelSettings
from trigone.study.digests import Digests
from trigone.study.images import ImageRow
from trigone.study.settings import StudySettings
from trigone.study.step import Call, State, Step


class StepRunner(Protocol):
    """Brings steps up to date. Under `status` nothing runs: a call raises where a run would have to work."""

    digests: Digests

    def run_images(self, chains: Mapping[str, Sequence[Step]]) -> dict[str, list[State]]:
        """Each image's states, of which the last is done or failed."""

    def run_one(self, step: Step) -> State:
        """The step's state, which is done. Any error ends the run."""


@dataclass(frozen=True)
class FrozenMethod:
    """How a frozen model's patients were measured: `Measurements.record`, and the folder with its `references`."""

    record: dict[str, Any]
    folder: Path


@dataclass(frozen=True)
class ModalityContext:
    """What a modality is told. It has no outcome and no clinical value.

    With `frozen`, new patients are being predicted: nothing may be fitted to them, measuring follows the record, and
    an input or setting that would measure differently is a problem.
    """

    folder: Path  # the study
    results: Path  # each image has `images/<name>` here
    derived: Path  # for what depends on a cohort's references; `results`, unless `frozen` brings other references
    settings: StudySettings
    images: Mapping[str, ImageRow]
    development: frozenset[str]  # the only patients to whom anything may be fitted
    download: bool = True
    frozen: FrozenMethod | None = None


@dataclass(frozen=True)
class Measurements:
    """What a modality's images gave."""

    biomarkers: pd.DataFrame  # a row for each patient with a usable image, and for nobody else
    failed: dict[str, str]  # the reason, by image
    images: list[ImageRecord]
    methods: list[str]  # paragraphs for the report
    definitions: dict[str, str]  # by biomarker, with its unit
    report_sections: list[ReportSection] = field(default_factory=list)
    network_inputs: dict[str, dict[str, Path]] = field(
        default_factory=dict
    )  # files for networks: by kind, then by image
    record: dict[str, Any] = field(default_factory=dict)  # JSON for a frozen model, with no patient, image or path
    references: dict[str, Path] = field(default_factory=dict)  # files for a frozen model, by their names in it
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Draft:
    """A modality's part of `trigone init`."""

    rows: list[dict[str, str]] = field(default_factory=list)  # of images.csv; a missing patient is found from the path
    claimed: set[Path] = field(default_factory=set)  # files that are this modality's, with a row or not
    toml: str = ""  # its section of study.toml
    files: dict[str, pd.DataFrame] = field(default_factory=dict)  # tables to write unless they exist, such as a panel
    notes: list[str] = field(default_factory=list)


class Modality(ABC):
    """The images of one kind in a study. It lives in the planning process, so it imports no torch and no numba.

    Making one reads only small files, and lists what is wrong in `problems`, with which nothing is run.
    """

    biomarker_names: Sequence[str] | None = None  # None where only measuring tells

    def __init__(self, context: ModalityContext) -> None:
        self.context = context
        self.problems: list[str] = []
        self.notes: list[str] = []

    @classmethod
    @abstractmethod
    def draft(cls, folder: Path, files: Sequence[Path]) -> Draft:
        """Pick out this modality's among the `files` that no other has claimed."""

    def sources(self, row: ImageRow) -> list[Path]:
        """The user's large files behind an image, which workers hash. An `ImageError` costs only that image."""
        return [row.path]

    @abstractmethod
    def image_check(self, row: ImageRow) -> Call:
        """For `check`: a call that raises what can be known to be wrong with an image without measuring it.

        It may return notes, as phrases that follow "3 image(s)".
        """

    def model_checks(self) -> Iterable[Call]:
        """For `check`: calls that raise what loading the modality's models would."""
        return ()

    @abstractmethod
    def measure(self, runner: StepRunner, images: Mapping[str, ImageRow], device: str) -> Measurements:
        """Measure `images`, which are those of the brief whose files can be read. Only steps may write or work long."""

    def carried(
        self, measured: Measurements, parts: Sequence[ModelSettings], digests: Digests
    ) -> tuple[dict[str, Any], dict[str, Path]]:
        """The record and the references that a frozen model made of `parts` needs."""
        return measured.record, measured.references


def modality_class(name: str) -> type[Modality]:
    return resolve_name(f"trigone.study.{name}:{name.capitalize()}")
