"""The `[rna]` section of a study."""

from collections.abc import Iterator, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas as pd

from trigone.cohort.cohort import Cohort
from trigone.core.errors import raise_if_problems
from trigone.core.records import Exclusion, ReportSection
from trigone.core.text import listed, quoted
from trigone.io.gdc import star_files
from trigone.io.header import find_column
from trigone.pipeline.keys import fingerprint
from trigone.pipeline.step import Call, StepRunner
from trigone.rna.plan import ExpressionSteps
from trigone.rna.settings import METHODS
from trigone.rna.steps.samples import ExpressionFiles
from trigone.study.rna.groups import Grouped, groups_of
from trigone.study.settings import StudySettings

_SOURCES = ("counts", "tpm", "gdc", "samples", "symbols")


class Expression:
    """Plans the analysis of gene expression. It reads only small files, and lists what is wrong in `problems`."""

    def __init__(self, folder: Path, results: Path, settings: StudySettings, cohort: Cohort) -> None:
        assert settings.rna is not None
        self.folder, self.results, self.study, self.rna, self.cohort = folder, results, settings, settings.rna, cohort
        self.names = list(dict.fromkeys(settings.models if self.rna.groups is None else self.rna.groups))
        self.endpoint = self.rna.endpoint or next(iter(settings.endpoints), None)
        paths = {key: folder / name for key in _SOURCES if (name := getattr(self.rna, key))}
        patients = frozenset(cohort.membership.index), frozenset(cohort.recorded_patients)
        self.files = ExpressionFiles(paths, self.rna.estimated_counts, *patients)
        self._absent = list(self._missing_files())
        self.problems: list[str] = [*self._absent, *self._setting_problems()]
        self.notes: list[str] = []
        if not self.names and self.rna.groups is None:
            self.notes.append("[rna] compares no groups, since the study has no model. Name biomarkers in groups.")

    def checks(self) -> list[Call]:
        """For `check`: calls that raise an `InputError` for what is wrong with the files, and may return notes."""
        arguments = {"files": self.files, "settings": self.rna, "folder": self.folder}
        readable = self.files.patients and not self._absent
        return [("trigone.rna.steps.check:check_expression", arguments)] if readable else []

    def misnamed(self, biomarkers: Sequence[str] | None) -> list[str]:
        """A message for each of the groups that is neither a model nor one of `biomarkers`, if those are known."""
        known = [*self.study.models, *(biomarkers or ())]
        return [
            f'[rna] groups names "{name}", which is not among the models and biomarkers '
            f"({listed(known or ['none'], 20)}). Correct or remove it."
            for name in self.names
            if biomarkers is not None and name not in known
        ]

    def analyse(
        self, runner: StepRunner, biomarkers: pd.DataFrame, groups: Mapping[str, pd.Series]
    ) -> tuple[list[ReportSection], list[Exclusion]]:
        """`groups` has each model's "low" or "high" by patient, which is out of fold in the development cohort."""
        raise_if_problems(self.misnamed(list(biomarkers)))
        run = ExpressionSteps(runner, self.folder, self.results / "rna", self.rna, self.study.seed)
        read = run.read(self.files)
        batches = pd.Series(read["batches"], dtype=object).sort_index()
        strata = pd.DataFrame({"study cohort": self.cohort.membership[batches.index], "sequencing batch": batches})
        methods = {name: run.deconvolve(name) for name in self.rna.methods}
        grouped = [
            (comparison, members[members.index.isin(batches.index)])
            for comparison, members in groups_of(self.names, self.study, self.cohort, biomarkers, groups, self.endpoint)
        ]
        named = [find_column(self.cohort.clinical, name) for name in self.rna.covariates]
        covariates = pd.concat([strata, self.cohort.clinical.loc[batches.index, list(dict.fromkeys(named))]], axis=1)
        comparisons = [run.compare_genes(comparison, members, covariates) for comparison, members in grouped]
        measured = biomarkers.reindex(batches.index).dropna(axis="columns", how="all").astype(float)
        run.relate({each.name: members for each, members in grouped if len(members)}, measured, strata)
        shown = {
            "settings": self.rna,
            "read": {"genes": read["genes"], "notes": read["notes"]},
            "methods": methods,
            "comparisons": comparisons,
            "correlated": bool(methods) and not measured.empty,
            "strata": [name for name, values in strata.items() if values.nunique() > 1],
        }
        section = ReportSection("trigone.rna.report.section:add_expression", fingerprint(run.digests), shown)
        return [section], [*self._without_sample(read), *self._partly_excluded(grouped, covariates, methods)]

    def _missing_files(self) -> Iterator[str]:
        named = [(key, getattr(self.rna, key)) for key in _SOURCES if key != "gdc"]
        named += [("gene_sets", name) for name in self.rna.gene_sets]
        named += [(key, name) for key, method in self.rna.methods.items() for name in method.files]
        for key, name in named:
            if name and not (self.folder / name).is_file():
                hint = " A folder of GDC files belongs under gdc." if (self.folder / name).is_dir() else ""
                yield f'[rna] {key} needs the file "{name}", which is not there. Correct its path.{hint}'
        if self.rna.gdc and not star_files(self.folder / self.rna.gdc):
            yield f'[rna] gdc: "{self.rna.gdc}" is no folder with STAR-counts files. Unpack the download there.'

    def _setting_problems(self) -> Iterator[str]:
        if self.rna.endpoint and self.rna.endpoint not in self.study.endpoints:
            yield f'[rna] endpoint is "{self.rna.endpoint}", but there is no [endpoints.{self.rna.endpoint}].'
        if self.names and self.rna.tests_genes and not find_spec("edgepython"):
            yield '[rna] needs edgepython for differential expression: pip install "trigone[rna]".'
        if self.study.clinical and not self.cohort.has_table:
            return  # the clinical table could not be read, and its own problems are listed already
        if unknown := [name for name in self.rna.covariates if not find_column(self.cohort.clinical, name)]:
            yield f"[rna] covariates names {quoted(unknown)}, which [clinical] does not. Add it there, under describe."

    def _without_sample(self, read: Mapping[str, Any]) -> Iterator[Exclusion]:
        yield from (Exclusion(patient, sample, "rna", reason) for patient, sample, reason in read["unused"])
        sequenced = {patient for patient, _, _ in read["unused"]}
        for patient in self.cohort.membership.index.difference(list(read["batches"])):
            usable = "usable " if patient in sequenced else ""
            yield Exclusion(patient, "", "rna", f"No {usable}RNA-seq sample")

    def _partly_excluded(
        self, grouped: Sequence[Grouped], covariates: pd.DataFrame, methods: Mapping[str, dict]
    ) -> Iterator[Exclusion]:
        """Patients with a sample who are missing from some of the analyses."""
        for comparison, members in grouped:
            if not comparison.note:
                for patient in covariates.index.difference(members.index):
                    yield Exclusion(patient, "", "rna", f"In neither group of {comparison.name}")
        if grouped and self.rna.tests_genes:
            for name, values in covariates.items():
                for patient in values.index[values.isna()]:
                    yield Exclusion(patient, "", "rna", f"No {name}, so not in differential expression")
        for method, summary in methods.items():
            for patient in summary["failed"]:
                yield Exclusion(patient, "", "rna", f"{METHODS[method]}'s method found no immune cell type")
