"""ROC curves, their area and the Brier score: for a yes/no outcome, or for an event by a horizon."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from trigone.core.errors import InputError
from trigone.stats.arrays import Values, complete
from trigone.stats.censoring import Censoring
from trigone.stats.estimate import Estimate, Z, not_estimable, score, too_few
from trigone.stats.pairs import running_sum, share_below


def auc(event: Values, risk: Values) -> Estimate:
    """The chance that a patient with the event has the higher `risk`, with DeLong's interval (R's pROC).

    At 0 or 1, where that interval collapses, it is Newcombe's score interval.
    """
    event, risk = complete(event=event, risk=risk)
    cases, controls = int(event.sum()), int((~event).sum())
    if min(cases, controls) < 2:
        note = too_few(cases) if cases < 2 else too_few(controls, "patients without the event")
        return Estimate(n=len(event), events=cases, note=note)
    value, terms = _area(risk, event, np.ones(len(event)))
    size = np.where(event, cases, controls)
    return _with_interval(value, terms * np.sqrt(size / (size - 1)), cases, controls)


def time_auc(time: Values, event: Values, risk: Values, horizon: float, *, competing: Values = None) -> Estimate:
    """The cumulative/dynamic AUC at `horizon`, weighted for censoring (R's `riskRegression::Score`).

    Cases have the event by then. Controls are followed beyond it, or had a competing event. `events` counts cases.
    """
    state = _State.at(horizon, time, event, risk, competing)
    if state.note:
        return Estimate(n=len(state.case), events=state.cases, note=state.note)
    value, terms = _area(state.risk, state.case, state.weight)
    return _with_interval(value, state.influence(terms), state.cases, int((state.weight > 0).sum()) - state.cases)


def brier(time: Values, event: Values, risk: Values, horizon: float = np.inf, *, competing: Values = None) -> Estimate:
    """The mean squared error of `risk`, a probability of the event by `horizon`. `time` is None for yes/no."""
    state = _State.at(horizon, time, event, probabilities(risk), competing)
    if state.note:
        return Estimate(n=len(state.case), events=state.cases, note=state.note)
    terms = state.weight * (state.case - state.risk) ** 2 / len(state.case)
    return score(terms.sum(), state.influence(terms, terms.mean()), state.cases)


def roc(
    time: Values, event: Values, risk: Values, horizon: float = np.inf, *, competing: Values = None
) -> pd.DataFrame:
    """`sensitivity` and `specificity` of calling those at or above each `threshold`. `time` is None for yes/no."""
    state = _State.at(horizon, time, event, risk, competing)
    if state.note:
        return pd.DataFrame(columns=["threshold", "sensitivity", "specificity"], dtype=float)
    values, position = np.unique(-state.risk, return_inverse=True)
    hits, alarms = (running_sum(np.bincount(position, state.weight * who)) for who in (state.case, ~state.case))
    columns = {"sensitivity": hits / hits[-1], "specificity": 1 - alarms / alarms[-1]}
    return pd.DataFrame({"threshold": np.append(np.inf, -values), **columns})


def probabilities(risk: Values) -> Values:
    """`risk` itself, once it is known to lie between 0 and 1."""
    if (abs(complete(risk=risk)[0] - 0.5) > 0.5 + 1e-9).any():
        raise InputError("risk must be a probability between 0 and 1 here, not a score.")
    return risk


@dataclass(frozen=True)
class _State:
    """Who is a case at the horizon, and how much each patient counts."""

    risk: np.ndarray
    case: np.ndarray
    weight: np.ndarray
    censoring: Censoring
    horizon: float
    note: str

    @classmethod
    def at(cls, horizon: float, time: Values, event: Values, risk: Values, competing: Values) -> "_State":
        months, event, risk, competing = complete(time=time, event=event, risk=risk, competing=competing)
        censoring = Censoring(months, event | competing | (time is None))
        case = event & (months <= horizon)
        note = "" if case.any() else too_few(0, "events" if time is None else "events by then")
        if time is None and not note and case.all():
            note = too_few(0, "patients without the event")
        if time is not None and not (months > horizon).any():
            note = not_estimable("nobody was followed for so long")
        return cls(risk, case, censoring.weights(horizon), censoring, horizon, note)

    @property
    def cases(self) -> int:
        return int(self.case.sum())

    def influence(self, terms: np.ndarray, mean: float = 0.0) -> np.ndarray:
        n = len(terms)
        return (terms - mean + self.censoring.influence(terms, self.horizon)) * math.sqrt(n / (n - 1))


def _area(risk: np.ndarray, case: np.ndarray, weight: np.ndarray) -> tuple[float, np.ndarray]:
    """The weighted AUC, and each patient's influence on it with the weights held fixed."""
    placed = np.empty(len(risk))
    placed[case] = share_below(risk[case], risk[~case], weight[~case])
    placed[~case] = 1 - share_below(risk[~case], risk[case], weight[case])
    value = float(np.average(placed[case], weights=weight[case]))
    return value, weight * (placed - value) / np.where(case, weight[case].sum(), weight[~case].sum())


def _with_interval(value: float, influence: np.ndarray, cases: int, controls: int) -> Estimate:
    result = score(value, influence, cases)
    if 1e-12 < value < 1 - 1e-12:
        return result
    from scipy.optimize import brentq

    def excess(a: float) -> float:  # (1 - a)² = z² variance(a), divided by 1 - a
        inflation = 1 + ((cases + controls) / 2 - 1) * ((1 - a) / (2 - a) + a / (1 + a))
        return 1 - a - Z**2 * a * inflation / (cases * controls)

    limit = brentq(excess, 0, 1)
    low, high = (limit, 1.0) if value > 0.5 else (0.0, 1 - limit)
    return replace(result, low=low, high=high, note="Newcombe's score interval")
