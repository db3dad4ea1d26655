"""How often a call of high risk is right by a horizon, where some patients are lost before it."""

import numpy as np
from scipy import special

from trigone.risk.models.target import Target
from trigone.risk.patients import Patients
from trigone.risk.performance import Horizon
from trigone.stats.estimate import NAN, Estimate, too_few


def calls(patients: Patients, high: np.ndarray, horizon: Horizon) -> dict[str, Estimate]:
    """`sensitivity`, `specificity`, `ppv`, `npv`, `accuracy` and `f1`. The event by `horizon` is the positive class.

    Patients are weighted by the inverse probability of censoring, and a competing event is no event.
    """
    event, weight = Target(patients.ids, patients.event, patients.time, patients.competing, horizon).labels()
    among = {"sensitivity": event, "specificity": ~event, "ppv": high, "npv": ~high, "accuracy": event | ~event}
    found = {name: _share((high == event)[rows], weight[rows]) for name, rows in among.items()}
    f1 = 2 * weight[high & event].sum() / (weight[high].sum() + weight[event].sum()) if event.any() else NAN
    return found | {"f1": Estimate(float(f1), n=np.count_nonzero(weight))}


def _share(right: np.ndarray, weight: np.ndarray) -> Estimate:
    """With Clopper and Pearson's interval at the weights' effective size, which is their own without censoring."""
    if not weight.any():
        return Estimate(note=too_few(0, "such patients"))
    share, size = float(np.average(right, weights=weight)), weight.sum() ** 2 / (weight**2).sum()
    hits, misses = share * size, (1 - share) * size
    low = special.betaincinv(hits, misses + 1, 0.025) if hits else 0.0
    high = special.betaincinv(hits + 1, misses, 0.975) if misses else 1.0
    return Estimate(share, float(low), float(high), n=int(np.count_nonzero(weight)))
