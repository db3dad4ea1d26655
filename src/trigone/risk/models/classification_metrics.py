"""Classification metrics of the high-risk group at a horizon, allowing for censoring."""

import numpy as np

from trigone.risk.models.target import Target
from trigone.risk.patients import Patients
from trigone.risk.performance import Horizon
from trigone.stats.classification_metrics import weighted_classification
from trigone.stats.estimate import Estimate


def classification_at(patients: Patients, high: np.ndarray, horizon: Horizon) -> dict[str, Estimate]:
    """Return `sensitivity`, `specificity`, `ppv`, `npv`, `accuracy` and `f1` for the event by `horizon`.

    Patients are weighted by the inverse probability of censoring. Without censoring, the results equal those of
    `stats.classification`. A competing event counts as no event.
    """
    event, weight = Target(patients.ids, patients.event, patients.time, patients.competing, horizon).labels()
    return weighted_classification(event, high, weight)
