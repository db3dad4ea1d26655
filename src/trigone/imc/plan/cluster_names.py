"""Drafting the file that names the clusters, and checking that an existing one fits the current clusters."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

from trigone.core.errors import InputError, raise_if_problems
from trigone.core.layout import COHORT, EDITS
from trigone.core.text import quoted
from trigone.imc.edits import FILE, annotation_path
from trigone.imc.settings import ImcSettings
from trigone.io.imc.annotation import Annotation, AnnotationFile, read_annotation
from trigone.modality.base import ModalityContext
from trigone.modality.edits import time_mark
from trigone.pipeline.step import Step, StepRunner

GIVEN = "given"  # the clustering's identifier when the types come from cell tables


def resolve_annotation(
    runner: StepRunner, context: ModalityContext[ImcSettings], clusters: pd.DataFrame, clustering: str
) -> Annotation:
    """The user's names for `clusters`, which has the proposed `name` and `compartment` of each `cluster`.

    A draft that nobody changed is replaced when the clusters change. One that was edited stays, and stops the run.
    """
    path = annotation_path(context.folder)
    proposed = {f"proposed_{key}": clusters[key] for key in ("name", "compartment")}
    draft = clusters.assign(**proposed, clustering=clustering)
    if not path.exists():
        _write(runner, context, draft, path)
    found = read_annotation(path)
    same = found.clusterings == {clustering} or (clustering == GIVEN and found.clusterings <= {"", GIVEN})
    lacking = [cluster for cluster in clusters["cluster"] if cluster not in found.annotation.names]
    if same and lacking and (found.edited or clustering != GIVEN):
        raise InputError(f"{EDITS}/{path.name} has no row for the cluster {quoted(lacking)}. Add one with a name.")
    if not same and found.edited:
        new = path.with_stem(f"{path.stem}_{clustering}")
        if not new.exists():
            _write(runner, context, draft, new)
        raise InputError(
            f"{EDITS}/{path.name} was edited for other clusters: the images, patients or settings behind them have "
            f"changed. It is untouched. Name the new clusters in {EDITS}/{new.name}, and put that file in its place."
        )
    if same and clustering != GIVEN:
        raise_if_problems(_rows_for_no_cluster(found, clusters["cluster"]))
    if lacking or not same or (not found.edited and _proposes_otherwise(found.annotation, clusters)):
        _write(runner, context, draft, path)
        found = read_annotation(path)
    names = {cluster: found.annotation.names[cluster] for cluster in clusters["cluster"]}
    return Annotation(names, {name: found.annotation.compartments[name] for name in names.values()})


def unused_names(context: ModalityContext[ImcSettings], used: Annotation) -> list[str]:
    """A note for each edited row that had no effect: its cell type is in no table, or a frozen model names it."""
    path = annotation_path(context.folder)
    if not path.exists():
        return []
    found = read_annotation(path)
    if not context.frozen:
        return list(_rows_for_no_cluster(found, used.names))
    own = found.annotation
    for cluster in found.edited_rows:
        name = own.names[cluster]
        if name != used.names.get(cluster) or own.compartments[name] != used.compartments[name]:
            return [f"{EDITS}/{path.name} is not used, as the model has its own clusters and names."]
    return []


def _rows_for_no_cluster(found: AnnotationFile, clusters: Iterable[str]) -> Iterator[str]:
    known = set(clusters)
    for cluster, row in found.edited_rows.items():
        if cluster not in known:
            yield f'{EDITS}/{FILE}, row {row}: no cell is in the cluster "{cluster}". Correct the row, or remove it.'


def _proposes_otherwise(annotation: Annotation, clusters: pd.DataFrame) -> bool:
    """Whether a draft of the types in cell tables has a compartment that is not the one proposed."""
    given = clusters[clusters["cluster"] == clusters["name"]]
    proposed = {
        name.casefold(): compartment for name, compartment in zip(given["name"], given["compartment"], strict=True)
    }
    return any(proposed.get(name.casefold(), own) != own for name, own in annotation.compartments.items())


def _write(runner: StepRunner, context: ModalityContext[ImcSettings], table: pd.DataFrame, path: Path) -> None:
    arguments = {"table": table, "path": path, "wanted": time_mark()}
    function = "trigone.imc.edits:write_draft"
    runner.run_one(Step("imc_annotation", 1, function, context.results / COHORT, {}, arguments))
