"""The steps that give every IMC cell a cluster, and every cluster a name."""

from collections import Counter
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trigone.core.records import Exhibit
from trigone.core.words import natural
from trigone.imc.naming import compartment_named
from trigone.imc.settings import ImcSettings
from trigone.io.imc.annotation import Annotation
from trigone.study import imc_exhibits
from trigone.study.imc_annotation import GIVEN, settle_annotation
from trigone.study.imc_basis import Basis
from trigone.study.imc_method import Method
from trigone.study.imc_roster import Roster
from trigone.study.step import State, Step
from trigone.workflows.imc_job import REFERENCE, clusters_file

_TYPES = "trigone.workflows.imc_types"
_COLUMNS = ["cluster", "name", "compartment", "cells", "markers", "tumour_neighbours", "silhouette", "purity"]
_LEAST_MAPPED = 100


@dataclass(frozen=True)
class Typed:
    annotation: Annotation
    clusters: dict[str, Path] = field(default_factory=dict)  # by image, unless types are given
    defined_by: dict[str, list[str]] = field(default_factory=dict)  # each cluster's markers, clearest first
    exhibits: list[Exhibit] = field(default_factory=list)


def maps_cells(settings: ImcSettings) -> bool:
    return settings.umap and find_spec("umap") is not None


def type_cells(roster: Roster, method: Method, basis: Basis) -> Typed:
    if frozen := roster.brief.frozen:
        clusters = {} if basis.given else _type_patients(roster, method.seed)[0]
        return Typed(Annotation(**frozen.record["annotation"]), clusters, frozen.record["defined_by"])
    return Typed(_name_given(roster)) if basis.given else _cluster(roster, method, basis)


def _name_given(roster: Roster) -> Annotation:
    cells = sum((Counter(roster.summaries[image]["given"]) for image in roster.usable), Counter[str]())
    rows = [(name, name, compartment_named(name), cells[name]) for name in sorted(cells, key=natural)]
    return settle_annotation(roster.work, roster.brief, pd.DataFrame(rows, columns=_COLUMNS[:4]), GIVEN)


def _cluster(roster: Roster, method: Method, basis: Basis) -> Typed:
    patients, settings = basis.fitted_to(roster), method.settings
    paths = [[roster.measured(image) for image in images] for images in patients.values()]
    files = {f"patient {place}'s cells": own for place, own in enumerate(paths, 1)}
    arguments = {"patients": paths, "markers": basis.markers, "settings": settings.clusters, "seed": method.seed}
    fitted = roster.fit("imc_clusters", f"{_TYPES}:cluster_cells", files, arguments)
    clusters, counted = _type_patients(roster, method.seed)
    proposed = _proposals(fitted.summary["clusters"], counted)
    annotation = settle_annotation(roster.work, roster.brief, proposed.round(2), fitted.summary["clustering"])
    exhibit = imc_exhibits.clusters(
        proposed, annotation, settings, fitted, list(patients), _map(roster, method, fitted)
    )
    return Typed(
        annotation, clusters, {row["cluster"]: row["markers"] for row in fitted.summary["clusters"]}, [exhibit]
    )


def _type_patients(roster: Roster, seed: int) -> tuple[dict[str, Path], list[dict[str, Any]]]:
    """A patient is one batch, so one step types all their images. It lies in the folder of the first."""
    clusters: dict[str, Path] = {}
    steps, reference, patients = {}, roster.fitted(REFERENCE), roster.by_patient().values()
    for images in patients:
        folder, cells = roster.brief.derived / "images" / images[0], {name: roster.measured(name) for name in images}
        files = {"clusters": [reference]} | {f"cells of {name}": [path] for name, path in cells.items()}
        arguments = {"images": cells, "reference": reference, "seed": seed}
        steps[images[0]] = Step("typing", 1, f"{_TYPES}:type_patient", folder, files, arguments)
        clusters |= {name: folder / clusters_file(name) for name in images}
    counted = roster.run(steps)
    for images in (images for images in patients if images[0] in roster.failed):
        roster.failed |= dict.fromkeys(images, roster.failed[images[0]])
    return clusters, list(counted.values())


def _proposals(described: list[dict[str, Any]], patients: list[dict[str, Any]]) -> pd.DataFrame:
    table, size = pd.DataFrame(described), len(described)
    cells = sum((np.array(each["cells"]) for each in patients), np.zeros(size, int))
    beside = sum((np.reshape(each["beside"], (size, size)) for each in patients), np.zeros((size, size), int))
    tumour = beside[:, table["compartment"] == "tumour"].sum(axis=1) / np.maximum(beside.sum(axis=1), 1)
    return table.assign(cells=cells, markers=table["markers"].map(", ".join), tumour_neighbours=tumour)[_COLUMNS]


def _map(roster: Roster, method: Method, fitted: State) -> State | None:
    if not maps_cells(method.settings) or sum(fitted.summary["sampled"]) < _LEAST_MAPPED:
        return None
    arguments = {"reference": (reference := roster.fitted(REFERENCE)), "seed": method.seed}
    return roster.fit("imc_umap", f"{_TYPES}:map_cells", {"clusters": [reference]}, arguments)
