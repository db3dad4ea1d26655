"""What each model is given, from what was measured."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from trigone.risk.model_settings import CLINICAL, FEATURES, ModelSettings
from trigone.study.digests import Digests
from trigone.study.gathering import Gathered
from trigone.study.plan import Plan
from trigone.workflows.model_job import ImageFile


def input_tables(plan: Plan, gathered: Gathered, clinical: list[str]) -> dict[str, pd.DataFrame]:
    """By input, with a row for each patient of the cohort."""
    tables = {name: part.biomarkers for name, part in gathered.measured.items()}
    tables |= {FEATURES: plan.cohort.features, CLINICAL: plan.cohort.clinical[clinical]}
    return {name: table.reindex(plan.cohort.membership.index) for name, table in tables.items()}


def input_files(plan: Plan, gathered: Gathered, model: ModelSettings, digests: Digests) -> dict[str, list[ImageFile]]:
    """A network's files by supply, in the order of their names so that `images.csv` may be in any."""
    part, files = gathered.measured.get(model.modality or ""), {}
    for kind in model.supplies:
        paths: Mapping[str, Path] = part.supplies.get(model.supply(kind), {}) if part else {}
        rows = [(plan.images[name], paths[name]) for name in sorted(paths)]
        files[kind] = [
            ImageFile(row.name, row.patient, path, digests.of(path), row.path, row.mpp)
            for row, path in rows
            if row.patient in plan.cohort.membership.index
        ]
    return files
