"""How a model's predictions stand against outcomes and against the clinical model, in every cohort."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from trigone import stats
from trigone.cohort.cohort import Cohort
from trigone.core.errors import InputError
from trigone.risk.comparisons import compare
from trigone.risk.effects import Scale, effects, subgroup_effects, subgroups_of
from trigone.risk.endpoint import EndpointAnalysis, usefulness
from trigone.risk.groups import Cutoff, group_effect
from trigone.risk.models.baselines import RISK, clinical_baseline
from trigone.risk.models.calibration import probability_column
from trigone.risk.models.classification_metrics import calls
from trigone.risk.models.groups import groups_of
from trigone.risk.models.predictions import Predictions
from trigone.risk.models.repeated import Repeated
from trigone.risk.models.staging import SPLIT, StageBaselines
from trigone.risk.patients import Patients, by_cohort, cells
from trigone.risk.performance import Horizon, added_value, performance
from trigone.risk.settings import AnalysisSettings
from trigone.risk.stage_order import Stage
from trigone.risk.tables import Rows
from trigone.stats.estimate import NAN

HIGH = "high"  # the marker that is 1 in the high-risk group
_PER_RISK = Scale(1.0, "per SD")
_TRAINING_CUTOFF = Cutoff(1.0, "chosen in training")


@dataclass
class ModelAnalysis(EndpointAnalysis):
    """`name` is the endpoint's. Each cohort has only the patients whom the model scored, and may have none."""

    predictions: Predictions = field(kw_only=True)
    stage: Stage | None = None  # which an ensemble is compared with
    stage_note: str = ""  # why it is not

    @property
    def own_horizon(self) -> Horizon:
        """The one for which the model was trained, if the patients support it."""
        return self.predictions.horizon_months if self.predictions.horizon_months in self.horizons else None

    @property
    def main_horizons(self) -> list[Horizon]:
        return [self.own_horizon] if self.own_horizon else super().main_horizons

    def named_tables(self) -> dict[str, pd.DataFrame]:
        """By their names among all of a study's."""
        return {name if name == "performance" else f"model_{name}": table for name, table in self.tables.items()}


def lined_up(predictions: Predictions, cohort: Cohort, settings: AnalysisSettings) -> ModelAnalysis:
    """The analysis with its patients and horizons, and no table yet."""
    table, endpoint = predictions.table, predictions.settings.endpoint
    values = {RISK: table.groupby("patient")["risk"].mean(), HIGH: (groups_of(table) == "high").astype(float)}
    parts = by_cohort(cohort, cohort.outcomes[endpoint], pd.DataFrame(values), settings)
    cohorts = [patients.where(~np.isnan(patients.markers[RISK])) for patients in parts]
    cohorts[0] = replace(cohorts[0], out_of_fold=True)
    asked = sorted({*settings.horizons_months, *filter(None, [predictions.horizon_months])})
    horizons: list[Horizon] = [
        h for h in asked if probability_column(h) in table and table[probability_column(h)].notna().any()
    ]
    horizons = [None] if cohorts[0].time is None else horizons
    return ModelAnalysis(endpoint, cohorts, horizons, model=predictions.name, predictions=predictions)


def headline(predictions: Predictions, cohort: Cohort, settings: AnalysisSettings) -> Iterator[dict]:
    """The model's main metric in each cohort."""
    result = lined_up(predictions, cohort, settings)
    for patients in (patients for patients in result.cohorts if len(patients.ids)):
        rows = performance(predictions.scored(patients, []), list(filter(None, [result.own_horizon])))
        yield {"cohort": patients.cohort, **list(rows)[-1]}


@dataclass
class Assessor:
    """`clinical` names the clinical model, and `tick` is called after each small step."""

    result: ModelAnalysis
    cohort: Cohort
    biomarkers: pd.DataFrame
    scales: dict[str, Scale]
    clinical: str
    tick: Callable[[], None]

    def run(self) -> ModelAnalysis:
        result, predictions = self.result, self.result.predictions
        self.rows = Rows(endpoint=result.name, model=result.model)
        baselines, staging = self._baselines(), self._staging()
        for i, patients in enumerate(result.cohorts):
            if len(patients.ids):
                scored = predictions.scored(patients, result.horizons)
                stages = staging.scored(patients) if staging else {}
                self._scores(scored, {name: scores[i] for name, scores in baselines.items()} | stages)
                self._against_stage(scored, stages)
                self._effects(scored)
                self._groups(patients)
                self._variants(scored)
            self.tick()
        result.tables = self.rows.tables()
        return result

    def _baselines(self) -> dict[str, list[Repeated]]:
        result, baselines = self.result, {}
        if self.cohort.adjust and len(result.cohorts[0].ids):
            baselines[self.clinical] = clinical_baseline(
                result.predictions, result.cohorts, result.main_horizons, with_risk=False
            )[1]
            if not result.predictions.uses_clinical:
                model, scores = clinical_baseline(
                    result.predictions, result.cohorts, result.main_horizons, with_risk=True
                )
                baselines[f"clinical + {result.model}"] = scores
                self.rows.add("nomogram", model.nomogram(result.horizons)[0])
        return baselines

    def _staging(self) -> StageBaselines | None:
        result = self.result
        comparison = result.predictions.settings.stage_comparison
        if comparison is None:
            return None
        try:
            result.stage = stage = Stage.of(self.cohort, comparison)
        except InputError as error:
            result.stage_note = str(error)
            return None
        staging = StageBaselines(stage, result.predictions, result.cohorts[0], result.main_horizons)
        self.rows.add("stage_splits", staging.chosen(), stage=stage.name, ajcc_edition=stage.edition or NAN)
        return staging

    def _scores(self, scored: Repeated, baselines: dict[str, Repeated]) -> None:
        result, patients, add = self.result, scored.patients, self.rows.add
        models = {result.model: scored, **baselines}
        add("performance", performance(scored, result.horizons), cohort=patients.cohort)
        for name in (name for name in models if self.clinical in baselines and name != self.clinical):
            change = added_value(models[name], baselines[self.clinical], result.own_horizon)
            add("added_value", [change], scored=name, cohort=patients.cohort)
        self._roc("roc", scored)
        drawn = {name: each for name, each in models.items() if each is scored or (each.risks and _scores_any(each))}
        usefulness(curves := Rows(), result, drawn)
        for name, rows in curves.rows.items():
            add(name, [{"scored": row.pop("model"), **row} for row in rows])

    def _roc(self, table: str, scored: Repeated, /, **keys: str) -> None:
        for horizon in self.result.main_horizons:
            self.rows.add(table, scored.roc(horizon), **keys, cohort=scored.patients.cohort)

    def _against_stage(self, scored: Repeated, stages: dict[str, Repeated]) -> None:
        """The model and each form of stage, in the patients whom all of them score."""
        result, cohort = self.result, scored.patients.cohort
        if not stages or not (known := ~np.isnan(sum(each.score for each in stages.values()))).any():
            return
        models = {name: each.where(known) for name, each in {result.model: scored, **stages}.items()}
        for name, each in models.items():
            self._roc("stage_roc", each, scored=name)
            row = added_value(models[result.model], each, result.own_horizon)
            row = {key.replace("clinical_", "").replace("combined_", "model_"): v for key, v in _lead(row).items()}
            self.rows.add("stage", [row], scored=name, cohort=cohort)
        if SPLIT in models:
            staged = replace(models[SPLIT].patients, markers={HIGH: (models[SPLIT].score >= 0.5).astype(float)})
            for name, patients in {result.model: models[result.model].patients, SPLIT: staged}.items():
                self._calls(patients, "stage_groups", "stage_calls", scored=name)
            self._curves(staged, SPLIT)

    def _effects(self, scored: Repeated) -> None:
        patients, repeats = scored.as_markers()
        rows = [{"adjustment": row.pop("model"), **row} for row in effects(patients, RISK, _PER_RISK, repeats)]
        self.rows.add("effects", [_without(row, "fdr", "per") for row in rows], cohort=patients.cohort)
        development = self.result.cohorts[0]
        levels = subgroups_of(patients, self.cohort.subgroups, development if len(development.ids) else patients)
        self.rows.add("subgroups", subgroup_effects(levels, RISK, _PER_RISK, repeats), cohort=patients.cohort)

    def _calls(self, patients: Patients, groups_table: str, calls_table: str, **keys: str) -> None:
        """High against low risk, and how often high risk is right."""
        add, keys = self.rows.add, keys | {"cohort": patients.cohort}
        row = group_effect(patients, HIGH, _TRAINING_CUTOFF)
        add(groups_table, [_without(row, "method", "threshold", "optimistic", "fdr")], **keys)
        for horizon in (h for h in self.result.main_horizons if not (h and patients.shortage(h))):
            found = calls(patients, patients.markers[HIGH] == 1, horizon)
            if patients.time is None and RISK in patients.markers:
                found["pr_auc"] = stats.classification(patients.event, patients.markers[RISK])["pr_auc"]
            found = {name: patients.reported(share, "share") for name, share in found.items()}
            rows = [{"metric": k, "horizon": horizon or NAN, **cells(v), "n": v.n} for k, v in found.items()]
            add(calls_table, rows, **keys)

    def _curves(self, patients: Patients, name: str) -> None:
        if patients.time is not None:
            groups = _TRAINING_CUTOFF.split(patients, HIGH)
            self.result.curves.setdefault(name, {})[patients.cohort] = {g.title(): p.curve() for g, p in groups.items()}

    def _groups(self, patients: Patients) -> None:
        add, high, cohort = self.rows.add, patients.markers[HIGH] == 1, patients.cohort
        self._calls(patients, "risk_groups", "classification")
        self._curves(patients, RISK)
        for marker, values in self.biomarkers.loc[patients.ids].items() if patients.role != "pooled" else ():
            sides = {"High risk": high, "Low risk": ~high}
            row = compare(values.to_numpy(), sides, self.scales[marker], patients.min_events)
            add("comparisons", [row], biomarker=marker, cohort=cohort)
            self.tick()

    def _variants(self, scored: Repeated) -> None:
        """Each altered model, such as one without a channel, against the model as it is."""
        predictions, horizon = self.result.predictions, self.result.own_horizon
        for name in predictions.variants.columns.drop(["patient", "repeat"], errors="ignore"):
            row = added_value(predictions.scored(scored.patients, [], name), scored, horizon)
            row = {key.replace("combined_", "variant_").replace("clinical_", "model_"): v for key, v in row.items()}
            self.rows.add("variants", [row], variant=name, cohort=scored.patients.cohort)


def _without(row: dict, *keys: str) -> dict:
    return {key: value for key, value in row.items() if key not in keys}


def _lead(row: dict) -> dict:
    """With the limits of the change named apart, as the model's lead."""
    names = {"change": "lead_estimate", "low": "lead_low", "high": "lead_high"}
    return {names.get(key, key): value for key, value in row.items()}


def _scores_any(scored: Repeated) -> bool:
    return not np.isnan(scored.score).all()
