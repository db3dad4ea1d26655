"""ROC curves, the AUC and the Brier score, for a binary endpoint or for an event by a horizon."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from trigone.core.errors import InputError
from trigone.stats.arrays import Values, complete, complete_with_rows
from trigone.stats.censoring import Censoring
from trigone.stats.estimate import Estimate, Z, not_estimable, score, too_few
from trigone.stats.pairs import proportion_below, running_sum


def auc(event: Values, risk: Values) -> Estimate:
    """Estimate the area under the ROC curve (AUC) for a binary outcome.

    The AUC is the probability that a patient with the event has a higher `risk` than a patient without it. Tied risks
    count half. A protective score has an AUC below 0.5. Patients with a missing value are excluded.

    Parameters
    ----------
    event : array-like of shape (n,)
        1 (or True) for the event, and 0 otherwise.
    risk : array-like of shape (n,)
        Risk score on any scale. A higher value means that the event is more likely.

    Returns
    -------
    Estimate
        The AUC, with DeLong's standard error and 95% CI, truncated to [0, 1]. At an AUC of 0 or 1, where that interval
        has no width, Newcombe's score interval is given instead. The AUC is NaN unless at least two patients have the
        event and two do not.

    Notes
    -----
    The counterpart in R is `pROC::ci.auc`. Use `difference` to compare two AUCs from the same patients.
    """
    (event, risk), rows = complete_with_rows(event=event, risk=risk)
    cases, controls = int(event.sum()), int((~event).sum())
    if min(cases, controls) < 2:
        note = too_few(cases) if cases < 2 else too_few(controls, "patients without the event")
        return Estimate(n=len(event), events=cases, note=note)
    value, terms = _area(risk, event, np.ones(len(event)))
    size = np.where(event, cases, controls)
    result = _with_interval(value, terms * np.sqrt(size / (size - 1)), cases, controls)
    return replace(result, rows=rows)


def time_auc(time: Values, event: Values, risk: Values, horizon: float, *, competing: Values = None) -> Estimate:
    """Estimate the time-dependent (cumulative/dynamic) AUC at a horizon.

    Cases have the event at or before `horizon`. Controls are followed beyond it, or have a competing event. Both are
    weighted by the inverse of their Kaplan-Meier probability of being uncensored, which assumes that censoring is
    independent of the event time and of `risk`.

    Parameters
    ----------
    time : array-like of shape (n,)
        Time to the event or to censoring, in any unit. It cannot be negative.
    event : array-like of shape (n,)
        1 (or True) for the event, and 0 otherwise.
    risk : array-like of shape (n,)
        Risk score on any scale. A higher value means that the event is more likely.
    horizon : float
        Time at which the outcome is assessed, in the unit of `time`.
    competing : array-like of shape (n,), optional
        1 (or True) where follow-up ended with a competing event. `event` must be 0 for those patients.

    Returns
    -------
    Estimate
        The AUC, with a Wald 95% CI truncated to [0, 1], or Newcombe's score interval at an AUC of 0 or 1. The standard
        error allows for the estimation of the weights. `events` is the number of cases. The AUC is NaN if there is no
        case, or if nobody was followed beyond `horizon`.

    Notes
    -----
    Tied risks count half. At tied times, events precede censorings. Patients with a missing value are excluded.

    The counterpart in R is `riskRegression::Score`.

    Examples
    --------
    >>> from trigone import stats
    >>> months = [3, 5, 8, 12, 15, 20, 26, 30]
    >>> died = [1, 1, 0, 1, 1, 0, 1, 0]
    >>> risk = [0.9, 0.6, 0.7, 0.8, 0.3, 0.4, 0.2, 0.1]
    >>> round(stats.time_auc(months, died, risk, horizon=18).estimate, 2)
    0.91
    """
    state = _State.at(horizon, time, event, risk, competing)
    if state.note:
        return Estimate(n=len(state.case), events=state.cases, note=state.note)
    value, terms = _area(state.risk, state.case, state.weight)
    result = _with_interval(value, state.influence(terms), state.cases, int((state.weight > 0).sum()) - state.cases)
    return replace(result, rows=state.rows)


def brier(time: Values, event: Values, risk: Values, horizon: float = np.inf, *, competing: Values = None) -> Estimate:
    """Estimate the Brier score, the mean squared error of predicted probabilities.

    Lower is better. For a time-to-event endpoint, patients are weighted for censoring as in `time_auc`, with the same
    assumption and the same handling of tied times. A competing event counts as no event. Patients with a missing value
    are excluded.

    Parameters
    ----------
    time : array-like of shape (n,) or None
        Time to the event or to censoring, in any unit. Pass None for a binary endpoint.
    event : array-like of shape (n,)
        1 (or True) for the event, and 0 otherwise.
    risk : array-like of shape (n,)
        Predicted probability of the event by `horizon`, from 0 to 1.
    horizon : float, default inf
        Time at which the outcome is assessed, in the unit of `time`. Give it for a time-to-event endpoint, and omit it
        for a binary endpoint.
    competing : array-like of shape (n,), optional
        1 (or True) where follow-up ended with a competing event. `event` must be 0 for those patients.

    Returns
    -------
    Estimate
        The Brier score, with a Wald 95% CI truncated to [0, 1]. The standard error allows for the estimation of the
        weights. The score is NaN if there is no event by `horizon`, if nobody was followed beyond it, or if every
        patient has the event of a binary endpoint.

    Notes
    -----
    The counterpart in R is `riskRegression::Score`.
    """
    state = _State.at(horizon, time, event, probabilities(risk), competing)
    if state.note:
        return Estimate(n=len(state.case), events=state.cases, note=state.note)
    terms = state.weight * (state.case - state.risk) ** 2 / len(state.case)
    result = score(terms.sum(), state.influence(terms, terms.mean()), state.cases)
    return replace(result, rows=state.rows)


def roc(
    time: Values, event: Values, risk: Values, horizon: float = np.inf, *, competing: Values = None
) -> pd.DataFrame:
    """Compute the receiver operating characteristic (ROC) curve.

    A patient is classified as positive if `risk` is at or above the threshold, so patients with tied risks are
    classified together. For a time-to-event endpoint, the cases, controls and censoring weights are those of
    `time_auc`. Patients with a missing value are excluded.

    Parameters
    ----------
    time : array-like of shape (n,) or None
        Time to the event or to censoring, in any unit. Pass None for a binary endpoint.
    event : array-like of shape (n,)
        1 (or True) for the event, and 0 otherwise.
    risk : array-like of shape (n,)
        Risk score on any scale. A higher value means that the event is more likely.
    horizon : float, default inf
        Time at which the outcome is assessed, in the unit of `time`. Give it for a time-to-event endpoint, and omit it
        for a binary endpoint.
    competing : array-like of shape (n,), optional
        1 (or True) where follow-up ended with a competing event. `event` must be 0 for those patients.

    Returns
    -------
    DataFrame
        The columns are `threshold`, `sensitivity` and `specificity`. The first row has an infinite threshold, and one
        row follows for each distinct risk, in decreasing order. The table is empty if there are no cases or no
        controls, or if nobody was followed beyond `horizon`.

    Notes
    -----
    The counterpart in R is `riskRegression::Score`.

    Examples
    --------
    >>> from trigone import stats
    >>> stats.roc(None, [1, 0, 1, 0], [0.9, 0.6, 0.4, 0.1])["sensitivity"].tolist()
    [0.0, 0.5, 0.5, 1.0, 1.0]
    """
    state = _State.at(horizon, time, event, risk, competing)
    if state.note:
        return pd.DataFrame(columns=["threshold", "sensitivity", "specificity"], dtype=float)
    values, position = np.unique(-state.risk, return_inverse=True)
    true_positives, false_positives = (
        running_sum(np.bincount(position, state.weight * rows)) for rows in (state.case, ~state.case)
    )
    columns = {
        "sensitivity": true_positives / true_positives[-1],
        "specificity": 1 - false_positives / false_positives[-1],
    }
    return pd.DataFrame({"threshold": np.append(np.inf, -values), **columns})


def probabilities(risk: Values) -> Values:
    """Check that `risk` lies between 0 and 1, and return it unchanged."""
    if (abs(complete(risk=risk)[0] - 0.5) > 0.5 + 1e-9).any():
        raise InputError("risk must be a probability between 0 and 1 here, not a score.")
    return risk


@dataclass(frozen=True)
class _State:
    """Each patient's case status and censoring weight at a horizon. `note` says why nothing is estimable."""

    risk: np.ndarray
    case: np.ndarray
    weight: np.ndarray
    censoring: Censoring
    horizon: float
    note: str
    rows: np.ndarray  # of the input, which these patients are

    @classmethod
    def at(cls, horizon: float, time: Values, event: Values, risk: Values, competing: Values) -> "_State":
        (months, event, risk, competing), rows = complete_with_rows(
            time=time, event=event, risk=risk, competing=competing
        )
        censoring = Censoring(months, event | competing | (time is None))
        case = event & (months <= horizon)
        if time is not None and not (months > horizon).any():
            note = not_estimable("nobody was followed for so long")
        elif not case.any():
            note = too_few(0, "events" if time is None else "events by then")
        elif time is None and case.all():
            note = too_few(0, "patients without the event")
        else:
            note = ""
        return cls(risk, case, censoring.weights(horizon), censoring, horizon, note, rows)

    @property
    def cases(self) -> int:
        return int(self.case.sum())

    def influence(self, terms: np.ndarray, mean: float = 0.0) -> np.ndarray:
        n = len(terms)
        return (terms - mean + self.censoring.influence(terms, self.horizon)) * math.sqrt(n / (n - 1))


def _area(risk: np.ndarray, case: np.ndarray, weight: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the weighted AUC, and each patient's influence on it when the weights are held fixed."""
    placement = np.empty(len(risk))
    placement[case] = proportion_below(risk[case], risk[~case], weight[~case])
    placement[~case] = 1 - proportion_below(risk[~case], risk[case], weight[case])
    value = float(np.average(placement[case], weights=weight[case]))
    return value, weight * (placement - value) / np.where(case, weight[case].sum(), weight[~case].sum())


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
