"""From a frozen model and new patients' inputs to their predictions, their pages and a validation."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from trigone.cohort.cohort import Cohort
from trigone.core.errors import InputError
from trigone.core.progress import Progress
from trigone.core.records import ImageRecord, StudyDescription
from trigone.io.table import write_table
from trigone.report.patient_page import Case, write_patient_page
from trigone.report.validation_page import write_validation_page
from trigone.risk.analysis import assess_models
from trigone.risk.models.freezing import read_fitted
from trigone.risk.models.frozen import read_config
from trigone.risk.models.predictions import Predictions
from trigone.risk.settings import AnalysisSettings
from trigone.study.models.steps.explanations import Explanations
from trigone.study.models.steps.fit import prediction_table
from trigone.study.models.steps.job import CONTRIBUTIONS, PREDICTIONS, ModelInputs
from trigone.study.models.steps.load import load_inputs


def predict(
    *,
    out: Path,
    progress: Progress,
    model: Path,
    given: Mapping[str, ModelInputs],
    cohort: Cohort,
    biomarkers: pd.DataFrame,
    images: Sequence[ImageRecord],
    analysis: AnalysisSettings,
    about: StudyDescription,
    results: Path,
    device: str,
) -> dict[str, Any]:
    """Write `predictions.csv`, `patients/<patient>.html` and `report.html`."""
    config, ids, done = read_config(model), cohort.membership.index.to_numpy(), 0

    def tick() -> None:
        progress("Predicting", done, len(ids) + 1)

    fitted = read_fitted(model, config, device)
    inputs = load_inputs(given, tick)
    found = fitted.predict(inputs, ids)
    if found.empty:
        raise InputError(f"No patient has any input of the model {config.name}. Check images.csv and the exclusions.")
    ids = found.index.to_numpy()
    flags = fitted.flags(inputs, ids)
    own_images: dict[str, list[ImageRecord]] = {}
    for image in images:
        own_images.setdefault(image.patient, []).append(image)
    found["flags"] = ["; ".join(flags[patient]) for patient in ids]
    explanations = Explanations(inputs, given[config.name], out)
    explanations.add(fitted, found["risk"], 1)
    explanations.write_tables()
    contributions, pages = explanations.table(CONTRIBUTIONS), dict[str, str]()
    for done, (patient, row) in enumerate(found.iterrows(), 1):  # noqa: B007
        drawn = [out / each[key] for each in explanations.draw(patient) for key in ("picture", "patches") if each[key]]
        own = own_images.get(patient, [])
        case = Case(
            patient,
            row["risk"],
            row["group"],
            [*flags[patient], *(f"{image.image}: {flag}" for image in own for flag in image.flags)],
            contributions.loc[patient].dropna() if len(contributions) else pd.Series(),
            drawn or [results / image.picture for image in own],
        )
        pages[patient] = write_patient_page(out / "patients", case, fitted, config, about)
        tick()
    table = prediction_table(found, config.name, config.endpoint, cohort.membership)
    write_table(table, out / PREDICTIONS)
    predictions = Predictions(config.name, fitted.model.settings, config.horizon_months, table)
    cohort = replace(cohort, membership=cohort.membership[ids])
    assessed = assess_models([predictions] if cohort.outcomes else [], cohort, biomarkers, analysis, tick)
    findings = write_validation_page(out, config, predictions, assessed, pages, about, tick)
    progress("Predicting", len(ids) + 1, len(ids) + 1)
    return {"findings": findings}
