"""What each model is given, from what was measured."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from trigone.cohort.cohort import Cohort
from trigone.core.errors import InputError
from trigone.core.outcome import Survival
from trigone.risk.model_settings import CLINICAL, FEATURES, ModelSettings
from trigone.study.digests import Digests
from trigone.study.gathering import StudyMeasurements
from trigone.study.images import ImageRow
from trigone.study.keys import stable_key
from trigone.study.plan import Plan
from trigone.study.settings import EDITS
from trigone.workflows.model_job import ImageFile, ModelInputs


def input_tables(plan: Plan, measurements: StudyMeasurements, clinical: list[str]) -> dict[str, pd.DataFrame]:
    """By input, with a row for each patient of the cohort."""
    tables = {name: part.biomarkers for name, part in measurements.measured.items()}
    tables |= {FEATURES: plan.cohort.features, CLINICAL: plan.cohort.clinical[clinical]}
    return {name: table.reindex(plan.cohort.membership.index) for name, table in tables.items()}


def cohort_digest(cohort: Cohort, endpoint: str) -> str:
    """A digest of the development patients and their outcomes. Frozen models store it, to recognise that cohort."""
    outcome, patients = cohort.outcomes[endpoint], cohort.development_patients
    patients = patients[patients.isin(outcome.event.index)]
    event, months, competing = outcome.event.loc[patients].astype(bool).tolist(), None, None
    if isinstance(outcome, Survival):
        months = outcome.time_months.loc[patients].astype(float).tolist()
        if outcome.competing is not None:
            competing = outcome.competing.loc[patients].astype(bool).tolist()
    return stable_key([patients.tolist(), event, months, competing, None])  # stored digests end with that None


def input_files(
    plan: Plan, measurements: StudyMeasurements, model: ModelSettings, digests: Digests
) -> dict[str, list[ImageFile]]:
    """A network's files by supply, in the order of their names so that `images.csv` may be in any."""
    part, files = measurements.measured.get(model.modality or ""), {}
    for kind in model.supplies:
        paths: Mapping[str, Path] = part.network_inputs.get(model.supply(kind), {}) if part else {}
        rows = [(plan.images[name], paths[name]) for name in sorted(paths)]
        files[kind] = [
            ImageFile(row.name, row.patient, path, digests.of(path), row.path, row.mpp, _adjacent(plan, row))
            for row, path in rows
            if row.patient in plan.cohort.membership.index
        ]
    return files


def _adjacent(plan: Plan, row: ImageRow) -> tuple[Path, ...]:
    """An IMC image's table of landmarks and the H&E picture beside it, if the user gave them."""
    if row.modality != "imc" or not (table := plan.folder / EDITS / "landmarks" / f"{row.name}.csv").exists():
        return ()
    for suffix in (".png", ".jpg", ".jpeg", ".tif", ".tiff"):
        if table.with_suffix(suffix).exists():
            return table, table.with_suffix(suffix)
    raise InputError(f"{EDITS}/landmarks has {table.name} but no picture. Put {row.name}.png or .jpg beside it.")


def adjacent_files(given: ModelInputs) -> list[Path]:
    return [path for files in given.files.values() for file in files for path in file.adjacent]
