"""How often a call of high risk is right by a horizon, where some patients are lost before it."""

from dataclasses import replace

import numpy as np
from scipy import special

from trigone.risk.models.target import Target
from trigone.risk.patients import Patients
from trigone.risk.performance import Horizon
from trigone.stats.estimate import Estimate, too_few


def calls(patients: Patients, high: np.ndarray, horizon: Horizon) -> dict[str, Estimate]:
    """`sensitivity`, `specificity`, `ppv`, `npv`, `accuracy` and `f1`. The event by `horizon` is the positive class.

    It is `stats.classification` where nobody is lost. Otherwise patients are weighted by the inverse probability of
    censoring. A competing event is no event.
    """
    event, weight = Target(patients.ids, patients.event, patients.time, patients.competing, horizon).labels()
    among = {"sensitivity": event, "specificity": ~event, "ppv": high, "npv": ~high, "accuracy": event | ~event}
    found = {name: _share((high == event)[rows], weight[rows]) for name, rows in among.items()}
    overlap = _share((high & event)[high | event], weight[high | event])
    f1, low, upper = (2 * share / (1 + share) for share in (overlap.estimate, overlap.low, overlap.high))
    return found | {"f1": replace(overlap, estimate=f1, low=low, high=upper)}


def _share(right: np.ndarray, weight: np.ndarray) -> Estimate:
    """With Clopper and Pearson's interval at the weights' effective size, which is their own without censoring."""
    if not weight.any():
        return Estimate(note=too_few(0, "such patients"))
    share, size = float(np.average(right, weights=weight)), weight.sum() ** 2 / (weight**2).sum()
    hits, misses = share * size, (1 - share) * size
    low = special.betaincinv(hits, misses + 1, 0.025) if hits else 0.0
    high = special.betaincinv(hits + 1, misses, 0.975) if misses else 1.0
    return Estimate(share, float(low), float(high), n=int(np.count_nonzero(weight)))
