"""Refusing a feature or covariate that is nearly a copy of an endpoint's time or status.

A strong predictor agrees with an outcome too, and in a small cohort it may do so almost perfectly by chance. So the
number of disagreements that a copy may have grows with the cohort, and no agreement counts if chance alone could
give it to one of the columns.
"""

from collections.abc import Collection, Iterator, Mapping
from math import lgamma, log, sqrt

import numpy as np
import pandas as pd

from trigone.cohort.findings import Findings
from trigone.core.outcome import Outcome, Survival, without_patients

_ODDS_AGAINST_CHANCE = 200  # for all columns together
_MOST_CODES = 6  # a numeric column with no more values than this may be a coded status
_MOST_PAIRED = 1000  # patients whose pairs are compared
_FEWEST_TIMES = 10


def refuse_outcome_copies(
    source: str,
    inputs: pd.DataFrame,
    outcomes: Mapping[str, Outcome],
    development: pd.Index,
    confirmed: Collection[str],
    advice: str,
    findings: Findings,
) -> None:
    """Record a problem, with `advice`, for each column of `inputs` that copies an outcome and is not `confirmed`.

    The `development` patients are also checked alone, since other cohorts may fill a column in another way.
    """
    copies: dict[str, str] = {}
    for endpoint, outcome in outcomes.items():
        for name, likeness in find_outcome_copies(inputs, outcome):
            copies.setdefault(name, f'"{name}" {likeness} of the endpoint {endpoint}')
        others = outcome.event.index.difference(development)
        if 0 < len(others) < len(outcome.event):
            for name, likeness in find_outcome_copies(inputs, without_patients(outcome, others)):
                copies.setdefault(name, f'"{name}" {likeness} of the endpoint {endpoint} in the development cohort')
    for name, finding in copies.items():
        if name in confirmed:
            findings.methods.append(f"{finding}; the investigators confirmed that it was known at baseline.")
        else:
            findings.problems.append(f"{source}: {finding}, so it would seem to predict it almost perfectly. {advice}")


def find_outcome_copies(inputs: pd.DataFrame, outcome: Outcome) -> Iterator[tuple[str, str]]:
    """Find the columns that nearly equal an outcome.

    Parameters
    ----------
    inputs : pandas.DataFrame
        Numeric and categorical columns, indexed by patient.
    outcome : Survival or Label
        The outcome of some or all of these patients.

    Yields
    ------
    name : str
        The column.
    likeness : str
        What it copies, as a phrase such as "nearly equals the time".
    """
    if inputs.columns.empty:
        return
    evidence = log(_ODDS_AGAINST_CHANCE * len(inputs.columns))
    event = outcome.event.to_numpy(bool)
    statuses, time = [event], None
    if isinstance(outcome, Survival):
        time = outcome.time_months.to_numpy(float)
        if outcome.competing is not None:
            statuses.append(event | outcome.competing.to_numpy(bool))
    for name, column in inputs.reindex(outcome.event.index).items():
        is_category = isinstance(column.dtype, pd.CategoricalDtype)
        values = (column.cat.codes.where(column.notna()) if is_category else column).to_numpy(float)
        known = ~np.isnan(values)
        if time is not None and _copies_time(values[known], time[known], event[known], evidence):
            yield name, "nearly equals the time"
        elif any(_copies_status(values[known], status[known], is_category, evidence) for status in statuses):
            yield name, "nearly equals the status"
        elif not known.all() and any(_codes_status(known.astype(int), status, evidence) for status in statuses):
            yield name, "is filled in or empty according to the status"


def _copies_time(values: np.ndarray, time: np.ndarray, event: np.ndarray, evidence: float) -> bool:
    if _in_same_order(values[event], time[event], evidence):
        return True
    # Where few have the event, the year of surgery orders the follow-up times. It does not order the events' times.
    if _in_same_order(values, time, evidence) and _discordance(values[event], time[event]) <= 0.1:
        return True
    return _mostly_proportional(values, time)


def _in_same_order(values: np.ndarray, time: np.ndarray, evidence: float) -> bool:
    """Whether `values` put nearly all patients in the order of `time`, or in its reverse."""
    if len(values) < 3:
        return False
    (value_ranks, value_ties), (time_ranks, time_ties) = _ranks(values), _ranks(time)
    if abs(value_ranks @ time_ranks) <= 0.6 * sqrt((value_ranks @ value_ranks) * (time_ranks @ time_ranks)):
        return False  # Spearman's correlation rules out nearly every column, without comparing pairs
    if min(_log_orders(value_ties), _log_orders(time_ties)) < evidence + log(2):
        return False
    informative = len(values) - max(value_ties.max(), time_ties.max()) + 1
    if len(value_ties) == 2 and informative <= 10:
        return False  # a strong binary predictor often divides so few patients without an exception
    return _discordance(values, time) <= max(0.0, 0.1 - 0.35 / sqrt(informative))


def _ranks(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the ranks, centred on 0, and the number of patients with each distinct value."""
    _, places, ties = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(ties) - ties / 2 - len(values) / 2)[places], ties


def _log_orders(counts: Collection[int]) -> float:
    """The logarithm of the number of ways to divide patients into groups of the sizes `counts`."""
    return lgamma(sum(counts) + 1) - sum(lgamma(count + 1) for count in counts)


def _discordance(values: np.ndarray, time: np.ndarray) -> float:
    """The proportion of untied pairs that go against the commoner direction."""
    step = len(values) // _MOST_PAIRED + 1
    values, time = values[::step], time[::step]
    signs = np.sign(values[:, None] - values) * np.sign(time[:, None] - time)
    same, opposite = int((signs > 0).sum()), int((signs < 0).sum())
    return min(same, opposite) / max(same + opposite, 1)


def _mostly_proportional(values: np.ndarray, time: np.ndarray) -> bool:
    """Whether `values` are the time in some unit for over half of the distinct times, whatever the others hold."""
    times, first = np.unique(time, return_index=True)
    positive = times > 0
    if positive.sum() < _FEWEST_TIMES:
        return False
    times = times[positive]
    ratios = values[first][positive] / times
    unit = np.sort(ratios)[len(ratios) // 2]
    matched = times[np.abs(ratios - unit) < 0.02 * abs(unit)]
    return bool(len(matched) > len(times) / 2 and matched[-1] > 2 * matched[0])


def _copies_status(values: np.ndarray, status: np.ndarray, is_category: bool, evidence: float) -> bool:
    if status.all() or not status.any():
        return False
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    if is_category or len(counts) <= _MOST_CODES:
        return _codes_status(codes, status, evidence) or _marks_events(codes, status, evidence)
    has_placeholder = codes == counts.argmax()  # such as an age at death of 0 for the living
    return _codes_status(has_placeholder.astype(int), status, evidence) or _separates(codes, status)


def _codes_status(codes: np.ndarray, status: np.ndarray, evidence: float) -> bool:
    """Whether nearly all patients with the same code have the same status."""
    total, events = len(status), int(status.sum())
    sizes, with_event = np.bincount(codes), np.bincount(codes, status)
    errors = int(np.minimum(with_event, sizes - with_event).sum())
    if errors > min(events / 4, (total - events) / 4, max(0.0, 0.08 * total - 1)):
        return False
    as_good = len(sizes) * log(2) + _log_orders([errors, total - errors])
    return _log_orders([events, total - events]) - as_good >= evidence


def _marks_events(codes: np.ndarray, status: np.ndarray, evidence: float) -> bool:
    """Whether one code holds most events and almost nobody else, as "died of cancer" does for overall survival."""
    sizes, with_event = np.bincount(codes), np.bincount(codes, status)
    code = with_event.argmax()
    events, errors = int(with_event[code]), int(sizes[code] - with_event[code])
    if events < max(50, status.sum() / 2) or errors > events // 50:
        return False
    log_chance = events * log(status.mean()) + errors * log(1 - status.mean()) + _log_orders([events, errors])
    return -log_chance >= 2 * evidence  # doubled, as a real predictor also enriches its group for events


def _separates(codes: np.ndarray, status: np.ndarray) -> bool:
    """Whether a threshold gives the status of almost every patient, in a cohort too large for a biomarker to do so."""
    events = int(status.sum())
    others = len(status) - events
    errors_below = others + np.cumsum(np.bincount(codes, np.where(status, 1, -1)))  # if high values mean the event
    errors = min(errors_below.min(), len(status) - errors_below.max())
    return bool(errors <= (min(events, others) - 25) / 25)
