"""The list of patients: what the last run found for each, and their images."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from trigone.core.records import MODALITIES
from trigone.core.words import natural
from trigone.he.composition import DEFINITIONS
from trigone.io.stored_table import read_stored
from trigone.io.table import read_text_table
from trigone.risk.model_settings import ModelSettings
from trigone.risk.models.groups import groups_of
from trigone.viewer.cells import plain
from trigone.viewer.library import ViewerSession
from trigone.workflows.model_job import PREDICTIONS, read_predictions


def describe_study(session: ViewerSession) -> dict[str, Any]:
    """Each measure has a value for each patient, in their order. No outcome is shown, so edits are blind to it."""
    plan, results = session.plan, session.plan.results
    member = plan.cohort.membership
    names = sorted({*member.index, *(row.patient for row in session.rows.values() if row.patient)}, key=natural)
    patients: dict[str, dict[str, Any]] = {
        name: {"name": name, "cohort": member.get(name, ""), "images": [], "left_out": []} for name in names
    }
    flags = {row["image"]: row["flags"].split("; ") for row in _rows(results / "tables/images.csv") if row["flags"]}
    exclusions = _rows(results / "exclusions.csv")
    reasons = {row["image"]: row["reason"] for row in exclusions if row["image"]}
    for name, row in session.rows.items():
        image = {"name": name, "modality": MODALITIES.get(row.modality, row.modality), "flags": flags.get(name, [])}
        if row.patient:
            patients[row.patient]["images"].append(image | {"excluded": row.left_out, "unused": reasons.get(name, "")})
    for exclusion in exclusions:
        if not exclusion["image"] and exclusion["patient"] in patients:
            analysis = MODALITIES.get(exclusion["analysis"], exclusion["analysis"])
            patients[exclusion["patient"]]["left_out"].append(f"Left out of {analysis}: {exclusion['reason']}")
    return {
        "title": plan.settings.title,
        "simulated": plan.settings.simulated,
        "patients": list(patients.values()),
        "risks": list(_risks(results / PREDICTIONS, names, plan.settings.models)),
        "biomarkers": list(_biomarkers(results, names)),
    }


def _rows(path: Path) -> list[dict[str, str]]:
    if not path.exists():
        return []
    cells = read_text_table(path, missing=False)
    return cells.where(cells.notna(), "").to_dict("records")


def _risks(path: Path, patients: list[str], models: Mapping[str, ModelSettings]) -> Iterator[dict[str, Any]]:
    for model, table in read_predictions(path).groupby("model", sort=False) if path.exists() else ():
        inputs = (models[model].modality, *models[model].inputs) if model in models else ()
        yield {
            "name": model,
            "modality": next((MODALITIES[name] for name in inputs if name in MODALITIES), None),
            "definition": f'The risk of "{table["endpoint"].iloc[0]}", averaged over repeats of the validation.',
            "values": plain(table.groupby("patient")["risk"].mean().reindex(patients)),
            "groups": plain(groups_of(table).reindex(patients)),
        }


def _biomarkers(results: Path, patients: list[str]) -> Iterator[dict[str, Any]]:
    path = results / "biomarkers.csv"
    table = read_stored(path, "patient").set_index("patient").reindex(patients) if path.exists() else pd.DataFrame()
    definitions = {row["biomarker"]: row["definition"] for row in _rows(results / "tables/definitions.csv")}
    for name, values in table.items():
        modality = MODALITIES.get("he" if name in DEFINITIONS else name[:3].casefold())
        yield {"name": name, "modality": modality, "definition": definitions.get(name, ""), "values": plain(values)}
