"""The clinical baseline model, alone and with a model's risk, on the same patients and folds as that model."""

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
    """Return the regression fitted to the whole development cohort, and its scores in each of `cohorts`.

    Within a fold, the regression is fitted to the risks that the fold's own model gave its training patients. Using the
    out-of-fold risks of the other folds would leak information, because their models saw this fold's outcomes.
    """
    development = cohorts[0]
    marker = RISK if with_risk else None
    parts = []
    for rows in predictions.repeats(development):
        model = Prognosis(
            replace(development, markers={RISK: rows["risk"].to_numpy(float)}), development.adjust, marker
        )
        within = partial(_with_training_risks, predictions.training, rows["repeat"].iloc[0])
        parts.append(model.out_of_fold(np.asarray(rows["fold"], str), horizons, OUT_OF_FOLD, within))
    final = Prognosis(_without_reversed_risk(development), development.adjust, marker)
    return final, [Repeated.of(parts), *(Repeated.of([final.frozen(patients, horizons)]) for patients in cohorts[1:])]


def _with_training_risks(risks: pd.DataFrame, repeat: str, fold: str, training: Patients) -> Patients:
    own = risks[(risks["repeat"] == repeat) & (risks["fold"] == fold)].set_index("patient")["risk"]
    return _without_reversed_risk(replace(training, markers={RISK: own.reindex(training.ids).to_numpy(float)}))


def _without_reversed_risk(training: Patients) -> Patients:
    """Set the risk to a constant if the regression would give it a negative coefficient.

    If there is no signal, held-out risks tend to correlate negatively with the outcome. Reversing them would give a
    spurious gain.
    """
    fit = training.fit(training.covariates(training.adjust, RISK))
    return replace(training, markers={RISK: np.zeros(len(training.ids))}) if fit.coef[-1] < 0 else training
