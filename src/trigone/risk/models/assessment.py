"""How a model's predictions stand against outcomes and against the clinical model, in every cohort."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from trigone import stats
from trigone.cohort.cohort import Cohort
from trigone.risk.comparisons import compare
from trigone.risk.effects import Scale, effects, subgroup_effects, subgroups_of
from trigone.risk.endpoint import EndpointAnalysis, usefulness
from trigone.risk.groups import Cutoff, group_effect
from trigone.risk.models.calibration import probability_column
from trigone.risk.models.groups import groups_of
from trigone.risk.models.predictions import Predictions
from trigone.risk.models.repeated import Repeated
from trigone.risk.models.rivals import RISK, rival
from trigone.risk.patients import Patients, by_cohort, cells
from trigone.risk.performance import Horizon, added_value, performance
from trigone.risk.settings import AnalysisSettings
from trigone.risk.tables import Rows

_HIGH = "high"
_PER_RISK = Scale(1.0, "per SD")
_TRAINING_CUTOFF = Cutoff(1.0, "chosen in training")


@dataclass
class ModelAnalysis(EndpointAnalysis):
    """`name` is the endpoint's. Each cohort has only the patients whom the model scored, and may have none."""

    predictions: Predictions = field(kw_only=True)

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
    values = {RISK: table.groupby("patient")["risk"].mean(), _HIGH: (groups_of(table) == "high").astype(float)}
    parts = by_cohort(cohort, cohort.outcomes[endpoint], pd.DataFrame(values), settings)
    cohorts = [patients.where(~np.isnan(patients.markers[RISK])) for patients in parts]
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
        rivals = self._rivals()
        for i, patients in enumerate(result.cohorts):
            if len(patients.ids):
                scored = predictions.scored(patients, result.horizons)
                self._scores(scored, {name: scores[i] for name, scores in rivals.items()})
                self._effects(patients)
                self._groups(patients)
                self._variants(scored)
            self.tick()
        result.tables = self.rows.tables()
        return result

    def _rivals(self) -> dict[str, list[Repeated]]:
        result, rivals = self.result, {}
        if self.cohort.adjust and len(result.cohorts[0].ids):
            rivals[self.clinical] = rival(result.predictions, result.cohorts, result.main_horizons, with_risk=False)[1]
            if not result.predictions.uses_clinical:
                model, scores = rival(result.predictions, result.cohorts, result.main_horizons, with_risk=True)
                rivals[f"clinical + {result.model}"] = scores
                self.rows.add("nomogram", model.nomogram(result.horizons)[0])
        return rivals

    def _scores(self, scored: Repeated, rivals: dict[str, Repeated]) -> None:
        result, patients, add = self.result, scored.patients, self.rows.add
        models = {result.model: scored, **rivals}
        add("performance", performance(scored, result.horizons), cohort=patients.cohort)
        for name in (name for name in models if rivals and name != self.clinical):
            change = added_value(models[name], rivals[self.clinical], result.own_horizon)
            add("added_value", [change], scored=name, cohort=patients.cohort)
        for horizon in result.main_horizons:
            curve = scored.curve(stats.roc, horizon).drop(columns=["threshold", "basis"], errors="ignore")
            add("roc", curve, cohort=patients.cohort, auc=scored.discrimination(horizon).estimate)
        usefulness(curves := Rows(), result, models)
        for name, rows in curves.rows.items():
            add(name, [{"scored": row.pop("model"), **row} for row in rows])

    def _effects(self, patients: Patients) -> None:
        rows = [{"adjustment": row.pop("model"), **row} for row in effects(patients, RISK, _PER_RISK)]
        self.rows.add("effects", [_without(row, "fdr", "per") for row in rows], cohort=patients.cohort)
        home = self.result.cohorts[0]
        levels = subgroups_of(patients, self.cohort.subgroups, home if len(home.ids) else patients)
        self.rows.add("subgroups", subgroup_effects(levels, RISK, _PER_RISK), cohort=patients.cohort)

    def _groups(self, patients: Patients) -> None:
        add, high, cohort = self.rows.add, patients.markers[_HIGH] == 1, patients.cohort
        row = group_effect(patients, _HIGH, _TRAINING_CUTOFF)
        add("risk_groups", [_without(row, "method", "threshold", "optimistic", "fdr")], cohort=cohort)
        if patients.time is None:
            found = stats.classification(patients.event, high) | {
                "pr_auc": stats.classification(patients.event, patients.markers[RISK])["pr_auc"]
            }
            add("classification", [{"metric": k, **cells(v), "n": v.n} for k, v in found.items()], cohort=cohort)
        else:
            groups = _TRAINING_CUTOFF.split(patients, _HIGH)
            self.result.curves.setdefault(RISK, {})[cohort] = {g.title(): p.curve() for g, p in groups.items()}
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
