"""IMC's edits: the landmarks, and the file that names the clusters, with its drafts and the viewer's changes."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from trigone.core.errors import InputError
from trigone.core.layout import EDITS, IMAGES
from trigone.core.progress import Progress
from trigone.io.imc.annotation import read_annotation
from trigone.io.table import write_table
from trigone.modality.edits import editing, read_rows
from trigone.modality.image_table import read_images

FILE, LANDMARKS = "imc_clusters.csv", "landmarks"


def write_draft(*, out: Path, progress: Progress, table: pd.DataFrame, path: Path, wanted: str) -> dict[str, Any]:
    """The step that writes `table` to `path`. `wanted` differs in every call, so the step is never up to date."""
    with editing(path) as draft:
        write_table(table, draft)
    return {}


def read_clusters(study: Path) -> list[dict[str, str]]:
    """Each cluster's name and compartment as a run would read them, with its markers and number of cells."""
    path = annotation_path(study)
    if not path.exists():
        return []
    annotation = read_annotation(path).annotation
    rows = read_rows(path, ("cluster",), ("markers", "cells"))
    clusters = []
    for row in rows[["cluster", "markers", "cells"]].to_dict("records"):
        name = annotation.names[row["cluster"]]
        clusters.append(row | {"name": name, "compartment": annotation.compartments[name]})
    return clusters


def save_clusters(study: Path, named: Mapping[str, tuple[str, str]], seen: str) -> None:
    """Give clusters a name and a compartment. Those that share a name are merged."""
    path = annotation_path(study)
    with editing(path, seen) as draft:
        rows = read_rows(path, ("cluster", "name", "compartment"))
        if unknown := sorted(set(named) - set(rows["cluster"])):
            raise InputError(f'{path.name} has no cluster "{unknown[0]}". Reload the page.')
        for cluster, pair in named.items():
            rows.loc[rows["cluster"] == cluster, ["name", "compartment"]] = pair
        write_table(rows, draft)
        read_annotation(draft)


def annotation_path(study: Path) -> Path:
    return study / EDITS / FILE


def unused_landmarks(study: Path) -> Iterator[str]:
    """A note for each file in `edits/landmarks` that is for no IMC image, or that has no table of landmarks."""
    files = sorted(path for path in (study / EDITS / LANDMARKS).glob("[!.]*") if path.is_file())
    if not files:
        return
    images = {row.name for row in read_images(study / IMAGES)[0] if row.modality == "imc"}
    for path in files:
        unused = f"{EDITS}/{LANDMARKS}/{path.name} is not used, as"
        if path.stem not in images:
            yield f'{unused} {IMAGES} has no IMC image "{path.stem}". Rename the file, or remove it.'
        elif not path.with_suffix(".csv").exists():
            yield f"{unused} there is no {path.stem}.csv with the landmarks."
