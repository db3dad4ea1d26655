"""The steps from measured IMC cells to patients' biomarkers. What is fitted sees development patients only."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trigone.core.records import Exhibit
from trigone.core.words import listed, natural, quoted
from trigone.imc import markers as marking
from trigone.imc.biomarkers import Counts, Selection, biomarkers
from trigone.imc.naming import compartment_named
from trigone.imc.settings import ImcSettings
from trigone.io.imc.annotation import Annotation
from trigone.study import imc_exhibits
from trigone.study.images import ImageRow
from trigone.study.imc_annotation import GIVEN, settle_annotation
from trigone.study.imc_method import TABLE, Method
from trigone.study.modality import Brief, Work
from trigone.study.step import State, Step
from trigone.workflows import imc_job as job

_TYPES, _FEATURES = "trigone.workflows.imc_types", "trigone.workflows.imc_features"


def maps_cells(settings: ImcSettings) -> bool:
    return settings.umap and find_spec("umap") is not None


class SingleCells:
    """`analyse` fills the attributes that `Measured` needs. It adds to `states`, and may add to `failed`."""

    def __init__(
        self, work: Work, brief: Brief, method: Method, images: Mapping[str, ImageRow], states: dict[str, list[State]]
    ) -> None:
        self._work, self._brief, self._method, self._images, self._states = work, brief, method, images, states
        self._settings, self._cohort = method.settings, brief.results / "cohort"
        self._frozen = brief.frozen.record if brief.frozen else {}
        self.failed = {name: states[name][-1].why for name in images if states[name][-1].kind != "done"}
        self._measured = {name: states[name][-1].summary for name in self.usable}
        self.biomarkers: dict[str, dict[str, float]] = {}  # by name, then by patient
        self.definitions: dict[str, str] = {}
        self.tables: dict[str, Path] = {}
        self.exhibits: list[Exhibit] = []
        self.record: dict[str, Any] = {}
        self.references: dict[str, Path] = {}
        self.notes: list[str] = []

    @property
    def usable(self) -> dict[str, ImageRow]:
        return {name: row for name, row in self._images.items() if name not in self.failed}

    def _by_patient(self, *, development: bool = False) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name, row in self.usable.items():
            if not development or row.patient in self._brief.development:
                found.setdefault(row.patient, []).append(name)
        return found

    def _fitted_to(self) -> list[list[str]]:
        """Each development patient's images that have every marker, starting with the patient who has most cells."""
        whole = [
            [name for name in names if not self._dead(name)] for names in self._by_patient(development=True).values()
        ]
        return sorted(filter(None, whole), key=lambda names: -sum(self._measured[n]["quality"]["cells"] for n in names))

    def _dead(self, name: str) -> list[str]:
        return [marker for marker in self.record["markers"] if marker not in self._measured[name]["markers"]]

    def _files(self, name: str) -> job.CellFiles:
        measured = self._brief.results / "images" / name / job.MEASURED
        return job.CellFiles(measured, None if self.record["given"] else self._clusters[name])

    def _reference(self, name: str) -> Path:
        self.references[name] = (self._brief.frozen.folder if self._brief.frozen else self._cohort) / name
        return self.references[name]

    def analyse(self) -> None:
        self.record = {key: self._frozen[key] for key in ("given", "markers", "by")} if self._frozen else self._choose()
        self._refuse_unfit()
        if not (self._frozen or self._fitted_to()):
            reason = "No development patient has a usable IMC image, so there are no cell types to give its cells."
            self.failed |= dict.fromkeys(self.usable, reason)
            self.record = {}
            return
        self._clusters: dict[str, Path] = {}
        annotation = (
            self._type_by_frozen() if self._frozen else self._name_given() if self.record["given"] else self._cluster()
        )
        self.record["annotation"] = asdict(annotation)
        count = self._frozen["selection"]["neighbourhoods"] if self._frozen else self._fit_neighbourhoods(annotation)
        self._pool(annotation, count, self._run({name: self._describing(name, annotation) for name in self.usable}))

    def _choose(self) -> dict[str, Any]:
        """Whether types are given or clustered, on which markers, and what neighbourhoods are made of."""
        found = [self._measured[name] for names in self._by_patient(development=True).values() for name in names]
        given = 2 * sum(each["given"] is not None for each in found) > len(found)
        by = self._settings.neighbourhoods.by or ("types" if given else "expression")
        live = [each["markers"] for each in found]
        named = sorted({marker for each in live for marker in each if marking.kind_of(marker) != "nuclear"})
        wanted = [] if given and by == "types" else list(marking.clustered(self._method.panel) or named)
        markers = marking.mostly_live(wanted, live)
        if dropped := [marker for marker in wanted if marker not in markers]:
            self.notes.append(f"Cells are typed without {listed(dropped)}, which many development images lack.")
        return {"given": given, "markers": markers, "by": by}

    def _refuse_unfit(self) -> None:
        given, markers = self.record["given"], self.record["markers"]
        for name in self.usable:
            types, dead = self._measured[name]["given"], self._dead(name)
            if given and types is None:
                self.failed[name] = f"{name} has no cell types, which the other images have. Give it a table with them."
            elif len(markers) < 2 and not (given and self.record["by"] == "types"):
                self.failed[name] = (
                    f"The cells of {name} cannot be compared, as fewer than two markers have any signal."
                )
            elif 2 * len(dead) > len(markers):
                self.failed[name] = f"{name} has no signal in most markers ({listed(dead)}). Exclude it."
            elif given and self._frozen and (new := [t for t in types if t not in self._frozen["annotation"]["names"]]):
                self.failed[name] = (
                    f"{name} has cells of type {quoted(new)}, which the model does not know. Rename them."
                )

    def _run(self, steps: Mapping[str, Step]) -> dict[str, dict[str, Any]]:
        """Run a step for each of some images, and return the summaries of those that succeed."""
        for name, states in self._work.run_images({name: [step] for name, step in steps.items()}).items():
            self._states[name] += states
            if states[-1].kind != "done":
                self.failed[name] = states[-1].why
        return {name: self._states[name][-1].summary for name in steps if name not in self.failed}

    def _name_given(self) -> Annotation:
        cells = sum((Counter(self._measured[name]["given"]) for name in self.usable), Counter[str]())
        rows = [(name, name, compartment_named(name), cells[name]) for name in sorted(cells, key=natural)]
        clusters = pd.DataFrame(rows, columns=["cluster", "name", "compartment", "cells"])
        return settle_annotation(self._work, self._brief, clusters, GIVEN)

    def _type_by_frozen(self) -> Annotation:
        if not self.record["given"]:
            self.record["defined_by"] = self._frozen["defined_by"]
            self._type_patients()
        return Annotation(**self._frozen["annotation"])

    def _cluster(self) -> Annotation:
        patients, seed = self._fitted_to(), self._method.seed
        paths = [[self._brief.results / "images" / name / job.MEASURED for name in names] for names in patients]
        files = {f"patient {place}'s cells": own for place, own in enumerate(paths, 1)}
        arguments = {
            "patients": paths,
            "markers": self.record["markers"],
            "settings": self._settings.clusters,
            "seed": seed,
        }
        fitted = self._work.run_one(Step("imc_clusters", 1, f"{_TYPES}:cluster_cells", self._cohort, files, arguments))
        clusters, typed = pd.DataFrame(fitted.summary["clusters"]), self._type_patients()
        self.record["defined_by"] = dict(zip(clusters["cluster"], clusters["markers"], strict=True))
        beside = np.sum([each["beside"] for each in typed], axis=0).reshape(len(clusters), -1)
        tumour = beside[:, clusters["compartment"] == "tumour"].sum(axis=1) / np.maximum(beside.sum(axis=1), 1)
        clusters = clusters.assign(cells=np.sum([each["cells"] for each in typed], axis=0), tumour_neighbours=tumour)
        clusters["markers"] = clusters["markers"].map(", ".join)
        columns = ["cluster", "name", "compartment", "cells", "markers", "tumour_neighbours", "silhouette", "purity"]
        annotation = settle_annotation(
            self._work, self._brief, clusters[columns].round(2), fitted.summary["clustering"]
        )
        mapped = None
        if maps_cells(self._settings) and sum(fitted.summary["sampled"]) >= 100:
            reference = self._reference(job.REFERENCE)
            arguments = {"reference": reference, "seed": seed}
            mapped = self._work.run_one(
                Step("imc_umap", 1, f"{_TYPES}:map_cells", self._cohort, {"clusters": [reference]}, arguments)
            )
        whose = [self._images[names[0]].patient for names in patients]
        self.exhibits.append(
            imc_exhibits.clusters(clusters[columns], annotation, self._settings, fitted, whose, mapped)
        )
        return annotation

    def _type_patients(self) -> list[dict[str, Any]]:
        """A patient is one batch, so one step types all their images. It lies in the folder of the first."""
        steps, reference, patients = {}, self._reference(job.REFERENCE), self._by_patient().values()
        for names in patients:
            folder = self._brief.derived / "images" / names[0]
            images = {name: self._brief.results / "images" / name / job.MEASURED for name in names}
            files = {"clusters": [reference]} | {f"cells of {name}": [path] for name, path in images.items()}
            arguments = {"images": images, "reference": reference, "seed": self._method.seed}
            steps[names[0]] = Step("typing", 1, f"{_TYPES}:type_patient", folder, files, arguments)
            self._clusters |= {name: folder / job.clusters_file(name) for name in names}
        typed = self._run(steps)
        self.failed |= {name: self.failed[names[0]] for names in patients if names[0] in self.failed for name in names}
        return list(typed.values())

    def _fit_neighbourhoods(self, annotation: Annotation) -> int:
        settings, by_types = self._settings.neighbourhoods, self.record["by"] == "types"
        images = [self._files(name) for names in self._fitted_to() for name in names]
        images = images if by_types else [job.CellFiles(files.measured) for files in images]
        arguments = {
            "images": images,
            "annotation": annotation if by_types else None,
            "markers": self.record["markers"],
            "cofactor": self._settings.clusters.cofactor,
            "seed": self._method.seed,
        } | settings.model_dump(include={"count", "neighbours"})
        files = {f"image {place}'s cells": each.paths for place, each in enumerate(images, 1)}
        step = Step("imc_neighbourhoods", 1, f"{_FEATURES}:fit_neighbourhoods", self._cohort, files, arguments)
        return self._work.run_one(step).summary["count"]

    def _describing(self, name: str, annotation: Annotation) -> Step:
        settings, own, cells = self._settings, self._brief.results / "images" / name, self._files(name)
        pictures = [] if self._method.origins[name] == TABLE else [own / job.MASK, own / job.CHANNELS]
        files = {"cells": cells.paths, "pictures": pictures, "neighbourhood centres": [self._reference(job.CENTRES)]}
        arguments = {
            "name": name,
            "files": cells,
            **dict(zip(("mask", "channels"), pictures or (None, None), strict=True)),
            "centres": self._reference(job.CENTRES),
            "annotation": annotation,
            "within_tumour": settings.within_tumour,
            "neighbourhoods": settings.neighbourhoods,
            "interactions": settings.interactions,
            "seed": self._method.seed,
        }
        return Step(
            "features", 1, f"{_FEATURES}:describe_image", self._brief.derived / "images" / name, files, arguments
        )

    def _doubtful(self, names: Sequence[str], annotation: Annotation) -> set[str]:
        """The types that cannot be told in some of a patient's images, since their clearest marker is dead."""
        dead = {marker for name in names for marker in self._dead(name)}
        defined_by = self.record.get("defined_by", {})
        return {annotation.names[cluster] for cluster, markers in defined_by.items() if dead & {*markers[:2]}}

    def _pool(self, annotation: Annotation, neighbourhoods: int, described: Mapping[str, dict[str, Any]]) -> None:
        counts = {
            patient: Counts.pooled([described[name] for name in names], self._doubtful(names, annotation))
            for patient, names in sorted(self._by_patient().items())
        }
        if self._frozen:
            selection = Selection(**self._frozen["selection"])
        else:
            development = [counts[patient] for patient in self._by_patient(development=True)]
            selection = Selection.of(development, annotation, neighbourhoods, self._settings)
        self.record["selection"] = asdict(selection)
        for patient, own in counts.items():
            for each in biomarkers(own, annotation, selection, self._settings):
                self.biomarkers.setdefault(each.name, {})[patient] = each.value
                self.definitions[each.name] = each.definition
        self.tables = {name: self._brief.derived / "images" / name / job.CELLS for name in described}
        if counts:
            self.exhibits.append(imc_exhibits.surroundings(counts, described, annotation, selection, self._settings))
