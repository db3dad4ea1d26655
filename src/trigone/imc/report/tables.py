"""The tables from which the report draws its IMC sections."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from trigone.core.layout import COHORT
from trigone.core.records import ReportSection
from trigone.imc.biomarkers import Counts, Selection
from trigone.imc.settings import ImcSettings
from trigone.imc.steps.job import UMAP
from trigone.io.imc.annotation import Annotation
from trigone.pipeline.step import State


def _compartments(annotation: Annotation, settings: ImcSettings) -> dict[str, str]:
    """Every type's compartment, in the order of the colours."""
    whole = annotation.with_within_tumour() if settings.within_tumour else annotation
    return {name: whole.compartments[name] for name in whole.types}


def clusters_section(
    proposed: pd.DataFrame,
    annotation: Annotation,
    settings: ImcSettings,
    fitted: State,
    patients: Sequence[str],
    mapped: State | None,
) -> ReportSection:
    names = proposed["cluster"].map(annotation.names)
    table = proposed.assign(name=names, compartment=names.map(annotation.compartments))
    batches = {"patient": patients, **{key: fitted.summary[key] for key in ("sampled", "lost_variance")}}
    arguments = {
        "clusters": table.assign(proposed_name=proposed["name"]),
        "means": pd.DataFrame(fitted.summary["means"], table["cluster"]),
        "batches": pd.DataFrame(batches),
        "modularity": fitted.summary["modularity"],
        "compartments": _compartments(annotation, settings),
        "umap": f"{COHORT}/{UMAP}" if mapped else None,
    }
    return ReportSection("trigone.imc.report.section:add_clusters", mapped.digest if mapped else "", arguments)


def neighbourhoods_section(
    patients: Mapping[str, Counts],
    images: Mapping[str, Mapping[str, Any]],
    annotation: Annotation,
    selection: Selection,
    settings: ImcSettings,
) -> ReportSection:
    compartments = _compartments(annotation, settings)
    least = settings.neighbourhoods.present_cells
    names = [str(place + 1) for place in range(selection.neighbourhoods)]
    by_neighbourhood = [
        sum((Counter(image["types_by_neighbourhood"].get(name, {})) for image in images.values()), Counter[str]())
        for name in names
    ]
    contexts = _counts([each.contexts for each in patients.values()], list(patients), selection.contexts)
    calls = pd.DataFrame(
        [(a, b, call) for image in images.values() for a, to in image["calls"].items() for b, call in to.items()],
        columns=["from_type", "to_type", "call"],
    )
    tallies = calls.assign(images=1, attraction=calls["call"] == 1, avoidance=calls["call"] == -1).drop(columns="call")
    arguments = {
        "compartments": compartments,
        "cells": _counts([each.types for each in patients.values()], list(patients), list(compartments)),
        "neighbourhoods": _counts(by_neighbourhood, names, list(compartments)),
        "contexts": pd.DataFrame({"cells": contexts.sum(), "patients": (contexts >= least).sum()}),
        "interactions": tallies.groupby(["from_type", "to_type"], as_index=False).sum(),
    }
    return ReportSection("trigone.imc.report.section:add_surroundings", "", arguments)


def _counts(rows: Sequence[Counter[str]], index: Sequence[str], columns: Sequence[str]) -> pd.DataFrame:
    return pd.DataFrame([[row[column] for column in columns] for row in rows], index, columns, int)
