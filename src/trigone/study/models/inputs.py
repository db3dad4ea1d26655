"""Collecting each model's inputs from the measurements."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

import pandas as pd

from trigone.cohort.cohort import Cohort
from trigone.core.outcome import Survival
from trigone.modality.requests import TABLE
from trigone.pipeline.digests import Digests
from trigone.pipeline.keys import stable_key
from trigone.risk.model_settings import CLINICAL, FEATURES, ModelSettings
from trigone.risk.models.fingerprints import ImageContent
from trigone.study.biomarker_table import StudyMeasurements
from trigone.study.models.steps.job import ImageFile, ModelInputs
from trigone.study.plan import Plan


def input_tables(plan: Plan, measurements: StudyMeasurements, clinical: list[str]) -> dict[str, pd.DataFrame]:
    """By input, with a row for each patient of the cohort."""
    tables = {name: part.biomarkers for name, part in measurements.measured.items()}
    tables |= {FEATURES: plan.cohort.features, CLINICAL: plan.cohort.clinical[clinical]}
    return {name: table.reindex(plan.cohort.membership.index) for name, table in tables.items()}


def all_tables(given: Iterable[ModelInputs]) -> list[pd.DataFrame]:
    """The tables of a model and of those upstream, each once."""
    return list({tuple(table): table for each in given for table in each.tables.values()}.values())


def image_contents(
    plan: Plan, measurements: StudyMeasurements, modalities: Collection[str], digests: Digests
) -> list[ImageContent]:
    """The content of the cohort's measured images, as the user gave them and whatever their names."""
    contents = []
    for name, row in sorted(plan.images.items()):
        if (
            row.modality in modalities
            and row.patient in plan.cohort.membership.index
            and name not in measurements.failed
        ):
            sources = plan.modalities[row.modality].sources(row)
            files = " ".join(sorted(digests.of(path) for path in sources if path != row.mask))
            outline = row.mask or row.annotations
            part = row.region or (digests.of(outline) if outline and outline.is_file() else "")
            contents.append(ImageContent(row.patient, files, part, bool(row.region)))
    owners = Counter(files for files, _ in {(each.files, each.patient) for each in contents})
    return [replace(each, is_shared=True) if owners[each.files] > 1 else each for each in contents]


def training_patients(cohort: Cohort, endpoint: str) -> pd.Index:
    """The development patients whose outcome is known."""
    patients = cohort.development_patients
    return patients[patients.isin(cohort.outcomes[endpoint].event.index)]


def cohort_digest(cohort: Cohort, endpoint: str) -> str:
    """A digest of the development patients and their outcomes. Frozen models store it, to recognise that cohort."""
    outcome, patients = cohort.outcomes[endpoint], training_patients(cohort, endpoint)
    event, months, competing = outcome.event.loc[patients].astype(bool).tolist(), None, None
    if isinstance(outcome, Survival):
        months = outcome.time_months.loc[patients].astype(float).tolist()
        if outcome.competing is not None:
            competing = outcome.competing.loc[patients].astype(bool).tolist()
    return stable_key([patients.tolist(), event, months, competing, None])  # stored digests end with that None


def input_files(
    plan: Plan, measurements: StudyMeasurements, model: ModelSettings, digests: Digests
) -> dict[str, list[ImageFile]]:
    """A network's files by form, in the order of their names so that `images.csv` may be in any."""
    files: dict[str, list[ImageFile]] = {}
    for request in model.requests():
        if request.form == TABLE:
            continue
        files[request.form] = []
        measured = measurements.measured.get(request.source)
        paths = measured.network_inputs.get(request.key, {}) if measured else {}
        for name, path in sorted(paths.items()):
            row = plan.images[name]
            if row.patient in plan.cohort.membership.index:
                adjacent = plan.modalities[row.modality].adjacent_section(row)
                files[request.form].append(
                    ImageFile(name, row.patient, path, digests.of(path), row.path, row.mpp, adjacent)
                )
    return files


def adjacent_files(given: ModelInputs) -> list[Path]:
    return [path for files in given.files.values() for file in files for path in file.adjacent]
