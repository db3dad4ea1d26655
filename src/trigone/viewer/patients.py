"""The list of patients: what the last run found for each, and their images."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from trigone.core.layout import BIOMARKERS, EXCLUSIONS
from trigone.core.text import natural
from trigone.io.stored_table import read_stored
from trigone.io.table import read_text_table
from trigone.modality.registry import MODALITIES, label_of
from trigone.risk.flags import Flag
from trigone.risk.model_settings import ModelSettings
from trigone.risk.models.groups import groups_of
from trigone.study.models.steps.job import PREDICTIONS, read_predictions
from trigone.study.plan import Plan
from trigone.viewer.cells import json_values
from trigone.viewer.session import ViewerSession


def describe_study(session: ViewerSession) -> dict[str, Any]:
    """The study's patients, with their risks and biomarkers in the same order.

    Outcomes are omitted, so that edits are made blind to them.
    """
    plan, results = session.plan, session.plan.results
    member = plan.cohort.membership
    names = sorted({*member.index, *(row.patient for row in session.rows.values() if row.patient)}, key=natural)
    patients: dict[str, dict[str, Any]] = {
        name: {"name": name, "cohort": member.get(name, ""), "images": [], "flags": [], "left_out": []}
        for name in names
    }
    exclusions = _rows(results / EXCLUSIONS)
    for flag in _flags(results):
        if flag.patient in patients:
            patients[flag.patient]["flags"].append(flag.in_full)
    reasons = {row["image"]: row["reason"] for row in exclusions if row["image"]}
    for name, row in session.rows.items():
        image = {"name": name, "modality": label_of(row.modality), "excluded": row.left_out}
        if row.patient:
            patients[row.patient]["images"].append(image | {"unused": reasons.get(name, "")})
    for exclusion in exclusions:
        if not exclusion["image"] and exclusion["patient"] in patients:
            analysis = label_of(exclusion["analysis"])
            patients[exclusion["patient"]]["left_out"].append(f"Excluded from {analysis}: {exclusion['reason']}")
    return {
        "title": plan.settings.title,
        "simulated": plan.settings.simulated,
        "patients": list(patients.values()),
        "risks": list(_risks(results / PREDICTIONS, names, plan.settings.models)),
        "biomarkers": list(_biomarkers(plan, names)),
    }


def _flags(results: Path) -> list[Flag]:
    """The flags of the last run. Results of release 0.3.0 have only those of the measured images."""
    if rows := _rows(results / "tables/flags.csv"):
        return [Flag(**row) for row in rows]
    flagged = [row for row in _rows(results / "tables/images.csv") if row["flags"]]
    return [Flag(row["patient"], row["image"], row["modality"], row["flags"]) for row in flagged]


def _rows(path: Path) -> list[dict[str, str]]:
    if not path.exists():
        return []
    cells = read_text_table(path, missing=False)
    return cells.where(cells.notna(), "").to_dict("records")


def _risks(path: Path, patients: list[str], models: Mapping[str, ModelSettings]) -> Iterator[dict[str, Any]]:
    if not path.exists():
        return
    for model, table in read_predictions(path).groupby("model", sort=False):
        inputs = (models[model].modality, *models[model].inputs) if model in models else ()
        yield {
            "name": model,
            "modality": next((label_of(name) for name in inputs if name in MODALITIES), None),
            "definition": f'The risk of "{table["endpoint"].iloc[0]}", averaged over repeats of the validation.',
            "values": json_values(table.groupby("patient")["risk"].mean().reindex(patients)),
            "groups": json_values(groups_of(table).reindex(patients)),
        }


def _biomarkers(plan: Plan, patients: list[str]) -> Iterator[dict[str, Any]]:
    results = plan.results
    path = results / BIOMARKERS
    table = read_stored(path, "patient").set_index("patient").reindex(patients) if path.exists() else pd.DataFrame()
    definitions = {row["biomarker"]: row["definition"] for row in _rows(results / "tables/definitions.csv")}
    for name, values in table.items():
        modality = _modality_of(plan, name)
        yield {
            "name": name,
            "modality": modality,
            "definition": definitions.get(name, ""),
            "values": json_values(values),
        }


def _modality_of(plan: Plan, biomarker: str) -> str | None:
    """The label of the modality that measures `biomarker`, or None for a column of `[features]`."""
    if biomarker in plan.cohort.features:
        return None
    return next((label_of(name) for name, each in plan.modalities.items() if each.gives_biomarker(biomarker)), None)
