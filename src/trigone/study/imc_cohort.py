"""From measured IMC cells to patients' biomarkers. What is fitted sees development patients only, and no outcome."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from trigone.core.records import Exhibit
from trigone.core.words import listed
from trigone.imc.biomarkers import Counts, Selection, biomarkers
from trigone.study import imc_exhibits
from trigone.study.imc_basis import Basis, choose_basis
from trigone.study.imc_method import CellSource, Method
from trigone.study.imc_roster import Roster
from trigone.study.imc_typing import Typed, type_cells
from trigone.study.step import Step
from trigone.workflows.imc_job import CENTRES, CHANNELS, MASK, REFERENCE, CellFiles

_FEATURES = "trigone.workflows.imc_features"
_NO_DEVELOPMENT = "No development patient has a usable IMC image, so there are no cell types to give its cells."


@dataclass(frozen=True)
class SingleCells:
    """The single-cell analysis's part of `Measured`."""

    biomarkers: dict[str, dict[str, float]] = field(default_factory=dict)  # by patient, then by name
    definitions: dict[str, str] = field(default_factory=dict)
    exhibits: list[Exhibit] = field(default_factory=list)
    record: dict[str, Any] = field(default_factory=dict)
    references: dict[str, Path] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def analyse_cells(roster: Roster, method: Method) -> SingleCells:
    """Images that cannot be used join `roster.failed`."""
    frozen = roster.brief.frozen.record if roster.brief.frozen else None
    basis, notes = (Basis(**frozen["basis"]), []) if frozen else choose_basis(roster, method)
    known = frozen["annotation"]["names"] if frozen else None
    roster.failed |= {image: why for image in roster.usable if (why := basis.fault(roster, image, known))}
    if not (frozen or basis.fitted_to(roster)):
        roster.failed |= dict.fromkeys(roster.usable, _NO_DEVELOPMENT)
    if not roster.usable:
        return SingleCells()
    if partly := [image for image in roster.usable if basis.dead(roster, image)]:
        notes.append(f"Some markers are dead or absent in {listed(partly)}, whose cells are compared by the others.")
    typed, settings = type_cells(roster, method, basis), method.settings
    neighbourhoods = 0 if frozen else _fit_neighbourhoods(roster, method, basis, typed)
    described = roster.run({image: _describing(roster, method, typed, image) for image in roster.usable})
    counts = {patient: _pooled(roster, basis, typed, own, described) for patient, own in roster.by_patient().items()}
    home = [counts[patient] for patient in roster.by_patient(development=True)]
    chosen = (
        Selection(**frozen["selection"]) if frozen else Selection.of(home, typed.annotation, neighbourhoods, settings)
    )
    found = {patient: biomarkers(own, typed.annotation, chosen, settings) for patient, own in counts.items()}
    shown = [imc_exhibits.surroundings(counts, described, typed.annotation, chosen, settings)] if counts else []
    parts = {"basis": asdict(basis), "annotation": asdict(typed.annotation), "selection": asdict(chosen)}
    return SingleCells(
        {patient: {each.name: each.value for each in own} for patient, own in found.items()},
        {each.name: each.definition for own in found.values() for each in own},
        typed.exhibits + shown,
        parts | {"defined_by": typed.defined_by},
        {name: roster.fitted(name) for name in ([CENTRES] if basis.given else [REFERENCE, CENTRES])},
        notes,
    )


def _fit_neighbourhoods(roster: Roster, method: Method, basis: Basis, typed: Typed) -> int:
    by_types, settings = basis.by == "types", method.settings
    names = [image for images in basis.fitted_to(roster).values() for image in images]
    images = [CellFiles(roster.measured(name), typed.clusters.get(name) if by_types else None) for name in names]
    arguments = {
        "images": images,
        "annotation": typed.annotation if by_types else None,
        "markers": basis.markers,
        "cofactor": settings.clusters.cofactor,
        "count": settings.neighbourhoods.count,
        "neighbours": settings.neighbourhoods.neighbours,
        "seed": method.seed,
    }
    files = {f"image {place}'s cells": each.paths for place, each in enumerate(images, 1)}
    return roster.fit("imc_neighbourhoods", f"{_FEATURES}:fit_neighbourhoods", files, arguments).summary["count"]


def _describing(roster: Roster, method: Method, typed: Typed, image: str) -> Step:
    settings, cells = method.settings, CellFiles(roster.measured(image), typed.clusters.get(image))
    pictures = (
        []
        if method.origins[image] == CellSource.TABLE
        else [cells.measured.with_name(name) for name in (MASK, CHANNELS)]
    )
    files = {"cells": cells.paths, "pictures": pictures, "neighbourhood centres": [roster.fitted(CENTRES)]}
    arguments = {
        "name": image,
        "files": cells,
        "mask": pictures[0] if pictures else None,
        "channels": pictures[1] if pictures else None,
        "centres": roster.fitted(CENTRES),
        "annotation": typed.annotation,
        "within_tumour": settings.within_tumour,
        "neighbourhoods": settings.neighbourhoods,
        "interactions": settings.interactions,
        "seed": method.seed,
    }
    return Step("features", 1, f"{_FEATURES}:describe_image", roster.brief.derived / "images" / image, files, arguments)


def _pooled(
    roster: Roster, basis: Basis, typed: Typed, images: Sequence[str], described: Mapping[str, dict[str, Any]]
) -> Counts:
    """A type is doubtful if one of its two clearest markers is dead in any of the patient's images."""
    dead = {marker for image in images for marker in basis.dead(roster, image)}
    doubtful = {typed.annotation.names[cluster] for cluster, own in typed.defined_by.items() if dead & {*own[:2]}}
    return Counts.pooled([described[image] for image in images], doubtful)
