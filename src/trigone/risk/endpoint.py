"""Every biomarker against one endpoint, and a closer look at the featured few."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from trigone import stats
from trigone.cohort.cohort import Cohort
from trigone.risk import describe
from trigone.risk.comparisons import compare
from trigone.risk.effects import Scale, effects, subgroup_effects, subgroups_of, terms
from trigone.risk.folds import stratified_folds
from trigone.risk.groups import Cutoff, choose_cutoff, group_effect
from trigone.risk.model_settings import CLINICAL
from trigone.risk.patients import Patients
from trigone.risk.performance import OUT_OF_FOLD, Horizon, Scored, added_value, auc_over_time, of_marker, performance
from trigone.risk.prognosis import Prognosis
from trigone.risk.settings import AnalysisSettings
from trigone.risk.tables import Rows

SELECTED = "out of fold, but optimistic: these outcomes chose the biomarker"


@dataclass
class EndpointAnalysis:
    """What was found for one endpoint. `docs/files.md` describes the tables; an empty one is absent."""

    name: str
    cohorts: list[Patients]  # the development cohort first
    horizons: list[Horizon]  # those that the development cohort can support
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    ranked: list[str] = field(default_factory=list)  # every biomarker, by its unadjusted p in development
    featured: list[str] = field(default_factory=list)
    curves: dict[str | None, dict[str, dict[str, stats.Curve]]] = field(default_factory=dict)  # marker, cohort, group
    model: str = ""  # the one with a nomogram, calibration and decision curves
    model_note: str = ""  # why it could not be fitted
    nomogram_note: str = ""

    @property
    def timed(self) -> bool:
        return self.cohorts[0].time is not None

    @property
    def adjust(self) -> tuple[str, ...]:
        return self.cohorts[0].adjust

    @property
    def competing(self) -> bool:
        return self.cohorts[0].competing is not None

    @property
    def main_horizons(self) -> list[Horizon]:
        """The middle horizon, for ROC and decision curves; empty if none is supported."""
        return self.horizons[len(self.horizons) // 2 :][:1]


@dataclass
class Analyst:
    """Works through one endpoint. `tick` is called after each small step."""

    name: str
    cohorts: list[Patients]
    study: Cohort
    scales: Mapping[str, Scale]
    settings: AnalysisSettings
    seed: int
    tick: Callable[[], None]
    clinical: str  # the name of the clinical model

    def __post_init__(self) -> None:
        self.development, self.rows = self.cohorts[0], Rows(endpoint=self.name)
        self.asked = sorted(set(self.settings.horizons_months))
        usable: list[Horizon] = [h for h in self.asked if not self.development.shortage(h)]
        self.result = EndpointAnalysis(self.name, self.cohorts, [None] if self.development.time is None else usable)
        self.cutoffs: dict[str, Cutoff] = {}

    def run(self) -> EndpointAnalysis:
        self._describe()
        self._screen()
        selected = self._feature()
        for marker in self.result.featured:
            self._picture(marker)
        if self.study.adjust:
            self._model(None, OUT_OF_FOLD, lead=not self.result.featured)
        for i, marker in enumerate(self.result.featured if self.study.adjust else self.result.featured[:1]):
            self._model(marker, SELECTED if marker in selected else OUT_OF_FOLD, lead=i == 0)
        self.result.tables = self.rows.tables()
        return self.result

    def _describe(self) -> None:
        for patients in self.cohorts:
            self.rows.add("outcomes", [describe.outcome_summary(patients)], cohort=patients.cohort)
            if patients.role != "pooled":
                self.rows.add("missing_covariates", describe.missing_covariates(patients), cohort=patients.cohort)
        development = self.development
        if self.result.timed:
            self.result.curves[None] = {patients.cohort: {"all": patients.curve()} for patients in self.cohorts}
        else:
            self.rows.add(
                "characteristics_by_label",
                describe.by_label(development, self.study.clinical),
                cohort=development.cohort,
            )
        for name in self.study.adjust:
            self.rows.add(
                "terms",
                terms(development.fit(development.covariates([name]))),
                model="univariable",
                cohort=development.cohort,
            )

    def _screen(self) -> None:
        """Everything that each biomarker gets, in each cohort."""
        subgroups = [subgroups_of(patients, self.study.subgroups, self.development) for patients in self.cohorts]
        for marker, scale in self.scales.items():
            self.cutoffs[marker] = cutoff = choose_cutoff(self.development, marker, scale, self.settings)
            for patients, levels in zip(self.cohorts, subgroups, strict=True):
                keys, add = {"biomarker": marker, "cohort": patients.cohort}, self.rows.add
                add("associations", effects(patients, marker, scale), **keys)
                add("groups", [group_effect(patients, marker, cutoff)], **keys)
                add("subgroups", subgroup_effects(levels, marker, scale), **keys)
                scores = performance(of_marker(patients, marker), self.asked)
                add("performance", scores, model=marker, cohort=patients.cohort)
                if patients.time is None and patients.role != "pooled":
                    sides = {"Event": patients.event, "No event": ~patients.event}
                    add("comparisons", [compare(patients.markers[marker], sides, scale, patients.min_events)], **keys)
                self.tick()

    def _feature(self) -> set[str]:
        """Rank the biomarkers and pick the featured. Returns those that owe their place to these outcomes."""
        rows = self.rows.rows["associations"]
        p = {
            r["biomarker"]: r["p"] for r in rows if (r["cohort"], r["model"]) == (self.development.cohort, "unadjusted")
        }
        self.result.ranked = sorted(p, key=lambda marker: np.nan_to_num(p[marker], nan=2))
        named = list(dict.fromkeys(self.settings.featured))
        others = [marker for marker in self.result.ranked if marker not in named and not np.isnan(p[marker])]
        chosen = others[: max(self.settings.max_featured - len(named), 0)]
        self.result.featured = named + chosen
        return set(chosen if len(chosen) < len(others) else chosen[: len(others) > 1 and not named])

    def _picture(self, marker: str) -> None:
        """The curves of a featured biomarker. Its ROC curves take the direction that it has in development."""
        cutoff, protective = self.cutoffs[marker], of_marker(self.development, marker).discrimination().estimate < 0.5
        if self.result.timed and not cutoff.note:
            groups = {patients.cohort: cutoff.split(patients, marker) for patients in self.cohorts}
            self.result.curves[marker] = {
                c: {g.title(): p.curve() for g, p in split.items()} for c, split in groups.items()
            }
        for patients in self.cohorts:
            scored = of_marker(patients, marker)
            scored = replace(scored, score=-scored.score if protective else scored.score)
            keys = {"biomarker": marker, "cohort": patients.cohort, "direction": "lower" if protective else "higher"}
            for horizon in self.result.main_horizons:
                self.rows.add("roc", scored.roc(horizon), **keys)
            if self.result.timed:
                self.rows.add("auc_over_time", auc_over_time(scored, self.asked[-1]), **keys)
            self.tick()

    def _model(self, marker: str | None, basis: str, lead: bool) -> None:
        """The clinical model, with `marker` if there is one. The `lead` model is also drawn."""
        name = self.clinical if marker is None else f"{CLINICAL} + {marker}" if self.study.adjust else f"{marker} model"
        development, horizons = self.development, self.result.horizons
        rows = np.ones(len(development.ids), dtype=bool) if marker is None else ~np.isnan(development.markers[marker])
        model, scores = self._predictions(marker, rows, basis, horizons)
        self._specify(name, model, lead)
        rivals = []
        if marker is not None and self.study.adjust:
            rivals = self._predictions(None, rows, OUT_OF_FOLD, self.result.main_horizons if lead else [])[1]
        for i, scored in enumerate(scores):
            cohort = scored.patients.cohort
            self.rows.add("performance", performance(scored.known(), horizons), model=name, cohort=cohort)
            if rivals:
                self.rows.add("added_value", [added_value(scored, rivals[i])], biomarker=marker, cohort=cohort)
            if lead:
                usefulness(self.rows, self.result, {name: scored, **({self.clinical: rivals[i]} if rivals else {})})
            self.tick()

    def _predictions(
        self, marker: str | None, rows: np.ndarray, basis: str, horizons: list[Horizon]
    ) -> tuple[Prognosis, list[Scored]]:
        """The model fitted to those `rows` of the development cohort, and its scores in each cohort."""
        model = Prognosis(self.development.where(rows), self.study.adjust, marker)
        scores = [model.out_of_fold(stratified_folds(self.development.event, self.seed)[rows], horizons, basis)]
        for patients in self.cohorts[1:]:
            self.tick()
            scores.append(model.frozen(patients, horizons))
        return model, scores

    def _specify(self, name: str, model: Prognosis, lead: bool) -> None:
        """What a reader needs to use the model."""
        development, marker, result = self.development, model.marker, self.result
        scale = None if marker is None else self.scales[marker]
        self.rows.add("terms", terms(model.fit, scale), model=name, cohort=development.cohort)
        if marker is not None and marker not in self.study.adjust:
            alone = development.fit(development.covariates((), marker))
            self.rows.add("terms", terms(alone, scale), model="univariable", cohort=development.cohort)
        self.rows.add("baseline", [] if model.note else model.baseline(result.horizons), model=name)
        if lead:
            marks, result.nomogram_note = model.nomogram(result.horizons)
            self.rows.add("nomogram", marks, model=name)
            result.model, result.model_note = name, model.note


def usefulness(rows: Rows, result: EndpointAnalysis, models: Mapping[str, Scored]) -> None:
    """Calibration of the first of `models`, and decision curves of all in the patients whom they all score."""
    (name, lead), *_ = models.items()
    cohort, usable = lead.patients.cohort, {name: scored for name, scored in models.items() if not scored.note}
    for horizon in result.horizons:
        rows.add("calibration", lead.known().curve(stats.calibration, horizon), model=name, cohort=cohort)
    shared = ~np.isnan(sum((scored.score for scored in usable.values()), lead.score))
    for horizon in result.main_horizons:
        for name, scored in usable.items():
            curve = scored.where(shared).curve(stats.decision_curve, horizon)
            rows.add("decision_curves", curve, model=name, cohort=cohort)
