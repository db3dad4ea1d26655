"""How often a call of high risk is right by a horizon, where some patients are lost before it."""

import numpy as np

from trigone.risk.models.target import Target
from trigone.risk.patients import Patients
from trigone.risk.performance import Horizon
from trigone.stats.classification_metrics import weighted_calls
from trigone.stats.estimate import Estimate


def calls(patients: Patients, high: np.ndarray, horizon: Horizon) -> dict[str, Estimate]:
    """`sensitivity`, `specificity`, `ppv`, `npv`, `accuracy` and `f1`. The event by `horizon` is the positive class.

    It is `stats.classification` where nobody is lost. Otherwise patients are weighted by the inverse probability of
    censoring. A competing event is no event.
    """
    event, weight = Target(patients.ids, patients.event, patients.time, patients.competing, horizon).labels()
    return weighted_calls(event, high, weight)
