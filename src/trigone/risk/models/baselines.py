"""The clinical model, alone and with a model's risk, on exactly that model's patients and folds."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from trigone.risk.models.predictions import Predictions
from trigone.risk.models.repeated import Repeated
from trigone.risk.patients import Patients
from trigone.risk.performance import OUT_OF_FOLD, Horizon
from trigone.risk.prognosis import Prognosis

RISK = "Risk score"


def clinical_baseline(
    predictions: Predictions, cohorts: list[Patients], horizons: list[Horizon], *, with_risk: bool
) -> tuple[Prognosis, list[Repeated]]:
    """The regression on the whole development cohort, and its scores in each of `cohorts`.

    Within a fold it learns from the risks that the fold's own model gave its training patients. Out-of-fold risks of
    the other folds would not do, since the models behind them saw this fold's outcomes.
    """
    development, marker, parts = cohorts[0], RISK if with_risk else None, []
    for rows in predictions.repeats(development):
        model = Prognosis(
            replace(development, markers={RISK: rows["risk"].to_numpy(float)}), development.adjust, marker
        )
        within = partial(_as_trained, predictions.training, rows["repeat"].iloc[0])
        parts.append(model.out_of_fold(np.asarray(rows["fold"], str), horizons, OUT_OF_FOLD, within))
    final = Prognosis(_unless_reversed(development), development.adjust, marker)
    return final, [Repeated.of(parts), *(Repeated.of([final.frozen(patients, horizons)]) for patients in cohorts[1:])]


def _as_trained(risks: pd.DataFrame, repeat: str, fold: str, training: Patients) -> Patients:
    own = risks[(risks["repeat"] == repeat) & (risks["fold"] == fold)].set_index("patient")["risk"]
    return _unless_reversed(replace(training, markers={RISK: own.reindex(training.ids).to_numpy(float)}))


def _unless_reversed(training: Patients) -> Patients:
    """A risk that would get a negative weight gets none.

    Without signal, held-out risks tend to run against the outcome, and turning them round would look like a gain.
    """
    fit = training.fit(training.covariates(training.adjust, RISK))
    return replace(training, markers={RISK: np.zeros(len(training.ids))}) if fit.coef[-1] < 0 else training
