"""Whether predicted probabilities are right, and whether acting on them would help."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from trigone.stats.arrays import Values, complete
from trigone.stats.curves import cumulative_incidence, kaplan_meier
from trigone.stats.discrimination import probabilities
from trigone.stats.estimate import NAN, Estimate
from trigone.stats.summaries import proportion

THRESHOLDS = tuple(percent / 100 for percent in range(1, 100))


def observed_risk(time: Values, event: Values, horizon: float = np.inf, *, competing: Values = None) -> Estimate:
    """The share with the event by `horizon`: by Kaplan-Meier, Aalen-Johansen, or counting where `time` is None."""
    if time is None:
        (event,) = complete(event=event)
        return proportion(int(event.sum()), len(event))
    if competing is not None:
        return cumulative_incidence(time, event, competing).at(horizon)
    survival = kaplan_meier(time, event).at(horizon)
    return replace(survival, estimate=1 - survival.estimate, low=1 - survival.high, high=1 - survival.low)


def calibration(
    time: Values, event: Values, risk: Values, horizon: float = np.inf, *, competing: Values = None, groups: int = 3
) -> pd.DataFrame:
    """Mean `predicted` against `observed` risk (with `low`, `high` and `n`) in equal groups, lowest risk first."""
    patients = _Patients(time, event, risk, horizon, competing)
    edges = np.quantile(patients.risk, np.arange(1, groups) / groups) if len(patients.risk) else []
    group = np.searchsorted(edges, patients.risk, side="right")  # as cutting predicted survival does in R
    found = [(patients.risk[group == g].mean(), patients.observed(group == g)) for g in np.unique(group)]
    rows = [(predicted, seen.estimate, seen.low, seen.high, seen.n) for predicted, seen in found]
    return pd.DataFrame(rows, columns=["predicted", "observed", "low", "high", "n"])


def decision_curve(
    time: Values,
    event: Values,
    risk: Values,
    horizon: float = np.inf,
    *,
    competing: Values = None,
    thresholds: Sequence[float] = THRESHOLDS,
) -> pd.DataFrame:
    """The `net_benefit` of treating those whose risk is at or above each `threshold`, and that of `treat_all`.

    Net benefit is true positives less false positives times the threshold's odds, per patient (Vickers and
    others, 2008). It is NaN where nobody above the threshold was followed to the horizon.
    """
    patients = _Patients(time, event, risk, horizon, competing)
    cuts, n = np.asarray(thresholds, dtype=float), len(patients.risk)
    treated = np.array([np.count_nonzero(patients.risk >= cut) for cut in cuts])
    distinct = dict(zip(treated.tolist(), cuts, strict=True))
    seen = {count: patients.observed(patients.risk >= cut).estimate if count else 0 for count, cut in distinct.items()}
    among_treated, overall = np.array([seen[count] for count in treated]), patients.observed(patients.risk >= 0)
    net_benefit, treat_all = ((share - cuts) / (1 - cuts) for share in (among_treated, overall.estimate))
    return pd.DataFrame({"threshold": cuts, "net_benefit": net_benefit * treated / (n or NAN), "treat_all": treat_all})


class _Patients:
    def __init__(self, time: Values, event: Values, risk: Values, horizon: float, competing: Values) -> None:
        checked = complete(time=time, event=event, risk=probabilities(risk), competing=competing)
        self.time = None if time is None else checked[0]
        self.competing = None if competing is None else checked[3]
        self.event, self.risk, self.horizon = checked[1], checked[2], horizon

    def observed(self, rows: np.ndarray) -> Estimate:
        time, competing = (None if values is None else values[rows] for values in (self.time, self.competing))
        return observed_risk(time, self.event[rows], self.horizon, competing=competing)
